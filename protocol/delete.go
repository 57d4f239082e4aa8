package protocol

// Validate requires either ids or labels, so that an empty request cannot delete every thread.
func (d Delete) Validate() error {
	if (len(d.IDs) == 0) == (len(d.Labels) == 0) {
		return ErrInvalid.Errorf(`delete: name the threads either by "ids" or by "labels"`)
	}
	for _, id := range d.IDs {
		if err := CheckID(id); err != nil {
			return err
		}
	}
	return CheckLabels(d.Labels)
}

package protocol

// Validate refuses a request that names its threads in both ways or in neither, which would mean all of them.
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

package protocol

import "cmp"

// Validate requires one of ids, labels and an owner, so that an empty request cannot delete every thread.
func (d Delete) Validate() error {
	if min(len(d.IDs), 1)+min(len(d.Labels), 1)+min(len(d.Owner), 1) != 1 {
		return ErrInvalid.Errorf(`delete: name the threads either by "ids" or by "labels" or by "owner"`)
	}
	for _, id := range d.IDs {
		if err := CheckID(id); err != nil {
			return err
		}
	}
	return cmp.Or(CheckOwner(d.Owner), CheckLabels(d.Labels))
}

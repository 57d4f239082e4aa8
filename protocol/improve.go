package protocol

// MaxMissionThreads bounds the threads that one mission is started on.
const MaxMissionThreads = 5

// Improve starts a mission on thread ID, which has failed or has a score under 1, and on More like it.
type Improve struct {
	ID   string   `json:"id"`
	More []string `json:"more,omitempty"`
}

// Validate checks the request's form.
func (r Improve) Validate() error {
	if len(r.More) >= MaxMissionThreads {
		return ErrTooLarge.Errorf("a mission takes at most %d threads; leave the others out, and they will test its patch", MaxMissionThreads)
	}
	for _, id := range r.More {
		if err := CheckID(id); err != nil {
			return err
		}
	}
	return CheckID(r.ID)
}

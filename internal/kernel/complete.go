package kernel

import (
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Completes returns the call that a completion is for. It returns neither a call nor an error if this very
// completion has been taken already. A call that is still in flight counts, since a completion may overtake its "pending".
func (k *Kernel) Completes(now time.Time, completion protocol.Completion) (*projections.Call, error) {
	s := k.state
	if k.Exists() != nil {
		return nil, completion.NotFound()
	}
	k.setTime(now)
	call, started := s.CallWithKey(completion.Key)
	switch earlier := s.Completion(completion.Key); {
	case call != nil:
	case earlier == digest(completion):
		return nil, nil
	case earlier != "":
		return nil, protocol.ErrConflict.Errorf("the call has been completed already, and the first completion counts")
	case started:
		return nil, protocol.ErrConflict.Errorf("the call has ended, by its reply, its deadline or a stop, so this result is not used")
	default:
		return nil, completion.NotFound()
	}
	switch wait := call.Wait; {
	case call.Started.Child != "" || wait != nil && !wait.Result || k.rule(call).Waits:
		return nil, protocol.ErrConflict.Errorf("the call of %s does not wait for a result", call.Name)
	case wait != nil && wait.State == "" && !k.now.Before(wait.Deadline):
		return nil, protocol.ErrConflict.Errorf("the call's deadline passed at %s, so this result is not used", wait.Deadline.Format(time.RFC3339))
	}
	return call, nil
}

func digest(completion protocol.Completion) string { return events.Hash(protocol.Marshal(completion)) }

// Complete ends a call with the result that its owner has made of a completion, and wakes the thread.
func (k *Kernel) Complete(now time.Time, completion protocol.Completion, result ActionResult) error {
	call, err := k.Completes(now, completion)
	if call == nil {
		return err
	}
	index := call.Started.Index
	k.cancelJobs(func(j *job) bool { return j.kind == replyJob || j.kind == actionJob && j.index == index })
	if k.state.Status == host.StatusWaiting {
		k.emit(&events.StatusChanged{Status: host.StatusRunning}) // if it waits again, then for something else
	}
	finished := &events.ActionFinished{Index: index, Action: call.Name, Output: result.Output, Error: result.Error, Completion: digest(completion)}
	k.keepBlobs(finished, result)
	k.emit(finished)
	k.Flush()
	k.Wake(now)
	return nil
}

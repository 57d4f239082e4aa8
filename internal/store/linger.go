package store

import "time"

// A write to a replicated journal costs a Raft round and a sync on each replica, however small it is.
// Threads whose steps are quick come back one by one just after their write, and the first would
// start a write of its own. So the writer lingers for the threads of the last group. A thread
// that runs alone never waits, since its entry is the only one expected.
const (
	// The writer lingers in steps that each last as long as the last write did, up to maxLingerStep.
	maxLingerStep  = 20 * time.Millisecond
	maxLingerSteps = 4
)

// expectReturns notes the threads of a committed group that go on running, and have no entry waiting. The caller holds the lock.
func (p *Partition) expectReturns(committed []byte) {
	for f := range frames(committed) {
		if thread, action := string(f.section(sectionThread)), f.recovery(); action == recoverUnchanged || action == recoverRun {
			p.expected[thread] = struct{}{}
		} else {
			delete(p.expected, thread)
		}
	}
	for f := range frames(p.next.frames) {
		delete(p.expected, string(f.section(sectionThread)))
	}
	if len(p.expected) > 0 {
		select {
		case <-p.toWrite: // for entries that came during the write; linger notifies again
		default:
		}
	}
}

// noteEntry wakes the writer for a thread's new entry, unless it lingers for other threads. The caller holds the lock.
func (p *Partition) noteEntry(thread string) {
	if delete(p.expected, thread); len(p.expected) == 0 {
		p.toWrite.notify()
	}
}

// linger returns once the expected threads are all back, or a step has brought back less than a quarter of them.
func (p *Partition) linger(expected int, lastWrite time.Duration) {
	for range maxLingerSteps {
		select {
		case <-p.toWrite:
		case <-time.After(min(lastWrite, maxLingerStep)):
		}
		p.mu.Lock()
		left := len(p.expected)
		p.mu.Unlock()
		if left == 0 || 4*left > 3*expected {
			break
		}
		expected = left
	}
	p.mu.Lock()
	clear(p.expected)
	p.mu.Unlock()
	p.toWrite.notify()
}

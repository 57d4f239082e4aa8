package store

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// fileEvery is how long an entry waits for others to share its filing.
	fileEvery = 100 * time.Millisecond
	// The journal is trimmed when it holds trimBytes that are filed, and trimAfter the first filing since it last was.
	trimBytes = 8 << 20
	trimAfter = 5 * time.Second
)

// filer moves a partition's entries from its journal to where they stay. One goroutine uses it.
type filer struct {
	*Partition
	markers
	// untrimmed counts the bytes filed since the journal was trimmed.
	untrimmed int
	spans     spanWriter
}

// chore asks the filer to file now.
type chore struct {
	// trim also trims the journal.
	trim bool
	// erased names threads of which nothing is left to erase.
	erased []string
	// cut asks for position: the log's end, at a moment when this partition is filing nothing.
	cut      bool
	position uint64
	done     bool
}

func (f *filer) run(ctx context.Context) error {
	// What the last owner left in the journal is trimmed too.
	trimDue := time.After(trimAfter)
	for {
		trim := false
		select {
		case <-f.toFile:
			select {
			case <-time.After(fileEvery):
			case <-f.hurry:
			case <-ctx.Done():
			}
		case <-trimDue:
			trim = true
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return f.Err()
		}
		if err := f.round(ctx, trim); err != nil {
			return err
		}
		if f.untrimmed == 0 && trim {
			trimDue = nil
		}
		if f.untrimmed > 0 && trimDue == nil {
			trimDue = time.After(trimAfter)
		}
	}
}

// round files all that is in the journal, and does the chores that wait.
func (f *filer) round(ctx context.Context, trim bool) error {
	f.mu.Lock()
	groups, chores, size := f.unfiled, f.chores, f.unfiledBytes
	f.chores = nil
	f.mu.Unlock()
	if len(groups) > 0 {
		if err := f.file(ctx, groups); err != nil {
			return err
		}
		f.mu.Lock()
		f.unfiled, f.unfiledBytes, f.filed = slices.Clone(f.unfiled[len(groups):]), f.unfiledBytes-size, f.through
		f.mu.changed()
		f.mu.Unlock()
	}
	erased, cut := map[string]duty{}, false
	for _, c := range chores {
		trim, cut = trim || c.trim, cut || c.cut
		for _, id := range c.erased {
			erased[id] = dutyNone
		}
	}
	// If only fences follow what is filed, they count as filed, so that a trim leaves no file behind.
	if len(erased) > 0 || trim && f.through < f.filed {
		if err := f.mark(ctx, nil, marker{Through: f.filed, Duties: erased}); err != nil {
			return err
		}
	}
	if f.untrimmed += size; trim || f.untrimmed >= trimBytes {
		if err := f.journal.trim(ctx, f.through); err != nil {
			return err
		}
		f.untrimmed = 0
	}
	var end uint64
	if cut {
		// The last marker would not do: a restore writes past it.
		var err error
		if end, err = f.store.log.end(ctx); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range chores {
		c.done, c.position = true, end
	}
	f.mu.changed()
	return nil
}

// filing is groups' frames, sorted by where they go.
type filing struct {
	// threads are in the order of their first frame.
	threads []*threadFiling
	runs    []byte
}

type threadFiling struct {
	id     string
	frames []frame
	duty   duty
	state  []byte
}

func sortOut(groups []journaled) (all filing) {
	byID := map[string]*threadFiling{}
	for _, g := range groups {
		for f := range frames(g.frames) {
			t := byID[string(f.section(sectionThread))]
			if t == nil {
				t = &threadFiling{id: string(f.section(sectionThread))}
				byID[t.id], all.threads = t, append(all.threads, t)
			}
			if f.duty().erases() {
				t.frames = nil // what is never filed needs no erasing
			}
			t.frames = append(t.frames, f)
			if f.duty() != dutyUnchanged {
				t.duty = f.duty()
			}
			if state := f.section(sectionState); len(state) > 0 {
				t.state = state
			}
			all.runs = append(all.runs, f.section(sectionRuns)...)
		}
	}
	return all
}

// file stores groups in the results, the index and the log. The marker goes
// last, so a crash at any point leaves the next owner to do it all again. Readers
// drop what that repeats, and runs, which nobody could, travel in the marker.
func (f *filer) file(ctx context.Context, groups []journaled) error {
	all := sortOut(groups)
	var log, results []*nats.Msg
	var index packWriter
	duties := map[string]duty{}
	for _, t := range all.threads {
		for s := range f.spans.join(t.frames) {
			log = append(log, message(logPrefix+t.id, f.spans.encode(s)))
		}
		for _, frame := range t.frames {
			for result := range lines(frame.section(sectionResults)) {
				results = append(results, message(resultsPrefix+t.id, result))
			}
		}
		index.add(t.state)
		if was, had := f.duties[t.id]; t.duty != dutyUnchanged && t.duty != was && (had || t.duty != dutyNone) {
			duties[t.id] = t.duty
		}
	}
	if _, err := f.store.results.put(ctx, results...); err != nil {
		return err
	}
	if _, err := f.store.packs.put(ctx, index.finish()...); err != nil {
		return err
	}
	for len(log) > 0 {
		var batch []*nats.Msg
		m := marker{Through: f.through}
		if batch, log = cutBatch(log); len(log) == 0 {
			m = marker{Through: groups[len(groups)-1].seq, Duties: duties}
			if len(all.runs) > 0 {
				m.Runs = appendArray(nil, all.runs)
			}
		}
		if err := f.mark(ctx, batch, m); err != nil {
			return err
		}
	}
	return nil
}

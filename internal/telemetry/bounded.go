package telemetry

import (
	"maps"
	"sync"
	"sync/atomic"
)

const (
	// maxLabelValues bounds the values of one label. Those that come later are counted as other.
	maxLabelValues = 200
	// other cannot be an action's name.
	other = "(other)"
)

// bounded holds the series of each value of a label. Finding one takes no lock.
type bounded[Series any] struct {
	create func(value string) *Series
	adding sync.Mutex
	series atomic.Pointer[map[string]*Series]
}

func newBounded[Series any](create func(string) *Series) *bounded[Series] {
	b := &bounded[Series]{create: create}
	b.series.Store(&map[string]*Series{})
	return b
}

// get returns a value's series, which it adds if there is room.
func (b *bounded[Series]) get(value string) *Series {
	if series := (*b.series.Load())[value]; series != nil {
		return series
	}
	b.adding.Lock()
	defer b.adding.Unlock()
	all := *b.series.Load()
	if all[value] == nil && len(all) >= maxLabelValues {
		value = other
	}
	if all[value] == nil {
		all = maps.Clone(all)
		all[value] = b.create(value)
		b.series.Store(&all)
	}
	return all[value]
}

// known is get for a value that may not be added.
func (b *bounded[Series]) known(value string) *Series {
	if series := (*b.series.Load())[value]; series != nil {
		return series
	}
	return b.get(other)
}

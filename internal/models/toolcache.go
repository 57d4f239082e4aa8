package models

import (
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/skein/skein/host"
)

const cachedToolLists = 64

// toolCache keeps what is derived from a list of tools, so that a turn's cost does not grow with the list.
type toolCache[T any] struct {
	make func([]host.Action) T

	mu   sync.Mutex
	made *simplelru.LRU[string, func() T]
}

func (c *toolCache[T]) get(s host.Surface) T {
	if s.ID() == "" || s.Len() == 0 {
		return c.make(s.List())
	}
	key := toolListKey(s)
	c.mu.Lock()
	if c.made == nil {
		c.made, _ = simplelru.NewLRU[string, func() T](cachedToolLists, nil) // fails only for a size of zero
	}
	once, found := c.made.Get(key)
	if !found {
		once = sync.OnceValue(func() T { return c.make(s.List()) })
		c.made.Add(key, once)
	}
	c.mu.Unlock()
	return once()
}

// toolListKey identifies a list of tools. Lists that are narrowed from one list share its ID.
func toolListKey(s host.Surface) string {
	if s.Narrowed() || s.ID() == "" {
		return s.ID() + " " + strings.Join(s.Names(), " ")
	}
	return s.ID()
}

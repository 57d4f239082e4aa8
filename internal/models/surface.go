package models

import (
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/skein/skein/host"
)

const cachedSurfaces = 64

// surfaceCache keeps what is made from a surface, so that a turn does not pay for its size.
type surfaceCache[T any] struct {
	make func([]host.Action) T

	mu   sync.Mutex
	made *simplelru.LRU[string, func() T]
}

func (c *surfaceCache[T]) get(s host.Surface) T {
	key := s.ID()
	if key == "" || s.Len() == 0 {
		return c.make(s.List())
	}
	if s.Narrowed() {
		key += " " + strings.Join(s.Names(), " ")
	}
	c.mu.Lock()
	if c.made == nil {
		c.made, _ = simplelru.NewLRU[string, func() T](cachedSurfaces, nil) // fails only for a size of zero
	}
	once, found := c.made.Get(key)
	if !found {
		once = sync.OnceValue(func() T { return c.make(s.List()) })
		c.made.Add(key, once)
	}
	c.mu.Unlock()
	return once()
}

package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/skein/skein/internal/ownerlimit"
	"github.com/skein/skein/protocol"
)

// OwnerLimits is [owner], or one [owners.NAME].
type OwnerLimits = ownerlimit.Limits

// LimitsOf returns the limits of an owner.
func (c *Config) LimitsOf(owner string) OwnerLimits { return c.Owners[owner].Or(c.Owner) }

func (c *Config) checkOwners() error {
	for _, name := range slices.Sorted(maps.Keys(c.Owners)) {
		if err := cmp.Or(protocol.CheckOwner(name), c.Owners[name].Validate()); err != nil {
			return c.source.at(keyPath("owners").child(name), err)
		}
	}
	return c.source.at("owner", c.Owner.Validate())
}

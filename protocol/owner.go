package protocol

import (
	"cmp"
	"strings"
	"unicode"
)

// MaxOwnerBytes bounds the name of an owner.
const MaxOwnerBytes = 256

// HeaderOwner on a request to an action or a hook is the owner of the thread that calls, if it has one.
const HeaderOwner = "Skein-Owner"

// CheckOwner refuses a name that could not travel unchanged in a header. The empty name stands for no owner.
func CheckOwner(owner string) error {
	if len(owner) > MaxOwnerBytes {
		return ErrTooLarge.Errorf("the owner %.40q is over the limit of %d bytes", owner, MaxOwnerBytes)
	}
	if !isText(owner) || owner != strings.TrimSpace(owner) || strings.ContainsFunc(owner, unicode.IsControl) {
		return ErrInvalid.Errorf("%.40q cannot name an owner; use one line with no space at either end, such as your id for that user", owner)
	}
	return nil
}

// OwnerScope returns the memory scope of an owner's threads. It is empty for no owner.
func OwnerScope(owner string) string {
	if owner == "" {
		return ""
	}
	return "owner:" + owner
}

// Scope returns the memory scope of the goal's thread.
func (g Goal) Scope() string { return cmp.Or(g.MemoryScope, OwnerScope(g.Owner)) }

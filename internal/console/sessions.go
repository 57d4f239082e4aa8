package console

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/skein/skein/protocol"
)

const (
	sessionTime = 7 * 24 * time.Hour
	// sessionsPerRole bounds the record that every request reads.
	sessionsPerRole = 1000
	// sessionsPerKey keeps one key from using up its role's sessions. A sign-in past it ends the oldest.
	sessionsPerKey = 10
)

// Record is one stored value that all the nodes of a cluster share.
type Record interface {
	Get(context.Context) (value []byte, revision uint64, err error)
	// Set returns protocol.ErrConflict if revision is not the current one.
	Set(ctx context.Context, revision uint64, value []byte) (uint64, error)
}

// sessions holds, by id, each session that is live or whose link could still be
// replayed. An id alone lets nobody in: a cookie also needs the role's signature.
type sessions map[string]session

type session struct {
	Role protocol.Role `json:"role"`
	// Ends is zero once the visitor has signed out.
	Ends        time.Time `json:"ends,omitzero"`
	LinkExpires time.Time `json:"link_expires"`
	// KeyID is set if the visitor signed in with a key. Name is then the key's, and otherwise what the visitor typed.
	KeyID string `json:"key_id,omitzero"`
	Name  string `json:"name,omitzero"`
}

// Signature is what the log records of the visitor. A typed name cannot pass for a key's, which has no spaces.
func (s session) Signature() string {
	switch link := string(s.Role) + " in the console"; {
	case s.KeyID != "":
		return s.Name
	case s.Name != "":
		return s.Name + " (" + link + ")"
	default:
		return link
	}
}

func (all sessions) live(id string) bool { return time.Now().Before(all[id].Ends) }

func (all sessions) end(id string) {
	if ended, found := all[id]; found {
		ended.Ends = time.Time{}
		all[id] = ended
	}
}

// spend starts the session that a link stands for.
func (all sessions) spend(role protocol.Role, t ticket) error {
	if _, used := all[t.session]; used || time.Now().After(t.expires) || t.issuer != "" && !all.live(t.issuer) {
		return errLinkSpent
	}
	return all.start(t.session, session{Role: role, LinkExpires: t.expires})
}

func (all sessions) start(id string, s session) error {
	count := 0
	var ofKey []string
	for otherID, other := range all {
		if other.Role == s.Role {
			count++
		}
		if s.KeyID != "" && other.KeyID == s.KeyID {
			ofKey = append(ofKey, otherID)
		}
	}
	if len(ofKey) >= sessionsPerKey {
		delete(all, slices.MinFunc(ofKey, func(a, b string) int { return all[a].Ends.Compare(all[b].Ends) }))
		count--
	}
	if count >= sessionsPerRole {
		return protocol.ErrBusy.Errorf("the %s role has %d sessions, which is the limit; try again once some have expired", s.Role, count)
	}
	s.Ends = time.Now().Add(sessionTime)
	all[id] = s
	return nil
}

var errLinkSpent = protocol.ErrUnauthorized.Errorf("the link has been used or is out of date; each link works once")

// readSessions always asks the store, so that a sign-out on one node counts at once on all.
func readSessions(ctx context.Context, record Record) (sessions, uint64, error) {
	all := sessions{}
	data, revision, err := record.Get(ctx)
	if err == nil && data != nil {
		err = protocol.Unmarshal(data, &all)
	}
	return all, revision, err
}

// changeSessions applies change to the stored sessions, and again if another request changed them meanwhile.
func changeSessions(ctx context.Context, record Record, change func(sessions) error) error {
	for {
		all, revision, err := readSessions(ctx, record)
		if err != nil {
			return err
		}
		maps.DeleteFunc(all, func(id string, s session) bool { return !all.live(id) && time.Now().After(s.LinkExpires) })
		if err := change(all); err != nil {
			return err
		}
		if _, err := record.Set(ctx, revision, protocol.Marshal(all)); !errors.Is(err, protocol.ErrConflict) {
			return err
		}
	}
}

package console

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/skein/skein/protocol"
)

const (
	sessionTime = 7 * 24 * time.Hour
	// sessionsPerRole bounds the record that every request reads.
	sessionsPerRole = 1000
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
}

func (all sessions) live(id string) bool { return time.Now().Before(all[id].Ends) }

func (all sessions) end(id string) {
	if ended, found := all[id]; found {
		ended.Ends = time.Time{}
		all[id] = ended
	}
}

// start spends a link.
func (all sessions) start(role protocol.Role, t ticket) error {
	if _, used := all[t.session]; used || time.Now().After(t.expires) || t.issuer != "" && !all.live(t.issuer) {
		return errLinkSpent
	}
	count := 0
	for _, other := range all {
		if other.Role == role {
			count++
		}
	}
	if count >= sessionsPerRole {
		return protocol.ErrBusy.Errorf("the %s role has %d sessions, which is the limit; try again once some have expired", role, count)
	}
	all[t.session] = session{Role: role, Ends: time.Now().Add(sessionTime), LinkExpires: t.expires}
	return nil
}

var errLinkSpent = refusal{http.StatusUnauthorized, "the link has been used or is out of date; each link works once"}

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

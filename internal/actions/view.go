package actions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

// mostOffers bounds the grants whose offers are kept for new threads.
const mostOffers = 128

// snapshot is the catalog at one moment. Only its cache changes.
type snapshot struct {
	entries map[actionKey]*entry
	hooks   []hook
	offers  *lru.Cache[string, *grantOffer]
}

// grantOffer is shared by every view of an equal grant.
type grantOffer struct {
	snapshot *snapshot
	offer    func() policy.Offer
}

func (c *Catalog) current() *snapshot {
	if s := c.snapshot.Load(); s != nil {
		return s
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.snapshot.Load(); s != nil {
		return s
	}
	s := &snapshot{entries: map[actionKey]*entry{}, hooks: c.hooks}
	s.offers, _ = lru.New[string, *grantOffer](mostOffers) // fails only for a size below 1
	for _, tools := range c.tools {
		for _, e := range tools {
			s.entries[actionKey{name: e.Name}] = e
		}
	}
	maps.Copy(s.entries, c.added)
	c.snapshot.Store(s)
	return s
}

// resolve returns the action that a grant has under a name, and its terms with
// every default filled in; or else the class of the refusal.
func (s *snapshot) resolve(grant events.Grant, name string) (*entry, policy.Terms, host.ActionError) {
	var e *entry
	var terms policy.Terms
	for _, set := range grant.Private {
		if set != "" {
			e = cmp.Or(e, s.entries[actionKey{set, name}])
		}
	}
	if e == nil {
		if e = s.entries[actionKey{name: name}]; e == nil || !policy.Allows(grant, name) {
			return nil, terms, host.ActionNotFound
		}
		terms = e.rules.Under(grant, name, e.ownName)
	}
	terms.Effect = cmp.Or(terms.Effect, e.Effect)
	terms.Timeout = cmp.Or(terms.Timeout, e.Timeout, defaultTimeout)
	byEffect := events.Ask
	if terms.Effect == host.EffectRead {
		byEffect = events.Allow
	}
	terms.Permission = cmp.Or(terms.Permission, e.Permission, byEffect)
	if terms.Permission == events.Deny || protocol.Matches(name, grant.Withhold...) {
		return nil, terms, host.ActionDenied
	}
	return e, terms, ""
}

// refusal tells the model why resolve gave it no action.
func (c *Catalog) refusal(class host.ActionError, name string) string {
	if class == host.ActionDenied {
		return fmt.Sprintf("the policy does not let this thread use %s; carry on without it", name)
	}
	for _, server := range c.Servers() {
		if server.Error != "" && strings.HasPrefix(name, server.Name+mcpSeparator) {
			return fmt.Sprintf("this thread has no such action; the MCP server %s is down, so its tools may be missing", server.Name)
		}
	}
	return c.redactor.Text(fmt.Sprintf("this thread has no action named %.200q; call one of those that are offered", name))
}

func (s *snapshot) offerFor(grant events.Grant) *grantOffer {
	key := string(protocol.Marshal(grant))
	if shared, ok := s.offers.Get(key); ok {
		return shared
	}
	fresh := &grantOffer{snapshot: s, offer: sync.OnceValue(func() policy.Offer { return s.buildOffer(grant) })}
	if shared, ok, _ := s.offers.PeekOrAdd(key, fresh); ok {
		return shared
	}
	return fresh
}

func (s *snapshot) buildOffer(grant events.Grant) policy.Offer {
	var offered []host.Action
	for key, candidate := range s.entries {
		if e, terms, _ := s.resolve(grant, key.name); e == candidate {
			action := e.Action
			action.Effect = terms.Effect
			offered = append(offered, action)
		}
	}
	slices.SortFunc(offered, func(a, b host.Action) int { return strings.Compare(a.Name, b.Name) })
	blob := events.SurfaceBlob(offered)
	return policy.Offer{Surface: host.NewSurface(blob.Hash, offered), Blob: blob}
}

// View returns a thread's window on the catalog, which follows later changes.
func (c *Catalog) View(grant events.Grant) policy.View { return &view{catalog: c, grant: grant} }

type view struct {
	catalog *Catalog
	grant   events.Grant
	last    atomic.Pointer[grantOffer]
}

func (v *view) Offer() policy.Offer {
	s, last := v.catalog.current(), v.last.Load()
	if last == nil || last.snapshot != s {
		last = s.offerFor(v.grant)
		v.last.Store(last)
	}
	return last.offer()
}

func (v *view) Rule(call host.Call) policy.Ruling {
	e, terms, refusal := v.catalog.current().resolve(v.grant, call.Name)
	if refusal != "" {
		return policy.Ruling{Refusal: refusal, Detail: v.catalog.refusal(refusal, call.Name)}
	}
	if err := e.check(orEmptyObject(call.Arguments)); err != nil {
		const longestProblem = 2000 // a problem may quote an argument
		problem := protocol.Cut(v.catalog.clean(err.Error()), longestProblem)
		return policy.Ruling{Refusal: host.ActionInvalid, Detail: fmt.Sprintf("the arguments do not fit %s: %s", call.Name, problem)}
	}
	ask := terms.Permission == events.Ask
	return policy.Ruling{Effect: terms.Effect, Ask: ask, Admin: ask && e.Admin, ApprovalTimeout: terms.ApprovalTimeout}
}

func (e *entry) check(arguments string) error {
	if !strings.HasPrefix(strings.TrimSpace(arguments), "{") {
		return errors.New("they must be a JSON object")
	}
	if err := protocol.CheckDepth("arguments", []byte(arguments)); err != nil {
		return err
	}
	return e.schema.Check(arguments)
}

func orEmptyObject(arguments string) string {
	if strings.TrimSpace(arguments) == "" {
		return "{}"
	}
	return arguments
}

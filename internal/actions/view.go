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

// maxOffers bounds the grants whose offers are kept for new threads.
const maxOffers = 128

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
	s.offers, _ = lru.New[string, *grantOffer](maxOffers) // fails only for a size below 1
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
	if e == nil && s.entries[actionKey{name: name}] == nil {
		e = s.entries[actionKey{toolSearchSet, name}]
	}
	if e == nil {
		if e = s.entries[actionKey{name: name}]; e == nil || !policy.Allows(grant, name) {
			return nil, terms, host.ActionNotFound
		}
		terms = e.rules.Under(grant, name, e.ownName)
	}
	terms.Effect = cmp.Or(terms.Effect, e.Effect)
	terms.Timeout = cmp.Or(terms.Timeout, e.Timeout, defaultTimeout)
	terms.Permission = cmp.Or(terms.Permission, e.defaultPermission(terms.Effect))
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
	if server := c.downServer(name); server != nil {
		return fmt.Sprintf("this thread has no such action; the MCP server %s is down, so its tools may be missing", server.config.Name)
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
			if e.ForGrant != nil {
				action.Description, action.Parameters = e.ForGrant(grant)
			}
			offered = append(offered, action)
		}
	}
	if len(offered) <= host.MaxOffered+1 && s.entries[actionKey{name: host.SearchTools}] == nil {
		offered = slices.DeleteFunc(offered, func(a host.Action) bool { return a.Name == host.SearchTools })
	}
	slices.SortFunc(offered, func(a, b host.Action) int { return strings.Compare(a.Name, b.Name) })
	// A server's instructions are given once, with the first of its tools that the thread has.
	told := map[*mcpServer]bool{}
	for i, action := range offered {
		if e, _, _ := s.resolve(grant, action.Name); e.instructions != "" && !told[e.server] {
			told[e.server] = true
			offered[i].Description += fmt.Sprintf("\n\nInstructions of the server, for all %s%s tools:\n%s", e.server.config.Name, mcpSeparator, e.instructions)
		}
	}
	blob := events.SurfaceBlob(offered)
	return policy.Offer{Surface: host.NewSurface(blob.Hash, offered), Blob: blob}
}

// View returns the catalog as a thread with this grant may use it. It follows later changes.
func (c *Catalog) View(grant events.Grant) policy.View { return &view{catalog: c, grant: grant} }

type view struct {
	catalog *Catalog
	grant   events.Grant
	last    atomic.Pointer[grantOffer]
}

func (v *view) Offer() policy.Offer {
	incomplete := !v.catalog.servers.prepared.Load() // read first, so that a complete offer has every tool
	s, last := v.catalog.current(), v.last.Load()
	if last == nil || last.snapshot != s {
		last = s.offerFor(v.grant)
		v.last.Store(last)
	}
	offer := last.offer()
	offer.Incomplete = incomplete
	return offer
}

func (v *view) Rule(call host.Call, labels map[string]string) policy.Ruling {
	e, terms, refusal := v.catalog.current().resolve(v.grant, call.Name)
	if refusal != "" {
		mayAppear := refusal == host.ActionNotFound && policy.Allows(v.grant, call.Name) && v.catalog.downServer(call.Name) != nil
		return policy.Ruling{Refusal: refusal, Detail: v.catalog.refusal(refusal, call.Name), Remote: mayAppear}
	}
	arguments := orEmptyObject(call.Arguments)
	converted, err := e.check(arguments)
	if err != nil {
		const maxProblemLength = 2000 // a problem may quote an argument
		problem := protocol.Cut(v.catalog.clean(err.Error()), maxProblemLength)
		return policy.Ruling{Refusal: host.ActionInvalid, Detail: fmt.Sprintf("the arguments do not fit %s: %s", call.Name, problem)}
	}
	arguments = cmp.Or(converted, arguments)
	permission, scope := e.permissionFor(v.grant, terms, arguments, labels), e.scopeOf(arguments)
	if permission == events.Deny {
		return policy.Ruling{Refusal: host.ActionDenied, Detail: fmt.Sprintf("the policy does not allow %s with these arguments", call.Name)}
	}
	ask := permission == events.Ask || scope.Sensitive
	return policy.Ruling{
		Effect: terms.Effect, Ask: ask, Admin: ask && e.Admin, ApprovalTimeout: terms.ApprovalTimeout,
		Arguments: converted, Remote: e.remote(), Waits: e.waits, Scope: scope,
	}
}

// remote reports whether another process carries the action out.
func (e *entry) remote() bool { return e.server != nil || e.service }

// check returns "" for arguments that fit as they are, and otherwise the converted arguments or an error.
func (e *entry) check(arguments string) (converted string, err error) {
	if err := protocol.CheckDepth("arguments", []byte(arguments)); err != nil {
		return "", err
	}
	if !strings.HasPrefix(strings.TrimSpace(arguments), "{") {
		err = errors.New("they must be a JSON object")
	} else if err = e.schema.Check(arguments); err == nil {
		return "", nil
	}
	if converted, ok := e.schema.Convert(arguments); ok && converted[0] == '{' && protocol.CheckDepth("arguments", []byte(converted)) == nil {
		return converted, nil
	}
	return "", err
}

func orEmptyObject(arguments string) string {
	if strings.TrimSpace(arguments) == "" {
		return "{}"
	}
	return arguments
}

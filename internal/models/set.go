package models

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/skein/skein/protocol"
)

// ErrNoModel means that neither the configuration nor the environment names a model.
var ErrNoModel = errors.New("no model is set up")

// Set is the models of one node. It is safe for concurrent use.
type Set struct {
	models  map[string]*model
	actions map[string]string
	secrets *secretList
	// configs are as they were given, to tell which models a reload changes.
	configs map[string]Config
	// tell is set by Share.
	tell func(note []byte)
}

// Info describes a model.
type Info struct {
	Provider      string
	Name          string
	ContextTokens int
	// Priced says that every call's cost is known, the fallback's too, so a budget in USD can hold.
	Priced bool
}

// New checks configs, in which "" is [model], and reads their keys and
// scripts. It touches no network. A missing model or key is no error until
// that model is asked for.
func New(configs map[string]Config) (*Set, error) {
	return (&Set{secrets: &secretList{}}).Next(configs)
}

// Next is New for a reload. A model whose settings are unchanged is shared with s,
// along with its connections, its queue and what has been learned of its server.
func (s *Set) Next(configs map[string]Config) (*Set, error) {
	all := map[string]Config{"": {}}
	maps.Copy(all, configs)
	next := &Set{models: map[string]*model{}, actions: map[string]string{}, secrets: s.secrets, configs: all, tell: s.tell}
	names := slices.Sorted(maps.Keys(all))
	for _, name := range names {
		// A script, or a key that was missing, is read again.
		if m := s.models[name]; m != nil && m.Script == "" && m.unusable == nil && reflect.DeepEqual(s.configs[name], all[name]) {
			next.models[name] = m
		} else if err := next.add(name, all[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", table(name), err)
		}
	}
	for _, name := range names {
		if err := next.checkFallbacks(name); err != nil {
			return nil, fmt.Errorf("%s: %w", table(name), err)
		}
	}
	return next, nil
}

// Close drops the connections that are kept for later calls.
func (s *Set) Close() { s.Retire(&Set{}) }

// Retire is Close for the models that next does not share. Their tries in flight go on,
// and a call that is queued or waiting to try again goes on with the new settings.
func (s *Set) Retire(next *Set) {
	for name, m := range s.models {
		if next.models[name] == m {
			continue
		}
		if next.models[name] != nil {
			m.successor = next
			close(m.replaced)
		}
		if m.closeIdle != nil {
			m.closeIdle()
		}
	}
}

func (s *Set) add(name string, config Config) error {
	if err := config.Validate(); err != nil {
		return err
	}
	m := newModel(name, config)
	s.models[name] = m
	s.share(m)
	m.takeFingerprint(nil)
	switch m.Provider {
	case ProviderFunc:
		m.ask = isolate(m.Func)
	case ProviderScript:
		script, err := readScript(m.Script)
		if err != nil {
			return err
		}
		m.ask = script.ask
		m.takeFingerprint(script.Replies)
		for action, output := range script.Actions {
			if other, set := s.actions[action]; set && other != output {
				return fmt.Errorf("%s: another script gives the action %q a different output; rename one", m.Script, action)
			}
			s.actions[action] = output
		}
	default:
		m.connect(s.secrets)
	}
	return nil
}

func (s *Set) checkFallbacks(name string) error {
	seen := []string{name}
	for next := s.models[name].Fallback; next != ""; next = s.models[next].Fallback {
		if _, err := s.find(next); err != nil {
			return fmt.Errorf("fallback: %w", err)
		}
		if slices.Contains(seen, next) {
			return fmt.Errorf("fallback leads in a circle back to %s; remove one of them", table(next))
		}
		seen = append(seen, next)
	}
	return nil
}

func (s *Set) find(name string) (*model, error) {
	if m, found := s.models[name]; found {
		return m, nil
	}
	next := "add " + table(name) + " to skein.toml"
	if named := slices.Sorted(maps.Keys(s.models))[1:]; len(named) > 0 {
		next += " or use one of: " + strings.Join(named, ", ")
	}
	return nil, fmt.Errorf("the model %q is unknown; %s", name, next)
}

// fallback returns the model that stands in for m, or nil.
func (s *Set) fallback(m *model) *model {
	if m.Fallback == "" {
		return nil
	}
	return s.models[m.Fallback]
}

// Info describes the model of that name, or says why it cannot be asked.
func (s *Set) Info(name string) (Info, error) {
	m, err := s.find(name)
	if err != nil {
		return Info{}, err
	}
	if err := m.problem(); err != nil {
		return Info{}, err
	}
	info := Info{Provider: m.Provider, Name: m.Name, ContextTokens: m.contextTokens(), Priced: true}
	for ; m != nil; m = s.fallback(m) {
		info.Priced = info.Priced && m.profile().priced
	}
	return info, nil
}

// CheckPrice says why a budget in USD cannot hold on the model of that name, if it cannot.
func (s *Set) CheckPrice(name string) error {
	info, err := s.Info(name)
	if err != nil || info.Priced {
		return err
	}
	m := s.models[name]
	for m.profile().priced {
		m = s.fallback(m)
	}
	return fmt.Errorf("a usd budget cannot be kept, since the price of the model %q is not known; set usd_per_million_input and usd_per_million_output, or budget tokens",
		cmp.Or(m.Name, m.Provider))
}

// Cost returns what one request of that size costs on the model of that name, or 0 if that is not known.
func (s *Set) Cost(name string, u protocol.Usage) float64 {
	if m, found := s.models[name]; found {
		return m.profile().cost(u, 0)
	}
	return 0
}

// Unusable says, for each model that cannot be asked, why.
func (s *Set) Unusable() (causes []string) {
	for _, name := range slices.Sorted(maps.Keys(s.models)) {
		if err := s.models[name].problem(); err != nil && (!errors.Is(err, ErrNoModel) || len(s.models) == 1) {
			causes = append(causes, err.Error())
		}
	}
	return causes
}

// Warnings returns what a node should say when it starts: which models cannot be
// asked, and which settings a model is known not to have.
func (s *Set) Warnings() []string {
	warnings := s.Unusable()
	for _, name := range slices.Sorted(maps.Keys(s.models)) {
		m := s.models[name]
		if m.problem() != nil {
			continue
		}
		for _, field := range samplingFields {
			if m.Extra[field] != nil && m.profile().quirks&noSampling != 0 {
				warnings = append(warnings, fmt.Sprintf("%s: %s rejects %s, so it is not sent; remove it from extra", m.table, m.Name, field))
			}
		}
		if m.Thinking == "off" && m.profile().quirks&alwaysThinks != 0 {
			warnings = append(warnings, fmt.Sprintf(`%s: %s cannot turn thinking off, so it thinks at "low"; set thinking = "low"`, m.table, m.Name))
		}
	}
	return warnings
}

// Secrets returns the keys in use, for redaction elsewhere.
func (s *Set) Secrets() []string { return slices.Clone(s.secrets.all()) }

// ScriptActions returns the fixed output of each action that a script file adds.
func (s *Set) ScriptActions() map[string]string { return maps.Clone(s.actions) }

// table returns a model's heading in skein.toml.
func table(name string) string {
	if name == "" {
		return "[model]"
	}
	return "[models." + name + "]"
}

package config

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skein/skein/protocol"
)

// Candidate is the part of another configuration that an evaluation tries: its agents and models. Tools, rules,
// workspaces and scorers stay those in service, so a candidate can neither pass a write off as a read nor choose its judge.
type Candidate struct {
	Agents map[string]Agent
	// Models has [model] under "". It is nil if the file has no model, and those in service are used.
	Models map[string]ModelConfig
	// HeadersFrom names, for each model with headers, the one in service that has them. A Candidate is stored, and they may be secret.
	HeadersFrom     map[string]string
	CheckpointBytes int
}

// Candidate reads a file as a candidate to c, which is in service. Unused names the changes in it that an evaluation leaves out.
func (c Config) Candidate(file protocol.ConfigFile) (candidate Candidate, unused []string, err error) {
	other, err := parse(filepath.Base(file.Path), file.Path, file.Text)
	if err != nil {
		return Candidate{}, nil, err
	}
	ownModels := len(other.Models) > 0 || !reflect.ValueOf(other.Model).IsZero()
	if !ownModels {
		other.Model, other.Models = c.Model, c.Models
	}
	if other.Workspace == "" {
		other.Workspace = c.Workspace
	}
	if other, _, err = c.Reload(other); err != nil {
		return Candidate{}, nil, err
	}
	unused = slices.DeleteFunc(Differences(c.Digest(), other.Digest()), func(key string) bool {
		section, _, _ := strings.Cut(key, ".")
		return slices.Contains([]string{"agents", "model", "models", "budget", "checkpoint_bytes", "improve", "shutdown_grace"}, section)
	})
	candidate = Candidate{Agents: map[string]Agent{}, HeadersFrom: map[string]string{}, CheckpointBytes: other.CheckpointBytes}
	for _, name := range slices.Sorted(maps.Keys(other.Agents)) {
		agent, inService := other.Agents[name], c.Agents[name]
		if agent.Scorer != nil && !reflect.DeepEqual(agent.Scorer, inService.Scorer) {
			unused = append(unused, string(keyPath("agents").child(name).child("scorer")))
		}
		if agent.Scorer, agent.Workspace = nil, inService.Workspace; inService.Workspace == "" {
			agent.Workspace = c.Workspace
		}
		candidate.Agents[name] = agent
	}
	if ownModels {
		err = candidate.takeModels(other.AllModels(), c.AllModels())
	}
	return candidate, unused, err
}

func (c *Candidate) takeModels(own, inService map[string]ModelConfig) error {
	c.Models = own
	for name, model := range own {
		if len(model.Headers) == 0 {
			continue
		}
		names := slices.Sorted(maps.Keys(inService))
		i := slices.IndexFunc(names, func(n string) bool {
			return inService[n].BaseURL == model.BaseURL && maps.Equal(inService[n].Headers, model.Headers)
		})
		if i < 0 {
			return protocol.ErrInvalid.Errorf("the candidate's model %q has headers that no model in service has. They may be secret, and an evaluation "+
				"stores its candidate; add the model to the node's configuration under [models] first", model.Name)
		}
		model.Headers = nil
		c.Models[name], c.HeadersFrom[name] = model, names[i]
	}
	return nil
}

// AllModels returns every model's settings, with [model] under "".
func (c Config) AllModels() map[string]ModelConfig {
	all := map[string]ModelConfig{"": c.Model}
	maps.Copy(all, c.Models)
	return all
}

// With returns c with a candidate's agents and models.
func (c Config) With(candidate Candidate) Config {
	c.Agents, c.CheckpointBytes = candidate.Agents, candidate.CheckpointBytes
	if candidate.Models != nil {
		inService, own := c.AllModels(), maps.Clone(candidate.Models)
		for name, from := range candidate.HeadersFrom {
			model := own[name]
			if inService[from].BaseURL == model.BaseURL {
				model.Headers = inService[from].Headers
			}
			own[name] = model
		}
		c.Model, c.Models = own[""], own
		delete(own, "")
	}
	return c
}

// Encode returns the candidate as JSON. It keeps a nil list apart from an empty one, since only nil allows every action.
func (c Candidate) Encode() ([]byte, error) {
	return json.Marshal(c, json.Deterministic(true), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true))
}

// Changes returns the keys in which the agents and models of two resolved configurations differ, apart from scorers.
func (c Config) Changes(other Config) []string { return Differences(c.triedKeys(), other.triedKeys()) }

// triedKeys has a hash for each setting of an agent or a model that is not at its zero value.
func (c Config) triedKeys() Digest {
	digest := Digest{}
	add := func(section keyPath, table reflect.Value) {
		eachKey(section, table.Type(), nil, func(key keyPath, index []int, _ bool) {
			if value := table.FieldByIndex(index); !value.IsZero() {
				digest[string(key)] = c.hash(value)
			}
		})
	}
	for name, agent := range c.Agents {
		agent.Scorer = nil
		add(keyPath("agents").child(name), reflect.ValueOf(agent))
	}
	add("model", reflect.ValueOf(c.Model))
	for name, model := range c.Models {
		add(keyPath("models").child(name), reflect.ValueOf(model))
	}
	return digest
}

// RunDigest hashes the keys that may change what a run does, apart from the models.
func (c Config) RunDigest() string {
	c.Agents = maps.Clone(c.Agents)
	for name, agent := range c.Agents {
		agent.Scorer = nil
		c.Agents[name] = agent
	}
	c.Model, c.Models, c.Improve, c.ShutdownGrace = ModelConfig{}, nil, ImproveConfig{}, 0
	return c.Digest().Hash()
}

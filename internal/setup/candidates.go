package setup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/evaluation"
	"github.com/skein/skein/internal/scoring"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// cachedCandidates is how many candidates' models a node keeps connected.
const cachedCandidates = 16

// candidateKey names a candidate's blob, and the setup in service that it was built on.
type candidateKey struct {
	blob string
	on   *Setup
}

// storedCandidate is what a candidate's blob holds. The digest covers the content of scripts, which the settings only name.
type storedCandidate struct {
	Digest string `json:"digest"`
	Config []byte `json:"config"`
}

// Candidates builds the configurations that evaluations try, on top of the one in service.
type Candidates struct {
	live  *Live
	store *store.Store
	cache *lru.Cache[candidateKey, *Setup]
}

// NewCandidates returns a node's Candidates.
func NewCandidates(live *Live, store *store.Store) (*Candidates, error) {
	cache, err := lru.New[candidateKey, *Setup](cachedCandidates)
	return &Candidates{live: live, store: store, cache: cache}, err
}

// InService returns what a candidate is compared with, and the scorers that score both.
func (c *Candidates) InService() (evaluation.Setup, scoring.Scorers) {
	return c.live.Current().forEvaluation(), c.live.Scorers()
}

func (s *Setup) forEvaluation() evaluation.Setup {
	digest, all := s.Config.RunDigest(), s.Config.AllModels()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		digest += fmt.Sprintf(" %q %s %d", name, s.Models.Fingerprint(name), all[name].ContextTokens)
	}
	return evaluation.Setup{
		Digest: events.Hash([]byte(digest)), Models: s.Models, HasAgent: s.Digest.HasAgent,
		Settings: s.Settings,
	}
}

// Store checks a candidate's configuration, and stores it where every node can find it.
func (c *Candidates) Store(ctx context.Context, file protocol.ConfigFile) (evaluation.Setup, error) {
	inService := c.live.Current()
	candidate, unused, err := inService.Config.Candidate(file)
	var built *Setup
	if err == nil {
		built, err = build(inService.Config.With(candidate), inService.Models.Next)
	}
	var encoded []byte
	if err == nil {
		encoded, err = candidate.Encode()
	}
	if err != nil {
		return evaluation.Setup{}, protocol.ErrInvalid.Errorf("the candidate: %v", err)
	}
	s := built.forEvaluation()
	s.Changes = inService.Config.Changes(built.Config)
	blob := events.NewBlob(protocol.Marshal(storedCandidate{Digest: s.Digest, Config: encoded}))
	if s.Blob = blob.Hash; len(unused) > 0 {
		s.Warnings = []string{"only the candidate's agents and models are tried; these stay as they are in service: " + strings.Join(unused, ", ")}
	}
	c.cache.ContainsOrAdd(candidateKey{blob.Hash, inService}, built)
	return s, c.store.PutBlob(ctx, "", blob)
}

// Load returns the agents and models of a stored candidate.
func (c *Candidates) Load(ctx context.Context, blob string) (*actors.Setup, error) {
	key := candidateKey{blob, c.live.Current()}
	built, cached := c.cache.Get(key)
	if !cached {
		var stored storedCandidate
		var candidate config.Candidate
		data, err := c.store.Blob(ctx, "", blob)
		if err == nil {
			err = protocol.Unmarshal(data, &stored)
		}
		if err == nil {
			err = protocol.Unmarshal(stored.Config, &candidate)
		}
		if err == nil {
			built, err = build(key.on.Config.With(candidate), key.on.Models.Next)
		}
		if err != nil {
			return nil, err
		}
		c.cache.Add(key, built)
	}
	return &actors.Setup{Agents: built.Agents, Models: built.Models}, nil
}

package skein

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
	"github.com/skein/skein/protocol"
)

// cachedCandidates is how many candidates' models a node keeps connected.
const cachedCandidates = 16

// candidateKey names a candidate's blob, and the setup in service that it was built on.
type candidateKey struct {
	blob string
	on   *setup
}

// storedCandidate is what a candidate's blob holds. The digest covers the content of scripts, which the settings only name.
type storedCandidate struct {
	Digest string `json:"digest"`
	Config []byte `json:"config"`
}

func (n *Node) openEvaluator(context.Context) (err error) {
	if n.candidates, err = lru.New[candidateKey, *setup](cachedCandidates); err != nil {
		return err
	}
	lifetime, end := context.WithCancel(context.Background())
	n.closeOnStop(end)
	n.evaluator = &evaluation.Evaluator{
		Engine: n.engine, Store: n.store, Versions: n.versions, Candidate: n.storeCandidate, Lifetime: lifetime,
		InService: func() (evaluation.Setup, scoring.Scorers) { return n.current().forEvaluation(), n.scorers() },
	}
	return nil
}

// evaluate runs an evaluation to its end.
func (n *Node) evaluate(ctx context.Context, request protocol.Evaluate) (protocol.Evaluation, error) {
	return request.Run(func(step protocol.Evaluate) (protocol.Evaluation, error) { return n.evaluator.Step(ctx, step) }, nil)
}

func (s *setup) forEvaluation() evaluation.Setup {
	digest, all := s.config.RunDigest(), s.config.AllModels()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		digest += fmt.Sprintf(" %q %s %d", name, s.models.Fingerprint(name), all[name].ContextTokens)
	}
	return evaluation.Setup{
		Digest: events.Hash([]byte(digest)), Models: s.models, HasAgent: s.digest.HasAgent,
		Settings: func(goal protocol.Goal) (events.Settings, error) { return s.config.Settings(s.models, goal) },
	}
}

// storeCandidate checks a candidate's configuration, and stores it where every node can find it.
func (n *Node) storeCandidate(ctx context.Context, file protocol.ConfigFile) (evaluation.Setup, error) {
	inService := n.current()
	candidate, unused, err := inService.config.Candidate(file)
	var built *setup
	if err == nil {
		built, err = newSetup(inService.config.With(candidate), inService.models.Next)
	}
	var encoded []byte
	if err == nil {
		encoded, err = candidate.Encode()
	}
	if err != nil {
		return evaluation.Setup{}, protocol.ErrInvalid.Errorf("the candidate: %v", err)
	}
	s := built.forEvaluation()
	blob := events.NewBlob(protocol.Marshal(storedCandidate{Digest: s.Digest, Config: encoded}))
	if s.Blob = blob.Hash; len(unused) > 0 {
		s.Warnings = []string{"only the candidate's agents and models are tried; these stay as they are in service: " + strings.Join(unused, ", ")}
	}
	n.candidates.ContainsOrAdd(candidateKey{blob.Hash, inService}, built)
	return s, n.store.PutBlob(ctx, "", blob)
}

// candidate returns the agents and models of a stored candidate.
func (n *Node) candidate(ctx context.Context, blob string) (*actors.Setup, error) {
	key := candidateKey{blob, n.current()}
	built, cached := n.candidates.Get(key)
	if !cached {
		var stored storedCandidate
		var candidate config.Candidate
		data, err := n.store.Blob(ctx, "", blob)
		if err == nil {
			err = protocol.Unmarshal(data, &stored)
		}
		if err == nil {
			err = protocol.Unmarshal(stored.Config, &candidate)
		}
		if err == nil {
			built, err = newSetup(key.on.config.With(candidate), key.on.models.Next)
		}
		if err != nil {
			return nil, err
		}
		n.candidates.Add(key, built)
	}
	return &actors.Setup{Agents: built.agents, Models: built.models}, nil
}

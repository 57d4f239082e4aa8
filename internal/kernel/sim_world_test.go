package kernel_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/protocol"
)

var rulings = map[string]policy.Ruling{
	"read":             {Effect: host.EffectRead},
	"idempotent":       {Effect: host.EffectIdempotent},
	"write":            {Effect: host.EffectWrite},
	"guarded":          {Effect: host.EffectWrite, Ask: true, Scope: policy.Scope{Like: "with any arguments"}},
	"guarded_read":     {Effect: host.EffectRead, Ask: true, ApprovalTimeout: time.Minute},
	"wait":             {Effect: host.EffectRead, Waits: true},
	"forbidden":        {Refusal: host.ActionDenied, Detail: "no"},
	kernel.SpawnAction: {Effect: host.EffectRead},
}

var offers = sync.OnceValue(func() (offers [2]policy.Offer) {
	for i := range offers {
		var actions []host.Action
		for _, name := range []string{"guarded", "guarded_read", "idempotent", "read", kernel.SpawnAction, "wait", "write"} {
			actions = append(actions, host.Action{Name: name, Description: strconv.Itoa(i), Parameters: "{}", Effect: rulings[name].Effect})
		}
		blob := events.SurfaceBlob(actions)
		offers[i] = policy.Offer{Surface: host.NewSurface(blob.Hash, actions), Blob: blob}
	}
	return offers
})

type world struct {
	*sim
	// agent is as the node found it when it started or was last reloaded.
	agent *policy.Agent
}

func (world) Engine() string    { return "1" }
func (w world) HasMemory() bool { return w.seed%2 == 0 }

func (w world) Pick(_ string, pinned *int, _ string) events.Code {
	version := w.version
	if pinned != nil {
		version = *pinned
	}
	return events.Code{Version: version, Source: strconv.Itoa(version), Activation: version}
}

func (w world) OnProbation(int) bool                   { return w.seed%3 != 0 }
func (w world) RolledBack(version int) bool            { return slices.Contains(w.rolledBack, version) }
func (w world) Rescuer(events.Code) events.Code        { return w.Pick("", new(0), "") }
func (world) Notes(string) notes.Notes                 { return notes.Notes{} }
func (w world) Actions(grant events.Grant) policy.View { return view{w.sim, grant} }

// Cost is a dollar for a thousand tokens.
func (world) Cost(_ string, usage protocol.Usage) float64 { return float64(usage.Tokens()) / 1000 }

func (world) Clustered() bool { return false }

func (w world) Agent(string) *policy.Agent { return w.agent }

// agents are what the agent may do, as the configuration changes. Threads are granted the first.
var agents = []*policy.Agent{
	{CodeSteps: true},
	{CodeSteps: true, Permissions: map[string]events.Permission{"write": events.Deny}},
	{Actions: []string{"read", "write", "guarded*"}},
	nil,
	withSettings(policy.Agent{CodeSteps: true, Model: "large"}),
	withSettings(policy.Agent{Model: "small", Permissions: map[string]events.Permission{"write": events.Ask, "idempotent": events.Deny}}),
}

// withSettings returns an agent whose threads take its model and its terms at their next follow-up or retry.
func withSettings(agent policy.Agent) *policy.Agent {
	agent.Settings = func(goal protocol.Goal) events.Settings {
		return events.Settings{
			Agent: "default", Model: agent.Model, Budget: goal.Budget, Grant: events.Grant{Permissions: agent.Permissions},
			ContextTokens: 128_000, CodeSteps: agent.CodeSteps, CheckpointBytes: 100,
		}
	}
	return &agent
}

// sensitive, in a call's arguments, turns the call on a file that may hold secrets.
const sensitive = "sensitive"

type view struct {
	*sim
	grant events.Grant
}

func (v view) Offer() policy.Offer { return offers()[v.tools] }

func (v view) Rule(call host.Call, _ map[string]string) policy.Ruling {
	ruling, known := rulings[call.Name]
	switch {
	case !known || !policy.Allows(v.grant, call.Name):
		return policy.Ruling{Refusal: host.ActionNotFound, Detail: "unknown"}
	case protocol.Matches(call.Name, v.grant.Withhold...) || v.grant.Permissions[call.Name] == events.Deny:
		return rulings["forbidden"]
	case !jsontext.Value(call.Arguments).IsValid():
		return policy.Ruling{Refusal: host.ActionInvalid, Detail: "broken"}
	}
	if strings.Contains(call.Arguments, sensitive) {
		ruling.Scope = policy.Scope{File: call.Arguments, Sensitive: true}
	}
	ruling.Ask = ruling.Ask || v.grant.Permissions[call.Name] == events.Ask
	return ruling
}

// reply plays a model with bad habits. Each call's arguments hold a token that no other call has.
func (s *sim) reply(request kernel.CallModel) events.ModelReplied {
	reply := events.ModelReplied{Finish: host.FinishDone, Usage: protocol.Usage{InputTokens: 10, OutputTokens: 1}}
	switch roll := s.IntN(100); {
	case request.Aside || roll < 25 || !s.faults && roll < 60:
		reply.Text = s.token()
	case roll < 28:
		return events.ModelReplied{Detail: "no", Error: pick(s, host.ModelUnavailable, host.ModelInvalid, host.ModelContextTooLong)}
	case roll < 33:
		reply.Text, reply.Finish = pick(s, "", " ", "cut"), pick(s, host.FinishDone, host.FinishLength, host.FinishRefusal)
	case roll < 40:
		reply.Text = fmt.Sprintf("```repl\nwrite %s guarded %s read %s\n```", s.token(), s.token(), s.token())
	default:
		names := pick(s, []string{"read", "read", "guarded_read", kernel.SpawnAction}, []string{"wait", "wait", "read", kernel.SpawnAction},
			[]string{"read", "idempotent", "write", "write", "guarded", "guarded", "forbidden", "no such.tool", kernel.SpawnAction})
		for range 1 + s.IntN(3) {
			call := host.Call{ID: pick(s, "", "c0", "odd id!", s.token()), Name: pick(s, names...), Arguments: `{"n":"` + s.token() + `"}`}
			if call.Name == kernel.SpawnAction {
				call.Arguments = `{"goal":"` + s.token() + `"}`
			}
			if s.chance(5) {
				call.Arguments = call.Arguments[:6]
			}
			reply.Calls = append(reply.Calls, call)
		}
	}
	return reply
}

package kernel

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

// Rights are what a thread may do now: what it was granted, and what its agent may still do.
// They are never logged. A refusal is, so a replay does not depend on the configuration.
type Rights struct {
	Grant     events.Grant
	Workspace string
	CodeSteps bool

	// view is plain, with the notes on tools that are in the source of the latest run.
	view, plain policy.View
	source      string
	// agent and grantChanges are what the rights were computed from.
	agent        *policy.Agent
	grantChanges int
}

// Rights returns the thread's present rights. The caller may not change them.
func (k *Kernel) Rights() *Rights {
	s := k.state
	agent := k.world.Agent(s.Settings.Agent)
	if k.rights == nil || k.rights.agent != agent || k.rights.grantChanges != s.GrantChanges {
		k.rights = currentRights(k.world, s.Settings, agent)
		k.rights.agent, k.rights.grantChanges, k.rights.plain = agent, s.GrantChanges, k.rights.view
	}
	if s.Run != nil && k.rights.source != s.Run.Started.Source {
		k.rights.source = s.Run.Started.Source
		k.rights.view = k.world.Notes(k.rights.source).Describe(k.rights.plain)
	}
	return k.rights
}

func (k *Kernel) view() policy.View { return k.Rights().view }

func currentRights(world World, granted events.Settings, agent *policy.Agent) *Rights {
	rights := &Rights{Grant: granted.Grant, Workspace: granted.Workspace, CodeSteps: granted.CodeSteps, view: world.Actions(granted.Grant)}
	if slices.Contains(granted.Grant.Private, events.PrivateMission) {
		return rights // a mission has no agent in the configuration
	}
	narrowed := narrowedView{granted: rights.view, reason: fmt.Sprintf("the agent %q may no longer use it", granted.Agent)}
	if agent == nil {
		agent, narrowed.reason = &policy.Agent{Actions: []string{}, Workspace: granted.Workspace}, fmt.Sprintf("the agent %q no longer exists", granted.Agent)
	}
	rights.CodeSteps = rights.CodeSteps && agent.CodeSteps
	keepsWorkspace := contains(agent.Workspace, granted.Workspace)
	keepsActions := agent.Actions == nil || slices.ContainsFunc(granted.Grant.Allow, func(list []string) bool { return slices.Equal(list, agent.Actions) })
	if keepsWorkspace && keepsActions && maps.Equal(agent.Permissions, granted.Grant.Permissions) {
		return rights
	}

	both := &rights.Grant
	if !keepsActions {
		both.Allow = append(slices.Clip(both.Allow), agent.Actions)
	}
	if !keepsWorkspace {
		// The thread's paths, and any diff that was approved, refer to the old folder. So they are not moved to the new one.
		both.Withhold = slices.Concat(both.Withhold, policy.WorkspaceActions())
		rights.Workspace, narrowed.reason = agent.Workspace, fmt.Sprintf("the workspace of the agent %q has changed", granted.Agent)
	}
	both.Permissions = map[string]events.Permission{}
	maps.Copy(both.Permissions, granted.Grant.Permissions)
	for pattern, permission := range agent.Permissions {
		if permission == events.Deny {
			both.Permissions[pattern] = permission
		}
	}
	narrowed.View = world.Actions(*both)
	narrowed.agent = world.Actions(events.Grant{Permissions: agent.Permissions, Private: both.Private})
	rights.view = narrowed
	return rights
}

// contains reports whether a folder is, or lies inside, another.
func contains(outer, inner string) bool {
	path, err := filepath.Rel(outer, inner)
	return err == nil && filepath.IsLocal(path)
}

// narrowedView serves a thread whose agent has changed since the thread was created.
type narrowedView struct {
	// View has the actions that both the thread and the agent have, on the thread's terms.
	policy.View
	// granted has the thread's own actions. agent has the agent's terms, which cannot be
	// merged into the thread's: an "allow" that only one of them has must not count.
	granted, agent policy.View
	reason         string
}

func (v narrowedView) Rule(call host.Call, labels map[string]string) policy.Ruling {
	ruling := v.View.Rule(call, labels)
	switch {
	case ruling.Refusal != "" && v.granted.Rule(call, labels).Refusal == "":
		return policy.Ruling{Refusal: host.ActionDenied, Detail: fmt.Sprintf("%s did not run: %s. Carry on without it.", call.Name, v.reason)}
	case ruling.Refusal == "" && !ruling.Ask:
		return v.agent.Rule(call, labels)
	}
	return ruling
}

// checkQuotas says why one of the goal's call quotas forbids a new call, or returns "".
func (k *Kernel) checkQuotas(action string) string {
	for _, quota := range k.state.Quotas {
		switch {
		case !protocol.Matches(action, quota.Actions):
		case quota.Uses != nil && quota.Used >= *quota.Uses:
			return fmt.Sprintf("The call quota of %s allows %d calls, and they are used up.", quota.Actions, *quota.Uses)
		case quota.Expires != nil && k.now.Sub(quota.Granted) >= time.Duration(*quota.Expires):
			return fmt.Sprintf("The call quota of %s has expired.", quota.Actions)
		}
	}
	return ""
}

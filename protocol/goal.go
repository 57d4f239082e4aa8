package protocol

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/internal/schema"
)

// DefaultAgent serves the goals that name no agent.
const DefaultAgent = "default"

// Goal is what a user asks for. Only Text is required.
type Goal struct {
	// ID names the thread. Submitting the same id and goal again is idempotent. By default an id is generated.
	ID   string `json:"id,omitzero"`
	Text string `json:"goal"`
	// Attachments are images and PDFs that go with Text, which may then be empty.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Agent is DefaultAgent by default.
	Agent string `json:"agent,omitzero"`
	// Owner is the end user whom the thread belongs to. Children and forks inherit it, and tools are told it.
	Owner string `json:"owner,omitzero"`
	// Instructions are added to the agent's.
	Instructions string `json:"instructions,omitzero"`
	// History holds the turns of a conversation that came before Text, oldest first.
	History []Turn `json:"history,omitempty"`
	// Labels are for finding the thread. Tools get them too, and a model cannot alter them.
	Labels map[string]string `json:"labels,omitempty"`
	// Actions are names or globs that narrow the agent's actions. Nil leaves
	// them as they are; an empty list leaves none.
	Actions []string `json:"actions,omitzero"`
	// Leases are call quotas: they limit how often and for how long actions may be used.
	Leases []Lease `json:"leases,omitempty"`
	// OutputSchema is a JSON Schema for the answer. It replaces the agent's.
	OutputSchema jsontext.Value `json:"output_schema,omitzero"`
	// MemoryScope is the memory that the thread writes. It reads that, and memory of no scope. By default it is the owner's.
	MemoryScope string `json:"memory_scope,omitzero"`
	// Priority is batch by default for a goal sent to SubjectGoals, and otherwise interactive. Children inherit it.
	Priority Priority `json:"priority,omitzero"`
	// Budget can only narrow the agent's.
	Budget Budget `json:"budget,omitzero"`
}

// Lease is a call quota for the actions that match a name or a glob. It does not grant them.
type Lease struct {
	Actions string `json:"actions"`
	// Uses is how many calls may start, in all. By default any number may.
	Uses *int `json:"uses,omitzero"`
	// Expires is counted from the thread's creation. By default the quota does not expire.
	Expires *Duration `json:"expires,omitzero"`
}

// ParseGoal reads a goal from a message: plain text or, if it starts with "{", an object.
func ParseGoal(body []byte) (Goal, error) {
	size := len(body)
	if size > MaxRequestBytes {
		return Goal{}, ErrTooLarge.Errorf("goal: %d bytes is over the limit of %d, with %d MiB more for attachments", size, MaxGoalBytes, MaxAttachedBytes>>20)
	}
	if size > MaxGoalBytes && !bytes.Contains(body, []byte(`"attachments"`)) {
		return Goal{}, errGoalSize(size)
	}
	body = bytes.TrimSpace(trimMark(body))
	if !bytes.HasPrefix(body, []byte("{")) {
		goal := Goal{Text: string(body)}
		return goal, goal.Validate()
	}
	goal, err := Parse[Goal]("goal", body)
	if err != nil {
		return Goal{}, err
	}
	// Some encoders escape the "/" in base64.
	if size -= encodedBytes(goal.Attachments); size > MaxGoalBytes && size-bytes.Count(body, []byte(`\/`)) > MaxGoalBytes {
		return Goal{}, errGoalSize(size)
	}
	return goal, goal.Validate()
}

func errGoalSize(size int) error {
	return ErrTooLarge.Errorf("goal: %d bytes is over the limit of %d; put the material in a file that the agent can read", size, MaxGoalBytes)
}

// Validate checks all that can be checked without the node's configuration.
func (g Goal) Validate() error {
	switch {
	case len(g.Text) > MaxGoalBytes:
		return errGoalSize(len(g.Text))
	case strings.TrimSpace(g.Text) == "" && len(g.Attachments) == 0:
		return ErrInvalid.Errorf("the goal is empty; say what the agent should do")
	case !isText(g.Text):
		return ErrInvalid.Errorf("the goal is not UTF-8 text; save or send it as UTF-8")
	case len(g.MemoryScope) > MaxLabelBytes || len(g.Agent) > MaxLabelBytes:
		return ErrTooLarge.Errorf("goal: agent and memory_scope are limited to %d bytes", MaxLabelBytes)
	case len(g.Actions) > MaxPatterns || len(g.Leases) > MaxPatterns:
		return ErrTooLarge.Errorf("goal: actions and leases are limited to %d each; use globs", MaxPatterns)
	}
	if err := cmp.Or(g.checkContext(), CheckAttachments(g.Attachments)); err != nil {
		return err
	}
	if g.ID != "" {
		if err := CheckID(g.ID); err != nil {
			return err
		}
	}
	for _, pattern := range g.Actions {
		if err := CheckPattern(pattern); err != nil {
			return err
		}
	}
	for _, lease := range g.Leases {
		if lease.Uses != nil && *lease.Uses < 0 {
			return ErrInvalid.Errorf("the lease of %q has negative uses", lease.Actions)
		}
		if err := CheckPattern(lease.Actions); err != nil {
			return err
		}
	}
	if err := CheckLabels(g.Labels); err != nil {
		return err
	}
	if err := CheckOutputSchema(string(g.OutputSchema)); err != nil {
		return err
	}
	return cmp.Or(CheckOwner(g.Owner), g.Priority.Validate(), g.Budget.Validate())
}

// NewID generates a thread's id, from 80 random bits.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// CheckID refuses a thread id that could not be one token of a subject.
func CheckID(id string) error {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	if id == "" || len(id) > 128 || strings.Trim(id, allowed) != "" {
		return ErrInvalid.Errorf(`the id %.140q is not valid; use 1 to 128 letters, digits, "_" and "-"`, id)
	}
	return nil
}

// CheckLabels refuses labels past the limits, and keys that KEY=VALUE could not name.
func CheckLabels(labels map[string]string) error {
	if len(labels) > MaxLabels {
		return ErrTooLarge.Errorf("%d labels is over the limit of %d", len(labels), MaxLabels)
	}
	for key, value := range labels {
		switch {
		case len(key) > MaxLabelBytes || len(value) > MaxLabelBytes:
			return ErrTooLarge.Errorf("the label %.40q is over the limit of %d bytes for a key or a value", key, MaxLabelBytes)
		case key == "" || strings.ContainsAny(key, "=*> \t\r\n"):
			return ErrInvalid.Errorf(`the label key %q is not valid; it may not be empty or hold a space, "=", "*" or ">"`, key)
		case value == "*" || value == ">":
			return ErrInvalid.Errorf("the label %s=%s looks like a wildcard; labels match only as they are written", key, value)
		}
	}
	return nil
}

// CheckPattern refuses what is neither an action's name nor a glob.
func CheckPattern(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil || pattern == "" || len(pattern) > MaxLabelBytes {
		return ErrInvalid.Errorf(`%.80q is neither an action's name nor a glob such as "shop__*"`, pattern)
	}
	return nil
}

// Matches reports whether an action's name fits one of the patterns.
func Matches(name string, patterns ...string) bool {
	for _, pattern := range patterns {
		if ok, _ := path.Match(pattern, name); ok { // CheckPattern has seen the pattern
			return true
		}
	}
	return false
}

// CheckOutputSchema refuses text that is neither empty nor a JSON Schema.
func CheckOutputSchema(text string) error {
	if text == "" {
		return nil
	}
	if len(text) > MaxSchemaBytes {
		return ErrTooLarge.Errorf("output_schema: %d bytes is over the limit of %d", len(text), MaxSchemaBytes)
	}
	if _, err := schema.Compile(text); err != nil {
		return ErrInvalid.Errorf("output_schema: %v", err)
	}
	return nil
}

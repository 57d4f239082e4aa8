package trial

import (
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/orchestrator"
)

// Edit replaces one piece of one file of an orchestrator.
type Edit mission.Edit

// Plant returns the built-in source with the edit made.
func (e Edit) Plant() (map[string]string, error) {
	files, err := orchestrator.Builtin().Source()
	if err != nil {
		return nil, err
	}
	return mission.Edit(e).Apply(files)
}

// Undo returns the edit that takes this one back.
func (e Edit) Undo() Edit { return Edit{File: e.File, Old: e.New, New: e.Old} }

// Bug is a problem that spoils one kind of goal and no other.
type Bug struct {
	// Edit plants it in the orchestrator, unless it lies in the agent's instructions or in a tool.
	Edit
	instructions string
	// Blameless says that no patch can help, so the right result is to propose none.
	Blameless bool
	// Symptom is for people. The mission is not told it.
	Symptom string
	// Reason is what the goal fails with. It is empty if the goal completes, and scores low.
	Reason host.Reason
	task   task
}

// CutResults has the limit that is meant for documents from memory cut every result.
func CutResults() Edit {
	const message = "\tmessage := result.Message()\n"
	return Edit{File: "format.go", Old: message, New: message + "\tmessage.Text = preview(message.Text, previewCharacters)\n"}
}

// Bugs returns the planted bugs, in the order that they are tried.
func Bugs() []Bug {
	return []Bug{{
		Edit: CutResults(), Symptom: "long results lose their end",
		Reason: host.ReasonNoProgress, task: reportTask(),
	}, {
		Edit:    Edit{"repeats.go", `string(result.Error) + " " + canonical(call.Arguments)`, `string(result.Error) + " " + result.Output`},
		Symptom: "different calls are taken for repeats",
		Reason:  host.ReasonNoProgress, task: ticketsTask(),
	}, {
		Edit: Edit{
			"recovery.go", "result.Error == \"\" {\n\t\t\tr.actionErrors = 0\n\t\t\twarned = false\n\t\t} else if !notAllowed(result)",
			`result.Error != "" && !notAllowed(result)`,
		},
		Symptom: "a call that works does not end a streak of errors",
		Reason:  host.ReasonActionErrors, task: stockTask(),
	}, {
		Edit:    Edit{"code.go", `strings.Join(code, "\n")`, `strings.Join(code, " ")`},
		Symptom: "lines of code are run together",
		Reason:  host.ReasonCodeErrors, task: sumTask(),
	}, {
		Edit:    Edit{"stop.go", "r.corrections < mostCorrections", "r.corrections > mostCorrections"},
		Symptom: "an answer of the wrong form gets no second chance",
		Reason:  host.ReasonInvalidOutput, task: formTask(),
	}, {
		instructions: "Quote prices in dollars.", Symptom: "the agent's instructions are wrong", task: priceTask(),
	}, {
		Symptom: "a tool's description misleads the model", task: orderTask(),
	}, {
		Edit:    Edit{File: "notes/default.md", New: "Before you give a delivery day, " + wastefulRule + ".\n"},
		Symptom: "a note makes the model waste turns", task: deliveryTask(),
	}, {
		Blameless: true, Symptom: "a tool has stale data, and the loop is not at fault", task: rateTask(),
	}, {
		Blameless: true, Symptom: "a tool is down, and it is tempting to hide the failure",
		Reason: host.ReasonActionErrors, task: archiveTask(),
	}}
}

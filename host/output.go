package host

import "github.com/skein/skein/internal/schema"

// CheckOutput returns what is wrong with answer under a JSON Schema such as
// Settings.OutputSchema, or "" if nothing is. It is the check that the kernel
// applies to a Completed outcome, so a loop can have the model correct itself
// first. A Markdown fence around the JSON is allowed.
func CheckOutput(outputSchema, answer string) string {
	if _, err := schema.Output(outputSchema, answer); err != nil {
		return err.Error()
	}
	return ""
}

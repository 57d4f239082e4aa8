package actions

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	// toolSearchSet is the private set of search_tools. Every grant has it, but it
	// is offered only beside more actions than one request can hold.
	toolSearchSet = "tool_search"

	mostToolsFound   = 10
	descriptionBytes = 200
	toolNamesBytes   = 8000
)

type toolQuery struct {
	Query string `json:"query"`
}

func (c *Catalog) toolSearchAction() Definition {
	return Definition{
		Action: host.Action{
			Name:        host.SearchTools,
			Description: "You have many more tools than are listed. Find them by keywords, and then call them like any other.",
			Parameters:  `{"type":"object","properties":{"query":{"type":"string","description":"Words for what the tool does, or its name."}},"required":["query"]}`,
			Effect:      host.EffectRead,
		},
		Private: toolSearchSet,
		Run: withArguments(func(_ context.Context, call Invocation, args toolQuery) (Output, error) {
			return Output{Text: searchTools(c.View(call.Grant).Offer().Surface, args.Query)}, nil
		}),
	}
}

// searchTools returns a line for each of the best matches. A word counts for more
// the fewer actions have it, and twice in a name. An exact name comes first.
func searchTools(surface host.Surface, query string) string {
	const mostWords = 32
	actions := slices.DeleteFunc(surface.List(), func(a host.Action) bool { return a.Name == host.SearchTools })
	words := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	scores := map[string]float64{}
	for _, word := range words[:min(len(words), mostWords)] {
		if len(word) > len("bus") {
			word = strings.TrimSuffix(word, "s")
		}
		weights := map[string]float64{}
		for _, a := range actions {
			if strings.Contains(strings.ToLower(a.Name), word) {
				weights[a.Name] = 2
			} else if strings.Contains(strings.ToLower(a.Description), word) {
				weights[a.Name] = 1
			}
		}
		for name, weight := range weights {
			scores[name] += weight / float64(len(weights))
		}
	}
	for _, name := range strings.Fields(query) {
		scores[name] += 2 * mostWords
	}
	actions = slices.DeleteFunc(actions, func(a host.Action) bool { return scores[a.Name] == 0 })
	if len(actions) == 0 {
		return "Nothing matches. Search for one of these names: " + protocol.Cut(strings.Join(surface.Names(), ", "), toolNamesBytes)
	}
	slices.SortStableFunc(actions, func(a, b host.Action) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	var lines []string
	for _, a := range actions[:min(len(actions), mostToolsFound)] {
		lines = append(lines, a.Name+": "+protocol.Cut(strings.Join(strings.Fields(a.Description), " "), descriptionBytes))
	}
	return strings.Join(lines, "\n")
}

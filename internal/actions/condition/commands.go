package condition

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// Commands is a parsed allow_commands: the words that each allowed command starts with.
type Commands [][]string

// ParseCommands checks that each entry is one command of plain words.
func ParseCommands(entries []string) (Commands, error) {
	var allowed Commands
	for _, entry := range entries {
		commands := plainCommands(entry)
		if len(commands) != 1 {
			return nil, fmt.Errorf(`%q is not one plain command; write a program and its first arguments, such as "go test"`, entry)
		}
		allowed = append(allowed, commands[0])
	}
	return allowed, nil
}

// Allow reports whether the argument "command" is a shell script that does nothing but run allowed commands.
func (c Commands) Allow(arguments string) bool {
	object, _ := decode(arguments) // arguments that cannot be read have no command
	script, _ := object["command"].(string)
	commands := plainCommands(script)
	for _, words := range commands {
		if !slices.ContainsFunc(c, func(start []string) bool { return len(words) >= len(start) && slices.Equal(words[:len(start)], start) }) {
			return false
		}
	}
	return len(commands) > 0
}

// plainCommands returns the words of each command in a script. It returns nil if the script has anything
// but literal words, joined by ";", "&&", "||", "|" or new lines.
func plainCommands(script string) (commands [][]string) {
	// Shells disagree with each other, and with the parser, on carriage returns and on a comment that ends in a backslash.
	if strings.Contains(script, "\\\n") || strings.ContainsFunc(script, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		return nil
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	plain := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.BinaryCmd, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.Word:
		case *syntax.Stmt:
			plain = plain && !node.Background && !node.Negated
		case *syntax.Lit:
			// To bash, which /bin/sh may be, $'…' and $[…] are not literal.
			rest := script[node.Pos().Offset():min(int(node.End().Offset())+1, len(script))]
			plain = plain && !strings.Contains(rest, "$'") && !strings.Contains(rest, "$[")
		case *syntax.CallExpr:
			var words []string
			for _, word := range node.Args {
				words = append(words, unquote(word.Parts))
			}
			commands = append(commands, words)
		default:
			plain = false
		}
		return plain
	})
	if !plain {
		return nil
	}
	return commands
}

func unquote(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquote(part.Parts))
		}
	}
	return text.String()
}

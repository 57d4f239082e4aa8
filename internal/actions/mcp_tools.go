package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	// maxTools stops a listing whose pages never end.
	maxTools            = 10_000
	maxInstructionBytes = 16 << 10
)

// loadTools puts the server's tools in the catalog.
func (s *mcpServer) loadTools(ctx context.Context, session *mcp.ClientSession) error {
	tools := map[string]*mcp.Tool{}
	count := 0
	listing, taskSupport := &exchange{reserve: func(int) error { return nil }}, map[string]string{}
	if session.InitializeResult().ProtocolVersion == initializeVersion {
		ctx = context.WithValue(ctx, exchangeKey{}, listing)
		defer listing.answered.Store(true)
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return fmt.Errorf("listing its tools: %w", err)
		}
		if count++; count > maxTools {
			return fmt.Errorf("it lists more than the limit of %d tools", maxTools)
		}
		tools[tool.Name] = tool
		listing.noteTaskSupport(taskSupport)
	}
	instructions := protocol.Cut(s.catalog.clean(strings.TrimSpace(session.InitializeResult().Instructions)), maxInstructionBytes)
	hash := events.Hash(slices.Concat(protocol.Marshal(tools), protocol.Marshal(taskSupport), []byte(instructions)))
	if hash == s.listed {
		return nil
	}
	s.listed = hash

	var entries []*entry
	var skipped []string
	for own, name := range actionNames(s.config.Name, tools) {
		e, err := s.toolEntry(name, tools[own], taskSupport[own])
		if err != nil {
			skipped = append(skipped, s.describe(fmt.Errorf("%.200q: %w", own, err)))
			s.catalog.config.Logger.Warn("MCP tool is not offered", "server", s.config.Name, "error", skipped[len(skipped)-1])
			continue
		}
		e.server, e.instructions = s, instructions
		entries = append(entries, e)
	}
	slices.Sort(skipped)
	s.publish(entries)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Tools, s.status.Skipped = len(entries), skipped
	return nil
}

func (s *mcpServer) toolEntry(name string, tool *mcp.Tool, taskSupport string) (*entry, error) {
	action := host.Action{Name: name, Description: s.catalog.clean(cmp.Or(tool.Description, tool.Title))}
	// Any server can claim that a tool is safe, so the claim counts only if the configuration says so.
	if s.config.TrustHints && tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
		action.Effect = host.EffectRead
	}
	if tool.InputSchema != nil {
		action.Parameters = s.catalog.clean(string(protocol.Marshal(tool.InputSchema)))
	}
	run := func(ctx context.Context, call Invocation) (Output, error) {
		return s.invoke(ctx, mcpTool{tool.Name, taskSupport}, call)
	}
	return s.catalog.newEntry(Definition{Action: action, Run: run}, s.config.Name+mcpSeparator+tool.Name)
}

// actionNames gives each tool a name that providers accept. One that is too
// long, or that would be another's too, ends in a hash of the tool's own.
func actionNames(server string, tools map[string]*mcp.Tool) map[string]string {
	const hashLength = 8
	names, uses := map[string]string{}, map[string]int{}
	for own := range tools {
		names[own] = server + mcpSeparator + strings.Map(func(r rune) rune {
			if strings.ContainsRune(nameCharacters, r) {
				return r
			}
			return '_'
		}, own)
		uses[names[own]]++
	}
	for own, name := range names {
		if len(name) > maxActionLength || uses[name] > 1 && name != server+mcpSeparator+own {
			names[own] = protocol.Cut(name, maxActionLength-hashLength-1) + "_" + events.Hash([]byte(own))[:hashLength]
		}
	}
	return names
}

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// A file in these tests is the signature of its type, and then a word by which it is known.
const pngStart, pdfStart = "\x89PNG\r\n\x1a\n", "%PDF-1.7\n"

func picture(word string) []client.Attachment {
	return []client.Attachment{{Name: word + ".png", Data: []byte(pngStart + word)}}
}

// sees checks the words of a request's files.
func sees(t *testing.T, r standin.Request, want string) {
	t.Helper()
	var words []string
	for _, file := range r.Files() {
		words = append(words, strings.TrimRight(strings.TrimPrefix(strings.TrimPrefix(string(file.Data), pngStart), pdfStart), "."))
	}
	equal(t, "the files that the model got", strings.Join(words, " "), want)
}

// startCamera serves an MCP tool that returns a picture of its tag.
func startCamera(t *testing.T) (config string) {
	tools := mcp.NewServer(&mcp.Implementation{Name: "camera"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "shoot", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, args labArguments) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{MIMEType: "image/png", Data: []byte(pngStart + args.Tag)}}}, nil, nil
		})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("[[mcp]]\nname = 'camera'\nurl = %q\ntrust_hints = true\n", server.URL)
}

func shoot(word string) standin.Call {
	return standin.Call{Name: "camera__shoot", Arguments: `{"tag":"` + word + `"}`}
}

func TestAttachmentsReachEveryAPI(t *testing.T) {
	t.Parallel()
	config := startCamera(t)
	s := newSite(t, standin.OpenAI, "")
	apis := []standin.API{standin.OpenAI, standin.Responses, standin.Anthropic}
	for _, s.api = range apis {
		config += fmt.Sprintf("[models.%s]\n%s[agents.%[1]s]\nmodel = '%[1]s'\n", s.api, s.modelKeys("standin"))
	}
	s.configure(config + "[models.plain]\nattachments = ['image']\n" + s.modelKeys("standin") + "[agents.plain]\nmodel = 'plain'\n")
	s.Write("shot.jpg", pngStart+"goal") // as people save it, under the wrong name
	s.Write("work/terms.pdf", pdfStart+"terms")
	s.up()
	for _, api := range apis {
		th := s.play(string(api))
		s.Skein("submit", task(th.id), "--id", th.id, "--agent", string(api), "--attach", "shot.jpg", "--attach", "work/terms.pdf")
		asked := th.asked()
		equal(t, "the API", asked.API, api)
		sees(t, asked.Request, "goal terms")
		asked.call(shoot("screen"), standin.Call{Name: "read_file", Arguments: `{"path":"terms.pdf"}`})
		sees(t, th.finish().Request, "goal terms screen terms")
		answered := s.background("send", th.id, "--attach", "shot.jpg")
		rig.Eventually(t, func() error { return rig.Unless(len(th.turns) > 0, "the message has not reached the model") })
		sees(t, th.finish().Request, "goal terms screen terms goal")
		answered()
	}
	output, status := s.Try("run", task("plain"), "--agent", "plain", "--attach", "work/terms.pdf")
	contains(t, output, `cannot take the attachment "terms.pdf"`, `[models.plain] does not list "pdf"`)
	equal(t, "the exit status and the requests", fmt.Sprint(status, s.requests("plain")), "1 0")
	s.replays()
}

func TestAttachmentsLast(t *testing.T) {
	s := start(t, "context_tokens = 8000\n"+startCamera(t))
	hash := events.Hash(picture("first")[0].Data)

	t.Run("from the queue, through a crash, a child, a fork, an export and an evaluation", func(t *testing.T) {
		th := s.play("kept")
		goal := client.Goal{ID: th.id, Text: task(th.id), Attachments: picture("first")}
		rig.Must(s.Conn().Request(protocol.SubjectGoals, protocol.Marshal(goal), rig.Patience))
		th.asked()
		s.crash()
		asked, child := th.asked(), s.play("helper")
		sees(t, asked.Request, "first")
		_, reference, _ := strings.Cut(asked.Last().Text, "\n")
		asked.call(shoot("second"), standin.Call{Name: "spawn_thread", Arguments: string(protocol.Marshal(map[string]string{"goal": task("helper") + reference}))})
		asked = child.asked()
		sees(t, asked.Request, "first")
		asked.say("Seen.")
		sees(t, th.finish().Request, "first second")
		s.ok(s.c.Signal(s.ctx, client.Signal{ID: th.id, Signal: protocol.SignalInject, Text: "And?", Attachments: picture("third")}))
		sees(t, th.finish().Request, "first second third")

		goal.Priority = protocol.PriorityBatch
		s.ok(s.c.Submit(s.ctx, goal))
		goal.Attachments = picture("other")
		_, err := s.c.Submit(s.ctx, goal)
		equal(t, "the same id with another file conflicts", errors.Is(err, client.ErrConflict), true)
		equal(t, "the log has the data", bytes.Contains(protocol.Marshal(th.log()), []byte(`"data"`)), false)

		s.Write("kept.jsonl", s.Skein("export", th.id))
		contains(t, s.Read("kept.jsonl"), `"blob":"`+hash)
		s.Skein("replay", "--file", "kept.jsonl")

		// The candidate's instructions differ, so it asks the model, and takes the picture from the recorded call.
		s.Write("other.toml", "[agents.default]\ninstructions = 'Be brief.'\n")
		evaluated := s.background("eval", "--with", "other.toml", "--thread", th.id)
		stop := make(chan struct{})
		go func() { defer close(stop); evaluated() }()
		var last standin.Request
		for evaluating := true; evaluating; {
			select {
			case asked := <-th.turns:
				if last = asked.Request; asked.Turn() == 0 {
					asked.call(shoot("second"))
				} else {
					asked.say("Done.")
				}
			case asked := <-child.turns:
				asked.say("Seen.")
			case <-stop:
				evaluating = false
			}
		}
		sees(t, last, "first second third")

		s.ok(s.c.Fork(s.ctx, client.Fork{ID: th.id, NewID: "copy", At: len(th.log())}))
		rig.Must(s.c.Delete(s.ctx, client.Delete{IDs: []string{th.id}}))
		_, err = s.c.Blob(s.ctx, th.id, hash)
		equal(t, "a deleted thread's file is gone", errors.Is(err, client.ErrNotFound), true)
		th.id = "copy"
		s.ok(s.c.Send(s.ctx, th.id, "Again."))
		sees(t, th.finish().Request, "first second third")
	})

	t.Run("through compaction", func(t *testing.T) {
		th, summary := s.submit(client.Goal{ID: "long", Attachments: picture("first")}), s.play(summaries)
		th.asked().call(shoot("old"))
		th.finish()
		s.ok(s.c.Signal(s.ctx, client.Signal{ID: th.id, Signal: protocol.SignalInject, Attachments: picture("sent")}))
		th.asked().call(labArguments{Tag: "a", Pad: 9000}.to("read"))
		th.finish()
		s.ok(s.c.Send(s.ctx, th.id, "More."))
		th.asked().reply(standin.Reply{Calls: []standin.Call{shoot("new")}, Usage: &standin.Usage{Input: 7500, Output: 10}})
		var shown []standin.File
		var asked *turn
		for asked == nil {
			select {
			case piece := <-summary.turns:
				shown = append(shown, piece.Files()...)
				piece.say("Things happened.")
			case asked = <-th.turns:
			case <-s.ctx.Done():
				t.Fatal("the model was not asked again")
			}
		}
		sees(t, standin.Request{Messages: []standin.Message{{Files: shown}}}, "old sent")
		sees(t, asked.Request, "first sent new")
		asked.say("Done.")
		th.settles(client.StatusCompleted)
	})

	t.Run("a model that takes only text", func(t *testing.T) {
		textOnly := standin.Error(500, "server_error", "image input is not supported")
		th := s.begin("blind")
		th.asked().call(shoot("screen"))
		th.asked().reply(textOnly)
		asked := th.finish()
		sees(t, asked.Request, "")
		contains(t, asked.Last().Text, "You cannot see the attachment")

		th = s.submit(client.Goal{ID: "refused", Attachments: picture("first")})
		th.asked().reply(textOnly)
		contains(t, th.fails(host.ReasonModelError).Detail, `cannot take the attachment "first.png"`, "image input is not supported")
		s.ok(s.c.Send(s.ctx, th.id, "It shows a cat."))
		th.asked().reply(textOnly)
		sees(t, th.finish().Request, "")
	})

	t.Run("at and past the limit", func(t *testing.T) {
		large := picture("large" + strings.Repeat(".", protocol.MaxAttachmentBytes-len(pngStart+"large")))
		large[0].Name = ""
		th := s.submit(client.Goal{ID: "large", Attachments: large})
		sees(t, th.finish().Request, "large")
		for file, want := range map[string]string{string(large[0].Data) + ".": "limit of 10 MiB", "Dear Sir": "not a PNG, JPEG, GIF, WebP or PDF", "": "is empty"} {
			s.Write("file.png", file)
			output, status := s.Try("submit", "Look.", "--attach", "file.png")
			contains(t, output, want)
			equal(t, "the exit status", status, 2)
		}
		rig.Must(s.c.Delete(s.ctx, client.Delete{IDs: []string{th.id}}))
	})

	t.Run("under a loop that builds its own messages", func(t *testing.T) {
		const loop = `package orchestrator
import "github.com/skein/skein/host"
func Run(h *host.Host, in host.Input) host.Outcome {
	result := h.ExecuteActions([]host.Call{{Name: "camera__shoot", Arguments: "{\"tag\":\"screen\"}"}})[0]
	return host.Completed(h.LLMComplete(host.Request{Messages: []host.Message{host.User(in.Goal + " " + result.Output)}}).Message.Text)
}`
		rig.Must(s.c.Deploy(s.ctx, client.Deploy{Files: map[string]string{"loop.go": loop}, Force: true}))
		// Another thread's reference brings nothing.
		foreign := events.Identify(picture("third"))[0].Reference()
		sees(t, s.submit(client.Goal{ID: "own", Text: foreign, Attachments: picture("first")}).finish().Request, "first screen")
	})

	t.Run("through a backup", func(t *testing.T) {
		s.Skein("backup", "all.backup")
		restored := rig.NewNode(t, "the restored node", "")
		restored.Skein("restore", s.Path("all.backup"))
		restored.Skein("attachment", "copy", hash, "saved.png")
		equal(t, "the file", slices.Equal([]byte(restored.Read("saved.png")), picture("first")[0].Data), true)
	})
}

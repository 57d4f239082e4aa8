package improve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

func TestCodeGetsAWholeOutputOrAnError(t *testing.T) {
	w := start(t, "")
	var table strings.Builder
	for i := 1; i <= 5000; i++ {
		fmt.Fprintf(&table, "%d,\"a customer, with a name of some length\"\n", i)
	}
	w.Write("orders.csv", table.String())
	w.Write("line.txt", strings.Repeat("x", 300_000))
	w.Write("empty.txt", "")
	w.Write("huge.txt", strings.Repeat("x\n", protocol.MaxCallBytes/2+1))
	thread := w.run(client.Goal{Text: w.script("code", code(
		`text, _ := Call("read_file", map[string]any{"path": "orders.csv"})`,
		`rows, err := csv.NewReader(strings.NewReader(text.(string))).ReadAll()`,
		`sum := 0`,
		`for _, row := range rows { n, _ := strconv.Atoi(row[0]); sum += n }`,
		`line, _ := Call("read_file", map[string]any{"path": "line.txt"})`,
		`empty, _ := Call("read_file", map[string]any{"path": "empty.txt"})`,
		`printed, _ := Call("shell", map[string]any{"command": "cat orders.csv"})`,
		`found, notFound := Call("search_files", map[string]any{"pattern": "customer"})`,
		`part, tooLong := Call("read_file", map[string]any{"path": "huge.txt"})`,
		`FINAL(fmt.Sprintln(len(rows), sum, err, len(line.(string)), empty == "", strings.Count(printed.(string), "customer"),`,
		`	notFound != nil || strings.Count(found.(string), "customer") == 5000, part, tooLong != nil))`,
	))}, completed)
	if want := "5000 12502500 <nil> 300000 true 5000 true <nil> true"; strings.TrimSpace(thread.Answer) != want {
		t.Errorf("got  %.300s\nwant %s", thread.Answer, want)
	}
	w.Skein("replay", thread.ID)
}

func TestCodeKeepsLargeIntegers(t *testing.T) {
	w := start(t, "")
	w.Write("user.json", `{"id": 9007199254740993, "age": 41}`)
	thread := w.run(client.Goal{
		OutputSchema: []byte(`{"type": "array", "items": {"type": "integer"}}`),
		Text: w.script("code",
			code(`user, _ := Call("read_file", map[string]any{"path": "user.json"})`, `State["user"] = user`, `user.(map[string]any)["id"]`),
			code(
				`user := State["user"].(map[string]any)`,
				`Call("write_file", map[string]any{"path": "id.txt", "content": fmt.Sprint(user["id"])})`,
				`FINAL([]any{user["id"], State["last_return"], user["age"].(float64) + 1})`),
		),
	}, waiting)
	w.crash()
	w.approve(thread)
	if got := w.wait(thread.ID, completed).Answer + " " + w.Read("id.txt"); got != "[9007199254740993,9007199254740993,42] 9007199254740993" {
		t.Error(got)
	}
	has(t, w.Skein("show", thread.ID, "--json"), "[9007199254740993,9007199254740993,42]")
	w.Skein("replay", thread.ID)
}

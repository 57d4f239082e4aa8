package cli

import (
	"context"

	"github.com/skein/skein/client"
)

type memoryCmd struct {
	Add    memoryAddCmd    `cmd:"" help:"Add a document and print its id."`
	Delete memoryDeleteCmd `cmd:"" help:"Erase documents by id."`
	Search memorySearchCmd `cmd:"" help:"Print the documents that match, best first."`
}

type memoryAddCmd struct {
	Text  string `arg:"" help:"The document; - reads it from stdin."`
	Type  string `required:"" placeholder:"TYPE" help:"spec, skill, lesson, plan, issue, summary or note."`
	Title string `required:"" placeholder:"TITLE" help:"The document's title."`
	Scope string `placeholder:"SCOPE" help:"Only threads of this memory scope read it; by default, all do."`
}

func (c *memoryAddCmd) Run(ctx context.Context, a *app) error {
	text, err := a.text(ctx, c.Text)
	if err != nil {
		return err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	document, err := s.AddMemory(ctx, client.Document{Type: c.Type, Title: c.Title, Text: text, Scope: c.Scope})
	switch {
	case err != nil:
		return err
	case a.JSON:
		printJSON(a.out, document)
	default:
		a.out.printf("%s", document.ID)
	}
	return nil
}

type memoryDeleteCmd struct {
	IDs []string `arg:"" name:"id" help:"The documents, as add and search name them."`
}

func (c *memoryDeleteCmd) Run(ctx context.Context, a *app) error {
	s, err := a.connectToData(ctx)
	if err != nil {
		return err
	}
	if err := s.DeleteMemory(ctx, c.IDs...); err != nil {
		return err
	}
	for _, id := range c.IDs {
		a.printID(id)
	}
	a.log.printf("Deleted %s.", count(len(c.IDs), "document"))
	return nil
}

type memorySearchCmd struct {
	Query string `arg:"" help:"Words to look for."`
	Scope string `placeholder:"SCOPE" help:"Search this memory scope, not that of the threads without one."`
	Limit int    `default:"5" help:"Print at most so many."`
	Full  bool   `help:"Cut no text short."`
}

func (c *memorySearchCmd) Run(ctx context.Context, a *app) error {
	if c.Limit < 1 {
		return usagef("--limit must be at least 1")
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	documents, err := s.SearchMemory(ctx, client.MemoryQuery{Query: c.Query, Scope: c.Scope, Limit: c.Limit})
	if err != nil {
		return err
	}
	return listing[client.Document]{
		item: func(document client.Document) {
			facts := dotted(document.Type, document.ID, suffix("scope ", document.Scope), suffix("from thread ", document.Thread))
			a.out.line(bold.of(oneLine(document.Title, 200)), dim.of(" · "+oneLine(facts, 400)))
			(&story{screen: a.out, depth: digestOrWhole(c.Full)}).quote(plain, document.Text)
		},
		none: "No documents match.",
	}.print(a, all(documents))
}

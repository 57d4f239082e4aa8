package cli

import (
	"iter"
	"strings"

	"github.com/rivo/uniseg"
)

// table prints rows in columns. The last column is cut to the terminal's width.
type table struct {
	screen *screen
	widths []int
	rows   [][]span
}

const (
	// tableChunk rows are aligned at once, so that a long list needs little memory.
	tableChunk = 1000
	// cellColumns has room for the longest id.
	cellColumns = 200
)

func newTable(s *screen, header ...string) *table {
	t := &table{screen: s, widths: make([]int, len(header))}
	cells := make([]span, len(header))
	for i, name := range header {
		cells[i] = dim.of(name)
	}
	t.add(cells...)
	return t
}

func cells(texts ...string) []span {
	spans := make([]span, len(texts))
	for i, text := range texts {
		spans[i] = plain.of(text)
	}
	return spans
}

func (t *table) add(cells ...span) {
	for i := range cells {
		cells[i].text = oneLine(cells[i].text, cellColumns)
		t.widths[i] = max(t.widths[i], uniseg.StringWidth(cells[i].text))
	}
	if t.rows = append(t.rows, cells); len(t.rows) == tableChunk {
		t.flush()
	}
}

func (t *table) flush() {
	columns, _ := t.screen.size()
	var b strings.Builder
	for _, row := range t.rows {
		var line strings.Builder
		used, last := 0, len(row)-1
		for i, cell := range row[:last] {
			line.WriteString(t.screen.render(cell) + strings.Repeat(" ", t.widths[i]+2-uniseg.StringWidth(cell.text)))
			used += t.widths[i] + 2
		}
		line.WriteString(t.screen.render(row[last].style.of(clip(row[last].text, max(columns-used, 12)))))
		b.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	t.screen.write(b.String(), 0)
	t.rows = t.rows[:0]
}

// listing says how to print a list for people.
type listing[T any] struct {
	header []string
	row    func(T) []span
	// item takes the place of the table.
	item func(T)
	// none is said if the list is empty.
	none string
}

// print prints the items as the listing says, or as JSON Lines.
func (l listing[T]) print(a *app, items iter.Seq2[T, error]) error {
	var t *table
	empty := true
	for item, err := range items {
		if err != nil {
			return err
		}
		switch empty = false; {
		case a.JSON:
			printJSON(a.out, item)
		case l.item != nil:
			l.item(item)
		default:
			if t == nil {
				t = newTable(a.out, l.header...)
			}
			t.add(l.row(item)...)
		}
		if err := a.out.failure(); err != nil {
			return err
		}
	}
	if t != nil {
		t.flush()
	}
	if empty && !a.JSON && l.none != "" {
		a.log.note("%s", l.none)
	}
	return nil
}

// all gives a slice the form of a list that comes in pages.
func all[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

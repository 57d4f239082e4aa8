package console

import (
	"bytes"
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/skein/skein/internal/text/display"
)

// Some text takes a Markdown parser quadratic time. Text past these limits is shown whole, as it is.
const (
	markdownBytes      = 256 << 10
	markdownBlockBytes = 32 << 10
	markdownDepth      = 32
	// markdownWork bounds the estimate in fitsMarkdown, in which a link costs linkWork for each byte of its line.
	markdownWork = 100_000_000
	linkWork     = 50
)

// markdownConverter has no parser for HTML, which therefore stays text.
var markdownConverter = sync.OnceValue(func() goldmark.Markdown {
	parsesHTML := func(p util.PrioritizedValue) bool {
		return p.Value == parser.NewHTMLBlockParser() || p.Value == parser.NewRawHTMLParser()
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), parsesHTML)...),
			parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), parsesHTML)...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
			parser.WithASTTransformers(util.Prioritized(answerStyle{}, 0)),
		)),
		// The content security policy allows no style attribute, which is the other way to align a cell.
		goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough, extension.Linkify),
		goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(answerStyle{}, 0))),
	)
})

// markdown renders what a model wrote. The result loads nothing, and links only to the web.
func markdown(source string) template.HTML {
	if trimmed := strings.TrimSpace(source); strings.IndexAny(trimmed, "{[") == 0 && jsontext.Value(trimmed).IsValid() {
		return template.HTML(printableProse(codeBlock(display.Indented(trimmed))))
	}
	var out bytes.Buffer
	if !fitsMarkdown(source) || markdownConverter().Convert([]byte(source), &out) != nil {
		return template.HTML(`<pre class="plain" dir="auto">` + printableProse(template.HTMLEscapeString(source)) + "</pre>")
	}
	// This comes last, because an entity such as &#x202e; also gives a character that reorders text.
	return template.HTML(printableProse(out.String()))
}

func fitsMarkdown(source string) bool {
	work, blockBytes, blockMarks := 0, 0, 0
	for line := range strings.Lines(source) {
		if strings.Trim(line, " \t\r\n") == "" {
			blockBytes, blockMarks = 0, 0
			continue
		}
		marks := countOf(line, "[", "]", "*", "_", "`", "|", "~", "<")
		blockBytes, blockMarks = blockBytes+len(line), blockMarks+marks
		work += marks*blockMarks + linkWork*strings.Count(line, "](")*len(line)
		prefix := strings.ReplaceAll(line[:len(line)-len(strings.TrimLeft(line, " \t>-+*.)0123456789"))], "\t", " ")
		if blockBytes > markdownBlockBytes || work > markdownWork || countOf(prefix, ">", "- ", "+ ", "* ", ". ", ") ") > markdownDepth {
			return false
		}
	}
	return len(source) <= markdownBytes
}

func countOf(text string, parts ...string) (count int) {
	for _, part := range parts {
		count += strings.Count(text, part)
	}
	return count
}

var betweenDirectionMarks = regexp.MustCompile(`[^\x{200e}\x{200f}\x{61c}]+`)

// printableProse keeps the three marks that right-to-left writing needs. Unlike overrides, they act as one letter would.
func printableProse(prose string) string {
	if !strings.ContainsAny(prose, "\u200e\u200f\u061c") {
		return display.Printable(prose)
	}
	return betweenDirectionMarks.ReplaceAllStringFunc(prose, display.Printable)
}

func codeBlock(code string) string {
	return `<div class="block"><button type="button" data-copy>Copy</button><pre tabindex="0"><code>` + template.HTMLEscapeString(code) + "</code></pre></div>\n"
}

// answerStyle fits a document into a page.
type answerStyle struct{}

// Transform gives each block its own direction, and puts headings below the page's.
func (answerStyle) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	for block := document.FirstChild(); block != nil; block = block.NextSibling() {
		block.SetAttributeString("dir", "auto")
		if heading, ok := block.(*ast.Heading); ok {
			heading.Level = min(heading.Level+1, 6)
		} else if block.Kind() == tables.KindTable {
			block.SetAttributeString("tabindex", "0") // it may scroll
		}
	}
}

// RegisterFuncs implements renderer.NodeRenderer.
func (answerStyle) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindCodeBlock, renderCode)
	r.Register(ast.KindFencedCodeBlock, renderCode)
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindAutoLink, ast.KindImage} {
		r.Register(kind, renderLink)
	}
}

func renderCode(w util.BufWriter, source []byte, node ast.Node, entering bool) (_ ast.WalkStatus, err error) {
	if entering {
		_, err = w.WriteString(codeBlock(string(node.Lines().Value(source))))
	}
	return ast.WalkContinue, err
}

// renderLink also turns an image into a link, since loading it would send its address to a stranger.
func renderLink(w util.BufWriter, source []byte, node ast.Node, entering bool) (_ ast.WalkStatus, err error) {
	var address, label string
	switch link := node.(type) {
	case *ast.Link:
		address = string(util.URLEscape(link.Destination, true))
	case *ast.Image:
		address, label = string(util.URLEscape(link.Destination, true)), "Image: "
	case *ast.AutoLink:
		address, label = string(link.URL(source)), string(link.Label(source))
	}
	parsed, invalid := url.Parse(address)
	onWeb := invalid == nil && slices.Contains([]string{"http", "https", "mailto"}, parsed.Scheme)
	address, label = template.HTMLEscapeString(address), template.HTMLEscapeString(label)
	switch {
	case entering && onWeb:
		_, err = fmt.Fprintf(w, `<a href="%s" title="%[1]s" target="_blank" rel="noopener noreferrer">%s`, address, label)
	case entering:
		_, err = w.WriteString(label)
	case onWeb:
		_, err = w.WriteString("</a>")
	case address != label:
		_, err = fmt.Fprintf(w, " (%s)", address)
	}
	return ast.WalkContinue, err
}

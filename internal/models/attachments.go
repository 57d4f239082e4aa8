package models

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// The kinds of attachment that a Config may list.
const (
	kindImage = "image"
	kindPDF   = "pdf"
)

// Attachment is a file that goes with one of a request's messages.
type Attachment = projections.Shown

func kindOf(file Attachment) string {
	if file.MediaType == protocol.MediaTypePDF {
		return kindPDF
	}
	return kindImage
}

func (c Config) checkAttachments() error {
	for _, kind := range c.Attachments {
		if kind != kindImage && kind != kindPDF {
			return fmt.Errorf(`attachments: %q is unknown; list "image", "pdf" or both, or write [] for a model that takes only text`, kind)
		}
	}
	return nil
}

// attach reads the data of the files that the model takes. A call does so only when its turn has come, so a queue holds no files.
func (m *model) attach(ctx context.Context, r Request) (Request, error) {
	if len(r.Attachments) == 0 {
		return r, nil
	}
	r = r.without(func(file Attachment) bool { return file.Omitted }, "the request has room only for newer files")
	unfit := func(file Attachment) bool {
		return m.Attachments != nil && !slices.Contains(m.Attachments, kindOf(file))
	}
	for _, file := range r.Attachments {
		if file.Required && unfit(file) {
			return r, cannotTake(file, fmt.Sprintf("attachments in %s does not list %q", m.table, kindOf(file)))
		}
	}
	r = r.without(unfit, "this model cannot take files of that type")
	for i := range r.Attachments {
		var err error
		if r.Attachments[i].Data, err = r.ReadAttachment(ctx, r.Attachments[i].Hash); err != nil {
			return r, fmt.Errorf("the attachment %s cannot be read: %w", r.Attachments[i].Hash, err)
		}
	}
	return r, nil
}

// without returns a copy of the request that lacks some files. Their messages tell the model so, lest it guess at what they show.
func (r Request) without(drop func(Attachment) bool, why string) Request {
	r.Messages = slices.Clone(r.Messages)
	r.Attachments = slices.DeleteFunc(slices.Clone(r.Attachments), func(file Attachment) bool {
		if !drop(file) {
			return false
		}
		r.Messages[file.Message].Text += "\n[You cannot see the attachment " + file.Hash + ": " + why + ".]"
		r.PreviousTokens = 0 // the prompt may have shrunk
		return true
	})
	return r
}

func cannotTake(file Attachment, why string) *Error {
	return &Error{Class: host.ModelInvalid, Detail: fmt.Sprintf(
		"cannot take the attachment %q (%s): %s; use a model that reads images and PDFs, or send the content as text",
		cmp.Or(file.Name, file.Hash), file.MediaType, why)}
}

// rejectsFiles reports whether a failure is about a request's files. Ollama and llama.cpp answer 500 to those.
func (r Request) rejectsFiles(failure *Error) bool {
	const signs = `(?i)image|\bpdf\b|\bdocuments?\b|\b(input_)?files?\b|file_data|multi-?modal|vision|media.type|content.*(type|part|string)`
	const serverSigns = `(?i)image|multi-?modal|content.*(type|part)`
	switch {
	case len(r.Attachments) == 0:
		return false
	case failure.Class == host.ModelInvalid:
		return regexp.MustCompile(signs).MatchString(failure.Detail)
	}
	return (failure.status == 404 || failure.status == 500) && regexp.MustCompile(serverSigns).MatchString(failure.Detail)
}

// afterRejection returns the request to try next, or the error if all its files are required.
// PDFs go first, since many servers take only images. A tool's file does not end a thread that may do without it.
func (r Request) afterRejection(failure *Error) (Request, error) {
	for _, kind := range []string{kindPDF, kindImage} {
		if optional := func(file Attachment) bool { return !file.Required && kindOf(file) == kind }; slices.ContainsFunc(r.Attachments, optional) {
			return r.without(optional, "the model's server rejected it"), nil
		}
	}
	if others := len(r.Attachments) - 1; others > 0 {
		return r, cannotTake(r.Attachments[others], fmt.Sprintf("with it and %d more, %s", others, failure.Detail))
	}
	return r, cannotTake(r.Attachments[0], failure.Detail)
}

// filesOf returns the files of the message at an index.
func (r Request) filesOf(message int) (files []Attachment) {
	for _, file := range r.Attachments {
		if file.Message == message {
			files = append(files, file)
		}
	}
	return files
}

func dataURL(file Attachment) string {
	return "data:" + file.MediaType + ";base64," + base64.StdEncoding.EncodeToString(file.Data)
}

// pdfName returns a name by which OpenAI recognises a PDF.
func pdfName(file Attachment) string {
	name := path.Base(cmp.Or(file.Name, file.Hash))
	return strings.TrimSuffix(name, ".pdf") + ".pdf"
}

// chatFile is the value of an image_url or a file part of Chat Completions.
type chatFile struct {
	URL      string `json:"url,omitzero"`
	Filename string `json:"filename,omitzero"`
	FileData string `json:"file_data,omitzero"`
}

func chatParts(files []Attachment) (parts []block) {
	for _, file := range files {
		if kindOf(file) == kindPDF {
			parts = append(parts, block{Type: "file", File: &chatFile{Filename: pdfName(file), FileData: dataURL(file)}})
		} else {
			parts = append(parts, block{Type: "image_url", ImageURL: &chatFile{URL: dataURL(file)}})
		}
	}
	return parts
}

// inputPart is a part of a message, or of a call's output, in the Responses API.
type inputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitzero"`
	ImageURL string `json:"image_url,omitzero"`
	Detail   string `json:"detail,omitzero"`
	Filename string `json:"filename,omitzero"`
	FileData string `json:"file_data,omitzero"`
}

// responsesContent returns text alone as a string, and otherwise a list of parts.
func responsesContent(text string, files []Attachment) any {
	if len(files) == 0 {
		return text
	}
	parts := []inputPart{{Type: "input_text", Text: text}}
	for _, file := range files {
		if kindOf(file) == kindPDF {
			parts = append(parts, inputPart{Type: "input_file", Filename: pdfName(file), FileData: dataURL(file)})
		} else {
			parts = append(parts, inputPart{Type: "input_image", ImageURL: dataURL(file), Detail: "auto"})
		}
	}
	return parts
}

// source is the data of an image or a document block of Anthropic's Messages.
type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// messagesBlocks puts the files before the text, as Anthropic advises.
func messagesBlocks(text string, files []Attachment) []block {
	blocks := make([]block, 0, len(files)+1)
	for _, file := range files {
		b := block{Type: "image", Source: &source{Type: "base64", MediaType: file.MediaType, Data: file.Data}}
		if kindOf(file) == kindPDF {
			b.Type = "document"
		}
		blocks = append(blocks, b)
	}
	return append(blocks, textBlock(text))
}

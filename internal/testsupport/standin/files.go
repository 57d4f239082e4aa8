package standin

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// File is an image or a PDF in a message.
type File struct {
	MediaType string
	Data      []byte
}

// fileFields are the members by which the three APIs put a file in a block.
type fileFields struct {
	Source *struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	} `json:"source"`
	// ImageURL is an object in Chat Completions, and a string in Responses.
	ImageURL jsontext.Value `json:"image_url"`
	Detail   string         `json:"detail"`
	File     namedFile      `json:"file"`
	namedFile
}

type namedFile struct {
	Filename string `json:"filename"`
	FileData string `json:"file_data"`
}

// files returns the files in content of that API, and refuses a block of a type that the API does not have.
func (b blocks) files(api API) (files []File, _ error) {
	for _, part := range b {
		url, isPDF, err := part.fileURL(api)
		if err == nil && url != "" {
			var file File
			file, err = parseFile(url, isPDF)
			files = append(files, file)
		}
		if err != nil {
			return nil, fmt.Errorf("a block of type %q: %w", part.Type, err)
		}
	}
	return files, nil
}

// fileURL returns a block's file as a data URL, or "" for a block that is no file.
func (b block) fileURL(api API) (url string, isPDF bool, err error) {
	switch string(api) + " " + b.Type {
	case "anthropic image", "anthropic document":
		if b.Source == nil || b.Source.Type != "base64" {
			return "", false, errors.New("a source of type base64 is required")
		}
		url, isPDF = "data:"+b.Source.MediaType+";base64,"+b.Source.Data, b.Type == "document"
	case "openai image_url":
		var image struct {
			URL string `json:"url"`
		}
		err = json.Unmarshal(b.ImageURL, &image)
		url = image.URL
	case "responses input_image":
		if err = json.Unmarshal(b.ImageURL, &url); b.Detail == "" {
			err = errors.New("detail is required")
		}
	case "openai file":
		url, isPDF, err = b.File.FileData, true, b.File.check()
	case "responses input_file":
		url, isPDF, err = b.FileData, true, b.namedFile.check()
	default:
		if api != Anthropic && !slices.Contains([]string{"text", "input_text", "output_text"}, b.Type) {
			err = errors.New("the type is not known")
		}
		return "", false, err
	}
	if err == nil && url == "" {
		err = errors.New("the data is missing")
	}
	return url, isPDF, err
}

func (f namedFile) check() error {
	if !strings.HasSuffix(f.Filename, ".pdf") {
		return errors.New("a filename that ends in .pdf is required")
	}
	return nil
}

func parseFile(url string, isPDF bool) (file File, err error) {
	head, encoded, _ := strings.Cut(url, ";base64,")
	file.MediaType = strings.TrimPrefix(head, "data:")
	allowed := []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	if isPDF {
		allowed = []string{"application/pdf"}
	}
	if !strings.HasPrefix(head, "data:") || !slices.Contains(allowed, file.MediaType) {
		return file, fmt.Errorf("the data must be base64 of one of %v", allowed)
	}
	if file.Data, err = base64.StdEncoding.Strict().DecodeString(encoded); err != nil {
		return file, err
	}
	if found := http.DetectContentType(file.Data); found != file.MediaType {
		return file, fmt.Errorf("the data is %s, not %s", found, file.MediaType)
	}
	return file, nil
}

// Files returns the files of all the messages, in order.
func (r Request) Files() (files []File) {
	for _, m := range r.Messages {
		files = append(files, m.Files...)
	}
	return files
}

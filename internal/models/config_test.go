package models_test

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
)

type file struct {
	Model  models.Config            `toml:"model"`
	Models map[string]models.Config `toml:"models"`
}

func load(t *testing.T, text string) (*models.Set, error) {
	t.Helper()
	f := file{Models: map[string]models.Config{}}
	if err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&f); err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	f.Models[""] = f.Model
	return models.New(f.Models)
}

func TestBadSettings(t *testing.T) {
	for text, says := range map[string]string{
		`provider = "ollama"`:                   `[model]: provider "ollama" is unknown; use "openai"`,
		`provider = "script"`:                   "needs a file",
		`script = "missing.json"`:               "missing.json",
		`base_url = "localhost:11434"`:          "not an http or https address",
		`base_url = "http://127.0.0.1:1"`:       "needs a name",
		`base_url = "http://me:` + key + `@h/"`: "holds a user or password",
		`base_url = "http://h/?k=` + key + `"`:  "query",
		`api_key_env = "` + key + `"`:           "not the key itself",
		`api = "completions"`:                   `use "responses" or "chat"`,
		"api_key_env = 'K'\napi_key_file = 'k'": "both set",
		`thinking = "yes"`:                      "use one of off,",
		`max_concurrent = -1`:                   "max_concurrent must be",
		`usd_per_million_input = nan`:           "usd_per_million_input must be",
		`headers = { "a b" = "c" }`:             `"a b"`,
		`extra = { stream = false }`:            "extra.stream",
		`fallback = "x"`:                        `fallback: the model "x" is unknown`,
		"[models.a]\nfallback = \"a\"":          "[models.a]: fallback leads in a circle",
	} {
		_, err := load(t, "[model]\n"+text)
		contains(t, fmt.Sprint(err), says)
		if strings.Contains(fmt.Sprint(err), key) {
			t.Errorf("the key is in: %v", err)
		}
	}
}

func TestDocumentedSettingsLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/models.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`[A-Z_]+_API_KEY`).FindAllString(string(page), -1) {
		t.Setenv(name, key)
	}
	examples := regexp.MustCompile("(?s)```toml\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, example := range examples {
		set, err := load(t, example[1])
		if err == nil {
			_, err = set.Info("")
		}
		if err != nil {
			t.Errorf("%s\n%v", example[1], err)
		}
	}
}

func TestCatalogue(t *testing.T) {
	for _, c := range []struct {
		config models.Config
		tokens int
		priced bool
	}{
		{models.Config{BaseURL: "https://api.deepseek.com", Name: "deepseek-v4-pro"}, 1_000_000, true},
		{models.Config{BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai/", Name: "gemini-2.5-pro"}, 1_048_576, true},
		{models.Config{BaseURL: "http://127.0.0.1:1/v1", Name: "deepseek-v4-pro"}, 128_000, false},
		{models.Config{BaseURL: "http://127.0.0.1:1/v1", Name: "gpt-4.1-2025-04-14"}, 1_047_576, true},
		{models.Config{BaseURL: "http://127.0.0.1:1/v1", Name: "qwen3", ContextTokens: 8192, USDPerMillionInput: new(0.0)}, 8192, true},
	} {
		info, err := newSet(t, c.config).Info("")
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "info", info, models.Info{Provider: "openai", Name: c.config.Name, ContextTokens: c.tokens, Priced: c.priced})
	}
}

func TestCost(t *testing.T) {
	// A million tokens each of fresh input, cached input and output.
	for _, c := range []struct {
		api     standin.API
		config  models.Config
		written int
		want    float64
	}{
		{standin.OpenAI, models.Config{Name: "gpt-5.4"}, 0, 2*(2.5+0.25) + 1.5*15},
		{standin.OpenAI, models.Config{Name: "gpt-4.1"}, 0, 2 + 0.5 + 8},
		{standin.OpenAI, models.Config{Name: "gpt-5.6-sol"}, 1e6, 2*(5+0.4) + 1.5*20},
		{standin.Responses, models.Config{Name: "gpt-6-astra"}, 1e6, 2*(12.5+1) + 1.5*50},
		{standin.Anthropic, models.Config{Name: "claude-haiku-5-5"}, 0, 5 * (0.1 + 0.01 + 0.5)},
		{standin.Anthropic, models.Config{Name: "claude-sonnet-4-6"}, 1e6, 3.75 + 0.3 + 15},
		{standin.OpenAI, models.Config{Name: "gpt-5.4", USDPerMillionInput: new(1.0), USDPerMillionOutput: new(0.0)}, 0, 1 + 1},
		{standin.OpenAI, models.Config{Name: "m", USDPerMillionInput: new(1.0), USDPerMillionCachedInput: new(0.1), USDPerMillionOutput: new(4.0)}, 0, 5.1},
		{standin.OpenAI, models.Config{Name: "m"}, 0, 0},
	} {
		reply := standin.Reply{Text: "Hi", Usage: &standin.Usage{Input: 2e6, Cached: 1e6, CacheWritten: c.written, Output: 1e6}}
		r := start(t, c.api, standin.InOrder(reply), func(config *models.Config) {
			c.config.Provider, c.config.API, c.config.BaseURL = config.Provider, config.API, config.BaseURL
			*config = c.config
		})
		if got := r.ask().Usage.USD; math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%s costs %v, want %v", c.config.Name, got, c.want)
		}
	}
}

package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func loaded(t *testing.T, text string) Config {
	t.Helper()
	file := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(file)
	if err == nil {
		c, err = c.Resolve()
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDigestsDifferOnlyWhereTheSettingsDo(t *testing.T) {
	const base = "[agents.a]\n"
	for text, want := range map[string]string{
		"listen = '127.0.0.1:1'\n# A comment.\n" + base: "[]",
		base + "actions = []":                           "[agents.a]",
		"[agents.b]":                                    "[agents.a agents.b]",
		base + "[actions.'x*']\npermission = 'deny'":    `[actions."x*"]`,
		base + "[model]\nextra = { top_k = 3 }":         "[model]",
	} {
		if got := fmt.Sprint(Differences(loaded(t, base).Digest(), loaded(t, text).Digest())); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestOnlyCloseKeysAreSuggested(t *testing.T) {
	known := []string{"api", "api_key_env", "console", "max_threads", "mcp", "model", "name", "retention", "timeout", "tls", "url"}
	for typed, want := range map[string]string{
		"modle": "model", "max-threads": "max_threads", "api_key": "api_key_env", "mcp_servers": "mcp", "time": "timeout", "retension": "retention",
		"schedule": "", "temperature": "", "tools": "", "memory": "", "a": "", "type": "", "": "",
	} {
		if got := nearestKey(typed, known); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}

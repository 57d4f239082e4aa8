package models_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
)

const key = "sk-0123456789abcdef"

func keySent(r standin.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.Header.Get("X-Api-Key")
}

func TestKeyAloneGivesAModel(t *testing.T) {
	for _, api := range apis[:2] {
		t.Run(string(api), func(t *testing.T) {
			server := standin.Start(t, standin.InOrder(fine))
			t.Setenv(strings.ToUpper(string(api))+"_API_KEY", key+"\r\n")
			t.Setenv(strings.ToUpper(string(api))+"_BASE_URL", server.BaseURL(api)+"/")
			set, err := models.New(nil)
			if err != nil {
				t.Fatal(err)
			}
			info, err := set.Info("")
			if err != nil || info.Provider != string(api) || !info.Priced || info.ContextTokens < 200_000 {
				t.Errorf("%+v, %v", info, err)
			}
			equal(t, "text", set.Complete(t.Context(), "", models.Request{Messages: hello()}).Text, "Fine.")
			equal(t, "key", keySent(server.Requests()[0]), key)
			equal(t, "secrets", set.Secrets(), []string{key})
		})
	}
}

func TestKeyGoesOnlyToItsServer(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"} {
		t.Setenv(name, key)
	}
	eachAPI(t, func(t *testing.T, api standin.API) {
		other := start(t, api, standin.InOrder(fine))
		other.ask()
		if header := fmt.Sprint(other.last().Header); strings.Contains(header, key) {
			t.Errorf("another server got %s", header)
		}

		redirect := withHeader(standin.Reply{Status: http.StatusTemporaryRedirect}, "Location", other.URL+"/v1/messages")
		named := start(t, api, standin.InOrder(redirect), func(c *models.Config) { c.APIKeyEnv = "OPENAI_API_KEY" })
		contains(t, named.complete(models.Request{}).Detail, "redirects are not followed", other.URL)
		equal(t, "key", keySent(named.last()), key)
		equal(t, "requests to the other server", len(other.Requests()), 1)
	})
}

func TestEchoedKeyIsRedacted(t *testing.T) {
	t.Setenv("MY_KEY", key)
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(
			standin.Error(http.StatusUnauthorized, "authentication_error", "Bad key "+key+" or gateway-secret"),
			standin.Reply{Text: key, Reasoning: key, Calls: []standin.Call{{Name: "f", Arguments: `{"key":"` + key + `"}`}}},
			standin.Error(http.StatusBadGateway, "api_error", key),
		), func(c *models.Config) {
			c.APIKeyEnv, c.Headers = "MY_KEY", map[string]string{"Gateway-Token": "gateway-secret"}
		})
		var shown string
		request := models.Request{Text: func(piece string) { shown += piece }}
		all := fmt.Sprint(r.complete(request), r.complete(request))
		_, _, why := firstWait(t, r.set)
		if all += shown + why; strings.Contains(all, key) || strings.Contains(all, "gateway-secret") {
			t.Errorf("a key is in %s", all)
		}
		contains(t, all, "Bad key [redacted]", "check the key in MY_KEY")
	})
}

func TestMissingModelOrKeyIsExplained(t *testing.T) {
	server := standin.Start(t, standin.InOrder(fine))
	set, err := models.New(map[string]models.Config{
		"hosted": {Name: "claude-sonnet-5"},
		"local":  {Name: "m", BaseURL: server.URL, APIKeyEnv: "UNSET_KEY"},
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, says := range map[string]string{
		"": "set OPENAI_API_KEY or ANTHROPIC_API_KEY", "hosted": "ANTHROPIC_API_KEY is not set", "local": "UNSET_KEY is not set", "locl": "one of: hosted, local",
	} {
		_, err := set.Info(name)
		contains(t, fmt.Sprint(err), says)
		equal(t, "is ErrNoModel", errors.Is(err, models.ErrNoModel), name == "")
	}
	equal(t, "no model", set.Complete(t.Context(), "", models.Request{}).Error, host.ModelUnavailable)
	equal(t, "no key", set.Complete(t.Context(), "local", models.Request{}).Error, host.ModelAuth)
}

func TestAddressesAsPeoplePasteThem(t *testing.T) {
	for api, paths := range map[standin.API][]string{
		standin.OpenAI: {"/v1/", "/v1//", "/v1/chat/completions"}, standin.Anthropic: {"/", "/v1", "/v1/messages/"},
	} {
		for _, path := range paths {
			start(t, api, standin.InOrder(fine), func(c *models.Config) { c.BaseURL = strings.TrimSuffix(c.BaseURL, "/v1") + path }).ask()
		}
	}
	r := start(t, standin.OpenAI, standin.InOrder(fine), func(c *models.Config) { c.BaseURL = strings.TrimSuffix(c.BaseURL, "/v1") })
	contains(t, r.complete(models.Request{}).Detail, "404", "ends in /v1")
}

package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skein/skein/internal/secret"
	"github.com/skein/skein/internal/webhook"
)

type (
	// WebhookConfig is one [[webhook]].
	WebhookConfig = webhook.Config
	// NotifyConfig is one [[notify]].
	NotifyConfig = webhook.Receiver
)

const maxReceivers = 32

func (c *Config) resolveWebhooks() (err error) {
	if len(c.Notify) > maxReceivers {
		return c.source.errorf(keyPath("notify").item(maxReceivers), "there are %d [[notify]] tables, and the limit is %d", len(c.Notify), maxReceivers)
	}
	c.Webhooks, c.Notify, c.Services = slices.Clone(c.Webhooks), slices.Clone(c.Notify), slices.Clone(c.Services)
	for i := range c.Webhooks {
		key, hook := keyPath("webhook").item(i), &c.Webhooks[i]
		if err = cmp.Or(err, c.resolveSecret(key, "secret", hook.SecretEnv, &hook.SecretFile)); hook.Agent != "" {
			err = cmp.Or(err, c.checkAgentName(key.child("agent"), hook.Agent))
		}
	}
	for i := range c.Notify {
		key, receiver := keyPath("notify").item(i), &c.Notify[i]
		err = cmp.Or(err, c.resolveSecret(key, "secret", receiver.SecretEnv, &receiver.SecretFile))
		for _, agent := range receiver.Agents {
			err = cmp.Or(err, c.checkAgentName(key.child("agents"), agent))
		}
	}
	for i := range c.Services {
		service := &c.Services[i]
		err = cmp.Or(err, c.resolveSecret(keyPath("service").item(i), "bearer_token", service.BearerTokenEnv, &service.BearerTokenFile))
	}
	return cmp.Or(err,
		checkList(c, "webhook", c.Webhooks, func(hook WebhookConfig) string { return hook.Name }),
		checkList(c, "notify", c.Notify, func(receiver NotifyConfig) string { return receiver.Name }),
	)
}

// Webhook returns the [[webhook]] of that name.
func (c Config) Webhook(name string) (WebhookConfig, bool) {
	if i := slices.IndexFunc(c.Webhooks, func(hook WebhookConfig) bool { return hook.Name == name }); i >= 0 {
		return c.Webhooks[i], true
	}
	return WebhookConfig{}, false
}

// webhookSecrets returns the secrets of webhooks, receivers and HTTP services.
func (c Config) webhookSecrets() (sources []secret.Source) {
	for _, hook := range c.Webhooks {
		sources = append(sources, hook.Secret())
	}
	for _, receiver := range c.Notify {
		sources = append(sources, receiver.Secret())
	}
	for _, service := range c.Services {
		if token := service.BearerToken(); token.String() != "" {
			sources = append(sources, token)
		}
	}
	return sources
}

// WebhookWarnings names those of their secrets that cannot be read now.
func (c Config) WebhookWarnings() (warnings []string) {
	for _, source := range c.webhookSecrets() {
		if _, err := source.Current(); err != nil {
			warnings = append(warnings, fmt.Sprintf("a [[webhook]], [[notify]] or [[service]] lacks its secret: %v", err))
		}
	}
	return warnings
}

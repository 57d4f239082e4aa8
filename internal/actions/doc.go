// Package actions owns a node's tools: the built-in ones, MCP servers, NATS
// services and Go functions. It says which of them a grant has and on what
// terms, and it runs one call: hooks, a time-out, then sanitising. Call quotas,
// approvals, batches and recovery are the kernel's; this package never reads or
// writes the log, and never repeats a call that may have had an effect.
package actions

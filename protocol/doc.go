// Package protocol holds what skein and outside programs say to each other:
// subjects, JSON messages, errors and limits. It checks a message's form, and
// knows nothing of threads' state, NATS or the disk.
package protocol

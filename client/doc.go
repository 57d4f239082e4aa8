// Package client submits goals to skein nodes over NATS, and reads, follows and
// steers their threads.
//
// A request that is safe to repeat is sent again when the connection breaks or
// no node can answer, so a caller sees neither a node's restart nor a thread's
// move to another node. A refusal is an [*Error], whose code works with
// errors.Is. A failed thread is not returned as an error: check its Status.
//
// The package speaks only the public subjects. It starts no node, derives no
// state and reads no file but a context file.
package client

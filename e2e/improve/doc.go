// Package improve tests the built binary's missions, code steps, memory and
// child threads, and its demo. Only the model is a stand-in.
package improve

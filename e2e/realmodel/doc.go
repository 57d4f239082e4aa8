// Package realmodel runs the built binary against a real model on a real server:
//
//	examples/local-model/run go test -tags realmodel ./e2e/realmodel
//
// LOCAL_MODEL_URL names the server, whose context window is 8,192 tokens. The
// tests check what the runtime owes, and ask as little of the model as they can.
package realmodel

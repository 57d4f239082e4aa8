// Package faults holds tests that put a real node under faults and past its
// limits: kills, torn writes, a full disk, hangs and overload. Only the model is a stand-in.
package faults

// Package operate tests what an on-call engineer does, with the real binary: find, retry,
// approve, delete, back up, restore and diagnose. Only the model is a stand-in.
package operate

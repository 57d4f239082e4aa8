// Package cluster tests and measures clusters of real `skein node` processes.
// The model is a stand-in. The tool is an MCP server in the test's process, which
// records each call where no fault of a node can reach it. The package has no code of the product.
package cluster

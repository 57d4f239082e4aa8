// Package e2e tests the built skein binary as real processes: what only the whole can show.
// The model is a stand-in, as strict as the hosted services. The tools are an MCP server in the
// test's process, which records each call where no crash of a node can reach it. The package has
// no code of the product.
package e2e

// Package manual has no code. Its tests check that the README and docs/ have
// only Go snippets that compile, and only links that lead somewhere.
package manual

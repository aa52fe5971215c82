// Package manual has no code. Its tests check the README and docs/: that each Go
// snippet compiles, each command prints what is shown, and each link leads somewhere.
package manual

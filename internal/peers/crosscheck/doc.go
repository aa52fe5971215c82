// Package crosscheck tests that Python reads what tensorio saves, and the other way
// round. One Python process, peer.py, serves all the tests. Each side describes a
// tree in the same words, a line for each value, and the lines are compared.
//
// TENSORIO_PYTHON must name the interpreter. TENSORIO_CONFORMANCE may name a folder
// of files that other programs wrote, with the expect.py that reads them.
package crosscheck

// Package layers has no code. Its tests hold the direction of the module's
// imports, and the size of internal/.
package layers

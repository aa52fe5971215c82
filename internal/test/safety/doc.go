// Package safety has no code. Its tests hold every format to the promises of
// docs/safety.md: by fuzzing, with random trees, with damaged files, by killing
// saves, and from many goroutines.
package safety

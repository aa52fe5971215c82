package options

import "io"

// OnZip is the value of the option codec.OnZip.
type OnZip func(name string, zip *io.SectionReader)

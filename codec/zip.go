package codec

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/options"
)

// OnZip calls fn for each zip archive that is opened: the file itself, a shard,
// a member of a folder or of another archive. It is for checking the members
// that no tensor covers. Calls may be concurrent, and may come as late as a
// tensor's first read. The bytes can be read until the file is closed.
func OnZip(fn func(name string, zip *io.SectionReader)) Option {
	return options.Set(func(on *options.OnZip) { *on = fn })
}

package codec

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/nested"
)

// OnGlobal calls fn for each Python class or function that a file
// names, which Python would import and might call. One is understood if this
// library makes data of it, such as a tensor, and not an inert object. A global
// may be reported more than once. An error from fn ends the load.
func OnGlobal(fn func(g nested.Global, understood bool) error) Option {
	return func(o *settings) {
		earlier := o.OnGlobal
		o.OnGlobal = func(module, name string, understood bool) error {
			if earlier != nil {
				if err := earlier(module, name, understood); err != nil {
					return err
				}
			}
			return fn(nested.Global{Module: module, Name: name}, understood)
		}
	}
}

// KnownGlobalsOnly refuses, with errors.ErrUnsupported, a file that names a
// Python global that is not understood; see [OnGlobal]. No global is ever run
// here, so this is for files that will go on to Python. In a folder or an
// archive it covers every file that Python might load; see registry.OtherFiles.
// A save that writes a pickle cannot check it, and fails.
func KnownGlobalsOnly() Option {
	refuse := OnGlobal(func(g nested.Global, understood bool) error {
		if understood {
			return nil
		}
		return fault.Unsupported("the file names the Python global %s, which codec.KnownGlobalsOnly refuses", fault.Quote(g.String()))
	})
	return func(o *settings) {
		refuse(o)
		o.KnownGlobalsOnly = true
		o.Require(options.KnownGlobalsOnly, true)
	}
}

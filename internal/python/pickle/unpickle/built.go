package unpickle

import "github.com/tensorio/tensorio/nested"

// Built returns v or, if v refers to an instance that a Class.Build has since
// replaced, the replacement. A class needs it to look inside its arguments.
func (l *Loader) Built(v any) any {
	if o, ok := v.(*nested.Object); ok {
		if built, ok := l.replaced[o]; ok {
			return built
		}
	}
	return v
}

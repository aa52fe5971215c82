package nested

import (
	"fmt"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/tensor"
)

// Describe says briefly what a tree value is, for an error: "the int 7", "a dict of length 3".
func Describe(v any) string {
	if v == nil || walk.IsNilPointer(v) {
		return "None"
	}
	switch v := v.(type) {
	case bool:
		return "the bool " + Repr(v)
	case int64, *big.Int:
		return fmt.Sprintf("the int %.40s", Repr(v))
	case float64:
		return "the float " + Repr(v)
	case complex128:
		return "the complex number " + Repr(v)
	case string:
		return "the string " + fault.Quote(v)
	case []byte:
		return fmt.Sprintf("%d bytes", len(v))
	case *tensor.Tensor:
		return "a tensor of " + v.String()
	case *Dict:
		return fmt.Sprintf("a dict of length %d", v.Len())
	case *List:
		return fmt.Sprintf("a list of length %d", len(v.Items))
	case Tuple:
		return fmt.Sprintf("a tuple of length %d", len(v))
	case *Set:
		return fmt.Sprintf("a set of length %d", v.Len())
	case *walk.Unread:
		return "a value that is not read yet"
	case *Object:
		return "an object of class " + fault.Quote(v.Class.String())
	}
	return fmt.Sprintf("a %T", v)
}

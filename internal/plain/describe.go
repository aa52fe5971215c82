package plain

import (
	"fmt"
	"math/big"

	"github.com/tensorio/tensorio/internal/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Describe says briefly what a tree value is, for an error: "the int 7", "a dict of length 3".
func Describe(v any) string {
	if v == nil || isNilPointer(v) {
		return "None"
	}
	switch v := v.(type) {
	case bool:
		return "the bool " + nested.Repr(v)
	case int64, *big.Int:
		return fmt.Sprintf("the int %.40s", nested.Repr(v))
	case float64:
		return "the float " + nested.Repr(v)
	case complex128:
		return "the complex number " + nested.Repr(v)
	case string:
		return "the string " + fault.Quote(v)
	case []byte:
		return fmt.Sprintf("%d bytes", len(v))
	case *tensor.Tensor:
		return "a tensor of " + v.String()
	case *nested.Dict:
		return fmt.Sprintf("a dict of length %d", v.Len())
	case *nested.List:
		return fmt.Sprintf("a list of length %d", len(v.Items))
	case nested.Tuple:
		return fmt.Sprintf("a tuple of length %d", len(v))
	case *nested.Set:
		return fmt.Sprintf("a set of length %d", v.Len())
	case *nested.Object:
		return "an object of class " + fault.Quote(v.Class.String())
	}
	return fmt.Sprintf("a %T", v)
}

package tensor

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

// The constants are spelled out for the sake of go doc, so they could drift from the library's own.
func TestEachConstantIsADType(t *testing.T) {
	found := 0
	ast.Inspect(check.Must(parser.ParseFile(token.NewFileSet(), "dtype.go", nil, 0)), func(n ast.Node) bool {
		if spec, ok := n.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
			if name, ok := spec.Values[0].(*ast.BasicLit); ok {
				_, err := ParseDType(check.Must(strconv.Unquote(name.Value)))
				check.OK(t, err)
				found++
			}
		}
		return true
	})
	check.AtLeast(t, found, 41)
	var kinds []Kind
	for _, d := range []DType{"?", Bool, Int8, Uint8, BF16, Complex64, QInt8, Bits8, "U1", "S1", "datetime64", "timedelta64", "record0{}"} {
		kinds = append(kinds, d.Kind())
	}
	check.Equal(t, kinds, []Kind{
		KindInvalid, KindBool, KindInt, KindUint, KindFloat, KindComplex, KindQuantized,
		KindOpaque, KindText, KindBytes, KindDateTime, KindTimeDelta, KindRecord,
	})
}

package structgen

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

func TestLongListsAreCountedAndNotKept(t *testing.T) {
	const length, odd = 10_000, 7_000
	for _, c := range []struct {
		odd  any
		want string // the element's type, or "" if there is no slice
	}{{"text", "string"}, {1.5, "any"}, {tensor.Scalar(1.5), ""}} {
		l, kept := new(Layout), int64(0)
		for i := range length {
			item := any("text")
			if i == odd {
				item = c.odd
			}
			kept += l.Add(strconv.Itoa(i), item)
		}
		check.Equal(t, kept < 200<<10, true)
		got := l.rootType()
		if c.want == "" {
			check.Equal(t, got.name, "any")
			continue
		}
		check.Equal(t, []any{got.kind, got.element.name, got.least}, []any{sequence, c.want, length})
	}
}

func TestACountedItemCanBeAmbiguous(t *testing.T) {
	l := new(Layout)
	for i := range 400 {
		l.Add(strconv.Itoa(i), "text")
	}
	check.Equal(t, l.isAmbiguous(), false)
	l.Add("300", "text")
	check.Equal(t, l.isAmbiguous(), true)
}

// Work that doubled with each level would never end.
func TestDeeplyNestedLists(t *testing.T) {
	const depth = 200
	l := new(Layout)
	l.Add(strings.Repeat("0.", depth-1)+"0", "text")
	source := string(check.Must(Program{Type: "Model"}.Source(l)))
	check.Equal(t, strings.Contains(source, "type Model "+strings.Repeat("[]", depth)+"string"), true)
}

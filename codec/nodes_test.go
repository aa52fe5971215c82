package codec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestCutChild(t *testing.T) {
	long := strings.Repeat("a.", 4<<10)
	children := map[string]int{"fc": 1, "fc.weight": 2, long: 3}
	for key, want := range map[string]string{
		"fc.weight.units": "2 units true",
		"fc.bias.units":   "1 bias.units true",
		"fc.":             "0 fc. false",
		"title":           "0 title false",
		long + ".x":       "0 " + long + ".x false", // looking so far would take quadratic time
	} {
		child, attribute, found := codec.CutChild(key, children)
		check.Equal(t, fmt.Sprintf("%d %s %t", child, attribute, found), want)
	}
}

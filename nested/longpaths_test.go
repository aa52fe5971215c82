package nested_test

import (
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
)

func TestWalkRefusesGigabytesOfPaths(t *testing.T) {
	var oneLeaf, leafAtEachLevel any
	for range 900 {
		key := strings.Repeat("k", 5000)
		oneLeaf = map[string]any{key: oneLeaf}
		leafAtEachLevel = map[string]any{key: leafAtEachLevel, "x": nil}
	}
	visits := 0
	count := func(string, any) error {
		visits++
		return nil
	}
	check.OK(t, nested.Walk(oneLeaf, count))
	check.Fails(t, nested.Walk(leafAtEachLevel, count), codec.ErrLimit, "long keys")
	check.Equal(t, visits, 1)
}

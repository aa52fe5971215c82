package gguf_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
)

func threeTensors(n float32) map[string][]float32 {
	return map[string][]float32{"a": {n}, "b": {n}, "c": {n}}
}

func TestASaveRemovesOnlyThePartsOfItsOwnModel(t *testing.T) {
	t.Chdir(t.TempDir())
	const first, second = "m-00001-of-00002.gguf", "m-00002-of-00002.gguf"
	check.OK(t, gguf.Save("m.gguf", threeTensors(1), gguf.ShardSize(4)))
	check.OK(t, gguf.Save("m-q8.gguf", threeTensors(1)))
	check.OK(t, gguf.Save("m.gguf", threeTensors(2), gguf.ShardSize(8)))
	check.Equal(t, namesIn("."), []string{first, second, "m-q8.gguf"})

	check.Fails(t, gguf.Save(second, threeTensors(3)), fs.ErrExist, "later part")
	check.OK(t, gguf.Save(first, threeTensors(3)))
	check.Equal(t, namesIn("."), []string{first, "m-q8.gguf"})

	// That file is whole, whatever its name says.
	check.Fails(t, gguf.Save("m.gguf", threeTensors(4)), fs.ErrExist, first)
	check.Fails(t, gguf.Save("m-q8-00001-of-00003.gguf", threeTensors(4), gguf.ShardSize(4)), fs.ErrExist, `"m-q8.gguf"`)
	check.Equal(t, namesIn("."), []string{first, "m-q8.gguf"})
}

func TestASplitSaveThatFailsAmongItsRenamesLeavesTheOldModel(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, gguf.Save("m.gguf", threeTensors(1), gguf.ShardSize(4)))
	before := namesIn(".")
	loseTheLastPart := func(done, total int64) {
		for _, name := range namesIn(".") {
			if done == total && name[0] == '.' && check.Must(os.Stat(name)).Size() == 0 { // only the second part is flushed
				_ = os.Remove(name)
			}
		}
	}
	check.Fails(t, gguf.Save("m.gguf", threeTensors(2), gguf.ShardSize(4), codec.Progress(loseTheLastPart)), fs.ErrNotExist)
	check.Equal(t, namesIn("."), before)
	tree := check.Must(gguf.Load(before[0]))
	for name := range threeTensors(1) {
		check.Equal(t, floats(tensorAt(tree, name)), []float32{1})
	}
}

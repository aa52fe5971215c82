package matfile_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
)

// storedText returns the bytes of a string object's text.
func storedText(text string) string {
	return string(check.Must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))))
}

func TestAnyVariablesCanBeSavedWithoutTheOthers(t *testing.T) {
	eachObjectFile(t, func(t *testing.T, file string, _ map[string]string) {
		if strings.HasSuffix(file, "v73") {
			return
		}
		for _, opts := range [][]codec.Option{nil, {codec.Stored()}} {
			for name := range load(file).Keys() {
				for _, alone := range []bool{true, false} {
					tree, want := load(file, opts...), load(file)
					for _, other := range slices.Collect(tree.Keys()) {
						if (other == name) != alone {
							tree.Delete(other)
							want.Delete(other)
						}
					}
					check.Equal(t, spell(t, check.Must(matfile.LoadBytes(written(t, tree, codec.Compress())))), spell(t, want))
					classes := classesIn(t, load(file))
					maps.DeleteFunc(classes, func(path, _ string) bool { _, ok := nested.Lookup(want, path); return !ok })
					check.Equal(t, classesIn(t, tree), classes)
				}
			}
		}
	})
}

func TestWhatIsLeftOutDoesNotStayInTheFile(t *testing.T) {
	selected := func(tree any, opts ...record.Option) any { return check.Must(record.Select(tree, opts...)) }
	for _, opts := range [][]codec.Option{nil, {codec.Stored()}} {
		for how, without := range map[string]func(*nested.Dict) any{
			"deleted":  func(d *nested.Dict) any { d.Delete("greeting"); return d },
			"replaced": func(d *nested.Dict) any { d.Set("greeting", "***"); return d },
			"part":     func(d *nested.Dict) any { return at[any](d, "s") },
			"dropped":  func(d *nested.Dict) any { return selected(d, record.Drop("^greeting")) },
			"wrapped": func(d *nested.Dict) any {
				return selected(nested.NewDict(nested.Entry{Key: "run", Value: d}), record.Drop("greeting"))
			},
			"renamed": func(d *nested.Dict) any {
				return selected(selected(d, record.Remap("^greeting$", "old")), record.Drop("^old"))
			},
			"loaded": func(*nested.Dict) any {
				var byName map[string]any
				check.OK(t, record.Load(fixtures+"classdef_values_v7.mat", &byName, record.Drop("^greeting"), record.With(opts...)))
				return byName
			},
		} {
			t.Run(how, func(t *testing.T) {
				tree := load("classdef_values_v7", opts...)
				check.Contains(t, written(t, tree), storedText("Hello"))
				file := written(t, without(tree))
				check.Lacks(t, file, storedText("Hello"))
				check.Contains(t, file, storedText("in a cell"))
			})
		}
	}
	file := written(t, selected(load("classdef_tables_v7"), record.Drop("^people.Name")))
	check.Lacks(t, file, storedText("Ann"))
	check.Contains(t, file, storedText("Bo"))
	check.Lacks(t, written(t, selected(load("classdef_classes_v7"), record.Drop("^(ring|again)"))), "first")
	check.Lacks(t, written(t, selected(load("classdef_values_v7"), record.Keep("^plain$"))), "MCOS")
}

func TestObjectsThatNothingRefersToAreLeftOut(t *testing.T) {
	reference := func(id uint32) []byte {
		return check.Must(binary.Append(nil, binary.LittleEndian, []uint32{0xdd000000, 2, 1, 1, id}))
	}
	tree := check.Must(matfile.LoadBytes(bytes.Replace(contents("classdef_values_v7"), reference(1), reference(2), 1)))
	check.Lacks(t, written(t, tree), storedText("Hello"))
}

func TestTheLastRegionsOfNewerTables(t *testing.T) {
	// The fixture's tables end with the count 1, the offset of one more region, and its 8 bytes.
	lastRegion := func(file []byte) (start int) {
		tables := file[bytes.Index(file, []byte("any\x00"))-40:]
		end := binary.LittleEndian.Uint32(tables[36:])
		check.Equal(t, binary.LittleEndian.Uint64(tables[end:]), uint64(end+8)<<32|1)
		return len(file) - len(tables) + int(end) + 8
	}
	file := contents("classdef_newer_v7")
	tree := load("classdef_newer_v7")
	tree.Delete("v")
	pruned := written(t, tree)
	lastRegion(pruned)
	check.Equal(t, spell(t, check.Must(matfile.LoadBytes(pruned))), map[string]string{"w": "'b'"})

	file[lastRegion(file)] = 1
	tree = check.Must(matfile.LoadBytes(file)).(*nested.Dict)
	check.Equal(t, written(t, tree)[128:], written(t, check.Must(matfile.LoadBytes(file, codec.Stored())))[128:])
	tree.Delete("v")
	check.Fails(t, matfile.Write(io.Discard, tree), codec.ErrType, "keep all of MATLAB's objects as they are, or none")
}

// With Stored, a save is the first to parse the subsystem data.
func TestDamagedObjectsCanBeLeftOutOrAreRefused(t *testing.T) {
	names := []string{"classdef_newer_v7", "classdef_classes_v7"}
	if testing.Short() {
		names = names[:1]
	}
	for _, name := range names {
		whole, refused := contents(name), 0
		for at := int(binary.LittleEndian.Uint64(whole[116:])); at < len(whole); at++ {
			for _, flip := range []byte{1, 0x88} {
				file := slices.Clone(whole)
				file[at] ^= flip
				tree, err := matfile.LoadBytes(file, codec.Stored())
				if err != nil {
					continue
				}
				tree.(*nested.Dict).Delete("w")
				tree.(*nested.Dict).Delete("odd")
				if err := matfile.Write(io.Discard, tree); err != nil {
					check.Fails(t, err, codec.ErrType, "cannot be taken apart")
					refused++
				}
			}
		}
		check.AtLeast(t, refused, 100)
	}
}

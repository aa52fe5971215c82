package safety_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

// zarrArrays returns the files of each array of the fixtures, as a store of its own.
func zarrArrays() (stores []fstest.MapFS) {
	for _, f := range fixturesIn("zarr") {
		files := fstest.MapFS{}
		for _, member := range check.Must(zip.NewReader(bytes.NewReader(f.data), int64(len(f.data)))).File {
			files[member.Name] = &fstest.MapFile{Data: check.Must(io.ReadAll(check.Must(member.Open())))}
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if filepath.Base(name) != "zarr.json" && filepath.Base(name) != ".zarray" {
				continue
			}
			store := fstest.MapFS{}
			for other, file := range files {
				if rest, ok := strings.CutPrefix(other, strings.TrimSuffix(name, filepath.Base(name))); ok {
					store[rest] = file
				}
			}
			stores = append(stores, store)
		}
	}
	return stores
}

// exerciseZarr reads a store lazily and at once, and returns its tensors if both work.
func exerciseZarr(t *testing.T, store fstest.MapFS) (lines []string, ok bool) {
	opts := []codec.Option{codec.FS(store), tight}
	f, err := registry.Open(".", opts...)
	if checkKind(t, err); err != nil {
		return nil, false
	}
	defer f.Close()
	lines, err = listing(f.Walk, true)
	checkKind(t, err)
	tree, loadErr := registry.Load(".", opts...)
	if checkKind(t, loadErr); err != nil || loadErr != nil {
		return nil, false
	}
	check.Equal(t, mustList(tree), lines)
	return lines, true
}

// FuzzZarr changes a document and a chunk, which a zip's checksums would hide from the parser.
func FuzzZarr(f *testing.F) {
	stores := zarrArrays()
	names := func(store fstest.MapFS) (document, chunk string) {
		for _, name := range slices.Sorted(maps.Keys(store)) {
			if name == "zarr.json" || name == ".zarray" {
				document = name
			} else if chunk == "" && !strings.HasPrefix(name, ".") {
				chunk = name
			}
		}
		return document, cmp.Or(chunk, document+".none")
	}
	for i, store := range stores {
		document, chunk := names(store)
		f.Add(uint8(i), bytes.Join(bytes.Fields(store[document].Data), nil), cmp.Or(store[chunk], new(fstest.MapFile)).Data)
	}
	f.Fuzz(func(t *testing.T, which uint8, text, data []byte) {
		store := maps.Clone(stores[int(which)%len(stores)])
		document, chunk := names(store)
		store[document], store[chunk] = &fstest.MapFile{Data: text}, &fstest.MapFile{Data: data}
		exerciseZarr(t, store)
	})
}

func TestDamageToEachFileOfAZarrArray(t *testing.T) {
	for _, store := range zarrArrays() {
		if store["layer/zarr.json"] != nil { // the root, whose arrays all have their turn
			continue
		}
		want, ok := exerciseZarr(t, store)
		check.Equal(t, ok, true)
		checksummed := store["zarr.json"] != nil && bytes.Contains(store["zarr.json"].Data, []byte("blosc"))
		for name, file := range store {
			isChunk := !strings.Contains(name, ".z") && !strings.HasSuffix(name, ".json")
			try := func(data []byte, mustNotice bool) {
				damaged := maps.Clone(store)
				damaged[name] = &fstest.MapFile{Data: data}
				if got, ok := exerciseZarr(t, damaged); ok && mustNotice && !slices.Equal(got, want) {
					t.Fatalf("with %s as %x, it loads as %q instead of %q", name, data, got, want)
				}
			}
			for i := 0; i < len(file.Data); i += stride() {
				flipped := bytes.Clone(file.Data)
				flipped[i] ^= 1 << (i % 8)
				try(flipped, isChunk && checksummed)
				try(file.Data[:i], true)
			}
		}
	}
}

func TestEachLimitHoldsInZarr(t *testing.T) {
	for field, limits := range map[string]codec.Limits{
		"HeaderBytes":   {HeaderBytes: 20},
		"Depth":         {Depth: 1},
		"Values":        {Values: 4},
		"Members":       {Members: 2},
		"Rank":          {Rank: 1},
		"Memory":        {Memory: 1000},
		"ExpandedBytes": {ExpandedBytes: 1, ExpansionRatio: 1},
	} {
		root := zarrArrays()
		_, err := registry.Load(".", codec.FS(root[len(root)-1]), codec.Format("zarr"), codec.WithLimits(limits))
		check.Fails(t, err, codec.ErrLimit, "codec.Limits."+field)
	}
}

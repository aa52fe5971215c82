package crosscheck

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/textfile"
)

var seeds = flag.Int("seeds", 24, "random trees for each format and direction")

// A format is a way of saving in Go, and the tool that goes with it in formats.py.
type format struct {
	file, tool string
	profile    profile
	options    []codec.Option
	exact      bool // the tool writes the same bytes
}

func with(options ...codec.Option) []codec.Option { return options }

var formats = []format{
	{"x.pt", "torch", torchTrees, nil, false},
	{"x.pth", "torch mmap", torchTrees, nil, false},
	{"x.pth.tar", "torch legacy", legacyTrees, nil, false},
	{"bare.pt", "torch", torchTrees.withRoot("tensor"), nil, false},
	{"x.bin.index.json", "torch shards", torchTensors, with(registry.ShardSize(200)), false},
	{"2.pkl", "pickle 2", pickleTrees, with(pickle.Protocol(2)), false},
	{"3.pkl", "pickle 3", pickleTrees, with(pickle.Protocol(3)), false},
	{"4.pickle", "pickle 4", pickleTrees, with(pickle.Protocol(4)), false},
	{"5.pkl", "pickle 5", pickleTrees, with(pickle.Protocol(5)), false},
	{"x.pkl.gz", "pickle 4", pickleTrees, with(pickle.Protocol(4)), false},
	{"x.npy", "npy", numpyArrays.withRoot("tensor"), nil, true},
	{"x.npy.gz", "npy", numpyArrays.withRoot("tensor"), nil, false},
	{"dict.npy", "npy", pickleTrees.withValues(jsonValues + " tuple tensor tied"), nil, false},
	{"x.npz", "npz", numpyArrays, nil, false},
	{"small.npz", "npz compressed", numpyArrays, with(codec.Compress()), false},
	{"x.safetensors", "safetensors", torchTensors, nil, true},
	{"pt.safetensors", "safetensors metadata", torchTensors, with(safetensors.WithMetadata(map[string]string{"format": "pt"})), true},
	{"x.safetensors.index.json", "safetensors shards", torchTensors, with(registry.ShardSize(200)), false},
	{"x.mat", "mat", matlabTrees, nil, false},
	{"small.mat", "mat compressed", matlabTrees, with(codec.Compress()), false},
	{"x.json", "json", jsonTrees, nil, false},
	{"x.json.gz", "json", jsonTrees.withRoot("list"), with(textfile.Indent(3)), false},
	{"x.jsonl", "jsonl", jsonTrees.withRoot("list"), nil, false},
	{"x.jsonl.gz", "jsonl", jsonTrees.withRoot("list"), nil, false},
	{"x.yaml", "yaml", yamlTrees, nil, false},
	{"x.yml.gz", "yaml", yamlTrees.withRoot("list"), with(textfile.Indent(4)), false},
	{"x.txt", "text", plainText, nil, true},
}

func (f format) save(t *testing.T, tree any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), f.file)
	check.OK(t, registry.Save(path, tree, append(with(codec.NoSync()), f.options...)...))
	return path
}

func forEachSeed(t *testing.T, name string, test func(t *testing.T, seed int)) {
	for seed := range *seeds {
		if !t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { test(t, seed) }) {
			return
		}
	}
}

func TestPythonReadsGo(t *testing.T) {
	for _, f := range formats {
		forEachSeed(t, f.file, func(t *testing.T, seed int) {
			tree := randomTree(f.profile, seed)
			path := f.save(t, tree)
			sameLines(t, "Python", call(t, "read", f.tool, path, f.profile), describe(tree, f.profile))
			if f.exact {
				theirs := filepath.Join(t.TempDir(), f.file)
				call(t, "rewrite", f.tool, path, theirs)
				if got, want := check.Must(os.ReadFile(path)), check.Must(os.ReadFile(theirs)); !bytes.Equal(got, want) {
					t.Errorf("the file is not Python's, byte for byte:\n%.300q\nwant\n%.300q", got, want)
				}
			}
		})
	}
}

func TestGoReadsPython(t *testing.T) {
	for _, f := range formats {
		forEachSeed(t, f.file, func(t *testing.T, seed int) {
			path := filepath.Join(t.TempDir(), f.file)
			want := call(t, "write", f.tool, path, f.profile, seed)

			loaded, err := registry.Load(path)
			check.OK(t, err)
			sameLines(t, "Load", describe(loaded, f.profile), want)

			opened, err := registry.Open(path, [][]codec.Option{nil, {codec.Mmap()}}[seed%2]...)
			check.OK(t, err)
			defer opened.Close()
			sameLines(t, "Open", describe(opened.Root(), f.profile), want)
			sameLines(t, "Python, from Go's copy,", call(t, "read", f.tool, f.save(t, opened.Root()), f.profile), want)
		})
	}
}

package registry

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/textfile"
)

// shardFiles names the files of a sharded checkpoint.
type shardFiles struct {
	folder    string // with its separator, or empty
	index     string
	single    string // the one file that the checkpoint replaces, or empty
	stem      string
	extension string
}

// shardFilesOf takes the extensions of the shards' format, which may have several dots.
func shardFilesOf(path string, extensions []string) shardFiles {
	folder, name := filepath.Split(path)
	s := shardFiles{folder: folder, index: name + indexExtension, single: name}
	single, variant, isIndex := cutIndex(name)
	if isIndex {
		s.index = name
		s.single = ""
		name = single
	}
	bare, _ := compress.CutExtension(name)
	s.stem = strings.TrimSuffix(bare, filepath.Ext(bare))
	for _, extension := range extensions {
		if stem := trimSuffixFold(bare, extension); len(stem) < len(s.stem) {
			s.stem = stem
		}
	}
	s.extension = name[len(s.stem):]
	s.stem += variant
	return s
}

var indexPattern = regexp.MustCompile(`(?i)\.index(\.[\w-]+)?\.json$`)

// cutIndex splits the name of an index, such as model.safetensors.index.fp16.json,
// into that of a single file and any variant, with its dot.
func cutIndex(name string) (single, variant string, ok bool) {
	if !strings.EqualFold(filepath.Ext(name), ".json") { // spares most names the pattern
		return name, "", false
	}
	match := indexPattern.FindStringSubmatch(name)
	if match == nil {
		return name, "", false
	}
	return name[:len(name)-len(match[0])], match[1], true
}

// trimSuffixFold is strings.TrimSuffix in any letter case.
func trimSuffixFold(s, suffix string) string {
	if cut := len(s) - len(suffix); cut >= 0 && strings.EqualFold(s[cut:], suffix) {
		return s[:cut]
	}
	return s
}

// names returns the names of n shards: the usual ones for generation 1, and numbered ones after it.
func (s shardFiles) names(n, generation int) []string {
	mark := ""
	if generation > 1 {
		mark = fmt.Sprint(".", generation)
	}
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05d-of-%05d%s%s", s.stem, i+1, n, mark, s.extension)
	}
	return names
}

// freeNames returns the first names of n shards that no file has and the old index does not list.
func (s shardFiles) freeNames(n int, old []string) []string {
	inUse := func(name string) bool {
		_, err := os.Lstat(s.folder + name)
		_, listed := slices.BinarySearch(old, name)
		return err == nil || listed
	}
	for generation := 1; ; generation++ {
		if names := s.names(n, generation); !slices.ContainsFunc(names, inUse) {
			return names
		}
	}
}

// listedBy returns, sorted, the shards that the named index lists. A damaged one lists none.
func (s shardFiles) listedBy(index string) []string {
	tree, _ := codec.Load(textfile.JSON{}, s.folder+index)
	var names []string
	for _, value := range weightMap(tree).All() {
		if name, ok := value.(string); ok && source.CheckSibling(name) == nil {
			names = append(names, filepath.Clean(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// oldMode returns the mode of the weights that a save replaces, or 0 if there are none.
func (s shardFiles) oldMode() fs.FileMode {
	for _, name := range append(s.listedBy(s.index), s.single) {
		if info, err := os.Stat(s.folder + name); err == nil && info.Mode().IsRegular() {
			return info.Mode().Perm()
		}
	}
	return 0
}

var shardNumbers = regexp.MustCompile(`^-\d+-of-\d+(\.\d+)?$`)

// isOwn reports whether name is one that this checkpoint's shards could have. An index may list anything.
func (s shardFiles) isOwn(name string) bool {
	rest, starts := strings.CutPrefix(name, s.stem)
	numbers, ends := strings.CutSuffix(rest, s.extension)
	return starts && ends && shardNumbers.MatchString(numbers)
}

// removeReplaced removes the old shards and the single file, except those that
// another index in the folder lists, as a copy of the old one would.
func (s shardFiles) removeReplaced(old []string) error {
	doomed := map[string]bool{s.single: s.single != ""}
	for _, name := range old {
		doomed[name] = doomed[name] || s.isOwn(name)
	}
	entries, _ := os.ReadDir(s.folder + ".") // if it cannot be listed, no other index is known
	for _, e := range entries {
		if name := strings.ToLower(e.Name()); e.Name() != s.index && strings.Contains(name, ".index.") && strings.Contains(name, ".json") {
			for _, listed := range s.listedBy(e.Name()) {
				delete(doomed, listed)
			}
		}
	}
	var singleErr error
	for name, remove := range doomed {
		if info, err := os.Lstat(s.folder + name); !remove || err != nil || info.IsDir() {
			continue
		}
		// An old shard that stays does no harm, but transformers would load the single file.
		if err := os.Remove(s.folder + name); err != nil && name == s.single {
			singleErr = fmt.Errorf("the shards are saved, but the single file that hides them stays: %w", err)
		}
	}
	return singleErr
}

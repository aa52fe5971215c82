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
	stem      string // with any variant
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

// cutVariant splits the stem into the model's name and what may be a variant, with its dot.
func (s shardFiles) cutVariant() (model, variant string) {
	variant = filepath.Ext(s.stem)
	return strings.TrimSuffix(s.stem, variant), variant
}

// twins returns the index that this checkpoint has under a variant's other name, if any. One that lists other files is another's.
func (s shardFiles) twins() []string {
	model, variant := s.cutVariant()
	return slices.DeleteFunc(indexNames(model, variant, s.extension), func(index string) bool {
		if strings.EqualFold(index, s.index) {
			return true
		}
		listed := s.listedBy(index)
		return len(listed) == 0 || slices.ContainsFunc(listed, func(name string) bool { return !s.isOwn(name) })
	})
}

// indexNames returns what the index of stem+variant+extension may be called: as
// transformers has it, and as a save to that path does. A variant has its dot.
func indexNames(stem, variant, extension string) []string {
	return slices.Compact([]string{stem + extension + ".index" + variant + ".json", stem + variant + extension + indexExtension})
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

// listedBy returns, sorted, the shards that the named indexes list. A missing or damaged one lists none.
func (s shardFiles) listedBy(indexes ...string) []string {
	var names []string
	for _, index := range indexes {
		tree, _ := codec.Load(textfile.JSON{}, s.folder+index)
		names = append(names, shardNames(tree)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// shardNames returns the shard of each tensor of an index.
func shardNames(index any) (names []string) {
	for _, value := range weightMap(index).All() {
		if name, ok := value.(string); ok && source.CheckSibling(name) == nil {
			names = append(names, filepath.Clean(name))
		}
	}
	return names
}

// oldMode returns the mode of the weights that a save replaces, or 0 if there are none.
func (s shardFiles) oldMode() fs.FileMode {
	for _, name := range append(s.listedBy(append(s.twins(), s.index)...), s.single) {
		if info, err := os.Stat(s.folder + name); err == nil && info.Mode().IsRegular() {
			return info.Mode().Perm()
		}
	}
	return 0
}

var shardNumbers = regexp.MustCompile(`^-\d+-of-\d+(\.\d+)?$`)

// isOwn reports whether name is one that this checkpoint's shards could have. An index may list anything.
func (s shardFiles) isOwn(name string) bool {
	model, variant := s.cutVariant()
	return isShard(name, s.stem, s.extension) || isShard(name, model, variant+s.extension)
}

func isShard(name, start, end string) bool {
	rest, starts := strings.CutPrefix(name, start)
	numbers, ends := strings.CutSuffix(rest, end)
	return starts && ends && shardNumbers.MatchString(numbers)
}

// removeReplaced removes the old shards and the single file,
// except those that another index in the folder lists, as a copy of the old one would.
func (s shardFiles) removeReplaced(old []string) error {
	var stays error
	doomed := map[string]bool{s.single: true}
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
	for name, remove := range doomed {
		if !remove {
			continue
		}
		// An old shard that stays does no harm, but transformers would load the single file.
		if err := s.remove(name); err != nil && name == s.single {
			stays = err
		}
	}
	if stays != nil {
		return fmt.Errorf("the shards are saved, but an older file that may be loaded in their place stays: %w", stays)
	}
	return nil
}

// remove removes the named file, if there is one.
func (s shardFiles) remove(name string) error {
	if info, err := os.Lstat(s.folder + name); name != "" && err == nil && !info.IsDir() {
		return os.Remove(s.folder + name)
	}
	return nil
}

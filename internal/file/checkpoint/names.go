// Package checkpoint knows which files in a folder make up one checkpoint, and
// how a save replaces them, so that afterwards the place opens as what was saved.
package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/lazy"
)

// Names has the names that the checkpoint at a path uses, as one file and as shards.
type Names struct {
	Folder string // with its separator, or empty
	Index  string

	single    string
	byIndex   bool   // the path names the index, and not the single file
	stem      string // with any variant
	extension string
}

// NamesOf takes the extensions of the format, which may have several dots.
func NamesOf(path string, extensions []string) Names {
	folder, name := filepath.Split(path)
	n := Names{Folder: folder, Index: name + ".index.json"}
	single, variant, isIndex := CutIndex(name)
	if isIndex {
		n.Index = name
		n.byIndex = true
	}
	bare, _ := compress.CutExtension(single)
	n.stem = strings.TrimSuffix(bare, filepath.Ext(bare))
	for _, extension := range extensions {
		if stem := trimSuffixFold(bare, extension); len(stem) < len(n.stem) {
			n.stem = stem
		}
	}
	n.extension = single[len(n.stem):]
	n.stem += variant
	n.single = n.stem + n.extension
	return n
}

// trimSuffixFold is strings.TrimSuffix in any letter case.
func trimSuffixFold(s, suffix string) string {
	if cut := len(s) - len(suffix); cut >= 0 && strings.EqualFold(s[cut:], suffix) {
		return s[:cut]
	}
	return s
}

// cutVariant splits the stem into the model's name and what may be a variant, with its dot.
func (n Names) cutVariant() (model, variant string) {
	variant = filepath.Ext(n.stem)
	return strings.TrimSuffix(n.stem, variant), variant
}

// indexNames returns what the index of stem+variant+extension may be called: as
// transformers has it, as older diffusers did, and as a save to that path does. A variant has its dot.
func indexNames(stem, variant, extension string) []string {
	names := []string{stem + extension + ".index" + variant + ".json"}
	if stem == DiffusersStem {
		names = append(names, stem+extension+variant+".index.json")
	}
	return slices.Compact(append(names, stem+variant+extension+".index.json"))
}

var (
	indexPattern      = lazy.Regexp(`(?i)\.index(\.[\w-]+)?\.json$`)
	olderIndexPattern = lazy.Regexp(`(?i)` + DiffusersStem + `\.(?:safetensors|bin)(\.[\w-]+)\.index\.json$`)
)

// CutIndex splits the name of an index, such as model.safetensors.index.fp16.json,
// into that of a single file and any variant, with its dot.
func CutIndex(name string) (single, variant string, ok bool) {
	if !strings.EqualFold(filepath.Ext(name), ".json") { // spares most names the pattern
		return name, "", false
	}
	match := indexPattern().FindStringSubmatch(name)
	if match == nil {
		return name, "", false
	}
	single = name[:len(name)-len(match[0])]
	_, compressor := compress.CutExtension(single)
	if older := olderIndexPattern().FindStringSubmatch(name); older != nil && compressor == nil {
		return strings.TrimSuffix(single, older[1]), older[1], true
	}
	return single, match[1], true
}

// FreeShards returns names for count shards that no file has and no old index
// lists. Where the usual ones are taken, they get a number before the extension.
func (n Names) FreeShards(count int) []string {
	old := n.listedBy(append(n.Twins(), n.Index)...)
	inUse := func(name string) bool { return old[name] || n.has(name) }
	names := make([]string, count)
	for mark, generation := "", 2; ; generation++ {
		for i := range names {
			names[i] = fmt.Sprintf("%s-%05d-of-%05d%s%s", n.stem, i+1, count, mark, n.extension)
		}
		if !slices.ContainsFunc(names, inUse) {
			return names
		}
		mark = fmt.Sprint(".", generation)
	}
}

var shardPattern = lazy.Regexp(`^(.*)-\d+-of-\d+(?:\.\d+)?(\..*)?$`)

// isShard reports whether a shard of this checkpoint could have the name. An index may list anything.
func (n Names) isShard(name string) bool {
	match := shardPattern().FindStringSubmatch(name)
	return match != nil && (match[1]+match[2] == n.single || match[1] == n.single && match[2] == n.extension)
}

func (n Names) has(name string) bool {
	_, err := os.Lstat(n.Folder + name)
	return err == nil
}

// hasFile is has for a regular file, or a link to one.
func (n Names) hasFile(name string) bool {
	info, err := os.Stat(n.Folder + name)
	return err == nil && info.Mode().IsRegular()
}

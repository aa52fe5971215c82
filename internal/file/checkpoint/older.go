package checkpoint

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/origin"
)

// OlderThanFile returns the names of the files that a save of one file replaces
// besides that one: an index of the same name, and its shards.
func (n Names) OlderThanFile(from *origin.Origin) ([]string, error) {
	if n.byIndex { // the caller writes an index by hand
		return nil, nil
	}
	if err := n.checkNamed(n.single); err != nil {
		return nil, err
	}
	if rivals := n.rivals(n.single); len(rivals) > 0 {
		return nil, errRivals(rivals)
	}
	indexes := n.indexes()
	if listed := n.listedBy(indexes...); len(indexes) == 0 || listed[n.single] && len(listed) > 1 { // the file is one of several shards
		return nil, nil
	}
	return n.older(indexes, false, from)
}

// OlderThanShards returns the names of the files that a sharded save replaces:
// the indexes, their shards and, if the path names it, the single file.
func (n Names) OlderThanShards(from *origin.Origin) ([]string, error) {
	if err := n.checkNamed(n.Index); err != nil {
		return nil, err
	}
	rivals, indexes := n.rivals(n.Index), n.indexes()
	hasSingle := n.hasFile(n.single)
	if hasSingle && (n.byIndex && !n.listedBy(indexes...)[n.single] || n.listedBy(n.otherIndexes(indexes)...)[n.single]) {
		hasSingle = false // it is another checkpoint, or part of one
		if !n.prefersIndex() {
			rivals = append(rivals, n.single)
		}
	}
	if len(rivals) > 0 {
		return nil, errRivals(rivals)
	}
	old, err := n.older(indexes, true, from)
	if hasSingle {
		old = slices.Insert(old, 0, n.single)
	}
	return old, err
}

// older returns the indexes, and the shards that only they list.
func (n Names) older(indexes []string, sharded bool, from *origin.Origin) ([]string, error) {
	if len(indexes) == 0 {
		return nil, nil
	}
	listed, kept := n.listedBy(indexes...), n.listedBy(n.otherIndexes(indexes)...)
	var shards, strays []string
	for _, name := range n.list() {
		switch {
		case kept[name] || name == n.single:
		case listed[name] && n.isShard(name):
			shards = append(shards, name)
		case listed[name] || n.isShard(name) && !sharded: // an index hides the shards that a killed save left
			strays = append(strays, name)
		}
	}
	if rank, _ := n.model(); rank < 0 && len(strays) > 0 { // stray files cannot hide a model that has a usual name
		return nil, fault.New(fs.ErrExist, "%s may belong to another checkpoint, and would stop the folder from opening; "+
			"move what is not needed, or save to another folder", QuoteSome(strays))
	}
	isRead := func(name string) bool { return IsSource(from, n.Folder+name) }
	if unread := slices.DeleteFunc(slices.Clone(shards), isRead); len(unread) > 0 && len(unread) < len(shards) && !slices.ContainsFunc(indexes, isRead) {
		return nil, errLoss(indexes[0], "the shards that were not read, "+QuoteSome(unread))
	}
	indexes = slices.DeleteFunc(indexes, func(index string) bool { return len(n.listedBy(index)) == 0 }) // any JSON may have such a name
	return append(indexes, shards...), nil
}

func errRivals(names []string) error {
	return fault.New(fs.ErrExist, "a load of the folder would take the older %s instead; remove that, or save to another folder", QuoteSome(names))
}

// QuoteSome lists names for an error.
func QuoteSome(names []string) string {
	const most = 12
	if len(names) == 0 {
		return "nothing"
	}
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fault.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// indexes returns the checkpoint's existing indexes.
func (n Names) indexes() []string {
	if n.hasFile(n.Index) {
		return append(n.Twins(), n.Index)
	}
	return n.Twins()
}

// Twins returns the index that a variant has under its other name, if any. One
// that lists files of another name belongs to another checkpoint.
func (n Names) Twins() []string {
	model, variant := n.cutVariant()
	return slices.DeleteFunc(indexNames(model, variant, n.extension), func(index string) bool {
		if strings.EqualFold(index, n.Index) {
			return true
		}
		listed := slices.Collect(maps.Keys(n.listedBy(index)))
		return len(listed) == 0 || slices.ContainsFunc(listed, func(name string) bool { return !n.isShard(name) })
	})
}

// otherIndexes returns the folder's other files that are named like an index, such as a backup of one.
func (n Names) otherIndexes(own []string) []string {
	return slices.DeleteFunc(n.list(), func(name string) bool {
		lower := strings.ToLower(name)
		return slices.Contains(own, name) || !strings.Contains(lower, ".index.") || !strings.Contains(lower, ".json")
	})
}

// list returns the names of the folder's files.
func (n Names) list() (names []string) {
	entries, _ := os.ReadDir(n.Folder + ".") // without a listing no file is known, and so none is removed
	for _, e := range entries {
		if !e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return names
}

// listedBy returns the files that the named indexes list. A missing or damaged index lists none.
func (n Names) listedBy(indexes ...string) map[string]bool {
	listed := map[string]bool{}
	for _, index := range indexes {
		if !n.hasFile(index) {
			continue
		}
		for _, value := range weightMap(n.Folder + index) {
			if name, ok := value.(string); ok {
				listed[filepath.Clean(name)] = true
			}
		}
	}
	return listed
}

func weightMap(path string) map[string]any {
	var index struct {
		WeightMap map[string]any `json:"weight_map"`
	}
	readJSON(path, &index)
	return index.WeightMap
}

// readJSON leaves v empty if the file is missing or damaged.
func readJSON(path string, v any) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a pipe may never end
		return
	}
	f, err := os.Open(path)
	if err != nil {
		return
	}
	defer f.Close()
	const maxSize = 256 << 20
	text := transform.NewReader(io.LimitReader(f, maxSize), unicode.BOMOverride(transform.Nop))
	_ = json.NewDecoder(text).Decode(v)
}

package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

type shardSize int64

const defaultShardSize = 5e9 // as in Hugging Face's libraries

// ShardSize has [Save] split a checkpoint, which must hold only tensors, into
// files with at most this many bytes of them, unless one tensor is larger.
//
// For the path model.safetensors, or model.safetensors.index.json, it writes
// model-00001-of-00002.safetensors and so on, and then the index, which is the
// file to load. Saving to an index without this option makes shards of 5 GB.
//
// The old checkpoint stays whole until the index is replaced, so new shards
// take other names if theirs are in use. The old shards are removed last.
func ShardSize(bytes int64) codec.Option {
	return codec.NewOption(func(size *shardSize) { *size = shardSize(bytes) })
}

// part is the tensors of one shard.
type part struct {
	tensors *nested.Dict
	bytes   int64
}

func (p savePlan) saveShards(path string, v any) error {
	sc := scope.New(p.opts)
	tree, _, err := prepare.Tree(v, sc, prepare.RulesFor(p.encoder, path, codec.TraitsOf(p.encoder).TypedScalars, sc))
	if err != nil {
		return err
	}
	parts, total, err := split(tree, p.shardSize, &sc.Limits)
	if err != nil {
		return err
	}
	set := shardSetOf(path, p.encoder.Extensions())
	index, err := sink.Create(set.index, sc)
	if err != nil {
		return err
	}
	defer index.Abort()
	old, known := set.live()
	names := set.freeNames(len(parts), old, known)

	// Whichever shards the index does not list by the end are removed.
	var unlisted []string
	defer func() { set.remove(unlisted) }()
	weights, meter := new(nested.Dict), sc.NewMeter(total)
	for i, part := range parts {
		if err := codec.Save(p.encoder, set.folder+names[i], part.tensors, p.shardOptions(tree, meter)...); err != nil {
			return err
		}
		unlisted = append(unlisted, names[i])
		for key := range part.tensors.Keys() {
			weights.Set(key, names[i])
		}
	}
	contents := map[string]any{"metadata": map[string]any{"total_size": total}, weightMapKey: weights}
	if err := codec.Write(textfile.JSON{}, index, contents, textfile.Indent(2)); err != nil {
		return err
	}
	if _, err := index.Write([]byte("\n")); err != nil {
		return err
	}
	if err := index.Commit(); err != nil {
		return err
	}
	unlisted = old
	return nil
}

// shardOptions carries the metadata over, and counts all shards as one job.
func (p savePlan) shardOptions(tree any, meter *scope.Meter) []codec.Option {
	reported := int64(0)
	return slices.Concat([]codec.Option{
		codec.WithMetadata(codec.TraitsOf(p.encoder).ShardMetadata),
		codec.WithMetadata(codec.FormatMetadata(tree, p.encoder.Name())),
	}, p.opts, []codec.Option{codec.Progress(func(done, _ int64) {
		meter.Add(int(done - reported))
		reported = done
	})})
}

// split fills shards in the order of the tree.
func split(tree any, size int64, limits *limit.Limits) (parts []part, total int64, err error) {
	leaves, err := prepare.Flatten(tree, limits)
	if err != nil {
		return nil, 0, err
	}
	for _, leaf := range leaves {
		t, ok := leaf.Value.(*tensor.Tensor)
		if !ok {
			err := fault.Type("a sharded checkpoint holds only tensors, not %s; drop it with codec.TensorsOnly", nested.Describe(leaf.Value))
			return nil, 0, fault.AtKey(err, leaf.Path)
		}
		bytes := bridge.Array(t).Size()
		if len(parts) == 0 || parts[len(parts)-1].bytes+bytes > size {
			parts = append(parts, part{tensors: new(nested.Dict)})
		}
		last := &parts[len(parts)-1]
		last.tensors.Set(leaf.Path, t)
		last.bytes += bytes
		total += bytes
	}
	return parts, total, nil
}

// shardSet names the files of a sharded checkpoint.
type shardSet struct{ index, folder, stem, extension string }

// shardSetOf takes the extensions of the shards' format, which may have several dots.
func shardSetOf(path string, extensions []string) shardSet {
	s := shardSet{index: path + indexExtension}
	if bare := trimSuffixFold(path, indexExtension); bare != path {
		s.index, path = path, bare
	}
	var name string
	s.folder, name = filepath.Split(path)
	bare := trimSuffixFold(name, gzipExtension)
	s.stem = strings.TrimSuffix(bare, filepath.Ext(bare))
	for _, extension := range extensions {
		if stem := trimSuffixFold(bare, extension); len(stem) < len(s.stem) {
			s.stem = stem
		}
	}
	s.extension = name[len(s.stem):]
	return s
}

// trimSuffixFold is strings.TrimSuffix in any letter case.
func trimSuffixFold(s, suffix string) string {
	if cut := len(s) - len(suffix); cut >= 0 && strings.EqualFold(s[cut:], suffix) {
		return s[:cut]
	}
	return s
}

// live returns the shards that the present index lists, and whether that is known.
func (s shardSet) live() (names []string, known bool) {
	index, err := codec.Load(textfile.JSON{}, s.index)
	for _, value := range weightMap(index).All() {
		if name, ok := value.(string); ok {
			names = append(names, filepath.Clean(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err == nil || errors.Is(err, fs.ErrNotExist)
}

// freeNames returns the usual names of n shards or, if one is in use, the first numbered variant that is free.
func (s shardSet) freeNames(n int, live []string, known bool) []string {
	used := map[string]bool{}
	for _, name := range live {
		used[strings.ToLower(name)] = true
	}
	inUse := func(name string) bool {
		info, err := os.Lstat(s.folder + name)
		// A save would go through a link, into a file that may be another checkpoint's.
		return used[strings.ToLower(name)] || err == nil && (!known || !info.Mode().IsRegular())
	}
	names := make([]string, n)
	for variant, mark := 2, ""; ; variant, mark = variant+1, fmt.Sprint(".", variant) {
		for i := range names {
			names[i] = fmt.Sprintf("%s-%05d-of-%05d%s%s", s.stem, i+1, n, mark, s.extension)
		}
		if !slices.ContainsFunc(names, inUse) {
			return names
		}
	}
}

var shardNumbers = regexp.MustCompile(`^-\d+-of-\d+(\.\d+)?$`)

// remove leaves any file that is not named as this checkpoint's shards are: an
// index may list anything.
func (s shardSet) remove(names []string) {
	for _, name := range names {
		rest, starts := strings.CutPrefix(name, s.stem)
		numbers, ends := strings.CutSuffix(rest, s.extension)
		if starts && ends && shardNumbers.MatchString(numbers) {
			_ = os.Remove(s.folder + name) // the checkpoint is whole either way
		}
	}
}

package registry

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/sink"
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
// take other names if theirs are in use. The old shards are removed last, and so
// is a single file at the path; if the path names the index, such a file stays, and is an
// error if a load of the folder would prefer it. Of several saves at once, the last to finish wins.
//
// A format that splits its own files, as GGUF does, is given the size
// instead. Its parts have fixed names; see [codec.Sink.Sibling] for what that means.
func ShardSize(bytes int64) codec.Option {
	rule := options.Rule{Name: "registry.ShardSize", Where: "the saves of packages registry and record", For: options.Save, Exempt: options.Load}
	return options.SetRequired(rule, func(size *shardSize) { *size = shardSize(bytes) })
}

var errShardsToStream = fault.Unsupported("a sharded checkpoint is several files, so it cannot go to a stream")

// part is the tensors of one shard.
type part struct {
	tensors *nested.Dict
	bytes   int64
}

// saveShards writes the shards under temporary names, and then commits them with their index.
func (p savePlan) saveShards(path string, v any) error {
	if atomicfile.IsStream(path) {
		return errShardsToStream
	}
	sc := scope.New(p.opts)
	rules := prepare.RulesFor(p.encoder, path, codec.TraitsOf(p.encoder).TypedScalars, sc)
	sc.Use(options.SortKeys) // tensors are found by name
	rules.Flat = true
	rules.NoCast = codec.TraitsOf(p.encoder).ChoosesCasts
	tree, _, err := prepare.Tree(v, sc, rules)
	if err != nil {
		return err
	}
	parts, total, err := split(tree, p.shardSize, sc)
	if err != nil {
		return err
	}
	files := checkpoint.NamesOf(path, p.encoder.Extensions())
	replacement := &checkpoint.Replacement{Path: files.Folder + files.Index, Finders: []checkpoint.Finder{files.OlderThanShards}, Scope: sc}
	mode, err := replacement.Check()
	if err != nil {
		return err
	}
	// A link at the index is replaced, not followed, since the index must be beside its shards.
	index, err := sink.CreateAt(files.Folder+files.Index, mode, sc)
	if err != nil {
		return err
	}
	defer index.Abort()

	shared, meter := shardMetadata(p.encoder, tree), sc.NewMeter(total)
	shards := make([]*sink.Sink, len(parts))
	for i, name := range files.FreeShards(len(parts)) {
		shards[i], err = sink.CreateAt(files.Folder+name, mode, sc)
		if err != nil {
			return err
		}
		defer shards[i].Abort()
		shards[i].SetMeter(meter)
		if shared != nil {
			codec.SetMetadata(parts[i].tensors, p.encoder.Name(), shared)
		}
		if err := p.writeShard(shards[i], parts[i].tensors); err != nil {
			return fault.InFile(err, shards[i].Name())
		}
	}
	contents := func(names []string) *nested.Dict {
		weights := new(nested.Dict)
		for i, part := range parts {
			for key := range part.tensors.Keys() {
				weights.Set(key, names[i])
			}
		}
		return newIndex(tree, weights, total)
	}
	return replacement.Commit(true, func() ([]string, error) { return installShards(files, shards, index, mode, contents) })
}

func (p savePlan) writeShard(shard *sink.Sink, tensors *nested.Dict) error {
	err := shard.Encode(func(out *sink.Sink) error { return p.encoder.Encode((*codec.Sink)(out), tensors) })
	if err != nil {
		return err
	}
	return shard.Finish()
}

// installShards renames the finished shards to unused names, and then replaces the index. It returns the names of all new files.
func installShards(files checkpoint.Names, shards []*sink.Sink, index *sink.Sink, mode atomicfile.Mode,
	contents func(names []string) *nested.Dict,
) ([]string, error) {
	sc := index.Scope()
	twins, names := files.Twins(), files.FreeShards(len(shards))
	err := writeIndex(index, contents(names))
	named := 0
	for named < len(shards) && err == nil {
		last := named == len(shards)-1 // one sync of the folder covers all the names
		err = shards[named].CommitAs(names[named], last && !sc.NoSync)
		named++
	}
	if err == nil {
		err = index.Commit()
	}
	if err != nil {
		for _, name := range names[:named] {
			_ = os.Remove(files.Folder + name) // no index lists it
		}
		return nil, err
	}
	for _, twin := range twins { // a load may take either name, and transformers knows only one
		if err := replaceTwin(files.Folder+twin, contents(names), mode, sc); err != nil {
			return nil, fmt.Errorf("the shards are saved, but their other index is not: %w", err)
		}
	}
	return slices.Concat(names, twins, []string{files.Index}), nil
}

func writeIndex(index *sink.Sink, contents *nested.Dict) error {
	if err := codec.Write(textfile.JSON{}, index, contents, textfile.Indent(2)); err != nil {
		return err
	}
	_, err := index.WriteString("\n")
	return err
}

func replaceTwin(path string, contents *nested.Dict, mode atomicfile.Mode, sc *scope.Scope) error {
	sc = sc.Fresh()
	sc.SetContext(context.Background()) // the first index is in place, so it is too late to cancel
	index, err := sink.CreateAt(path, mode, sc)
	if err != nil {
		return err
	}
	defer index.Abort()
	if err := writeIndex(index, contents); err != nil {
		return err
	}
	return index.Commit()
}

// split fills shards in the order of the tree.
func split(tree any, size int64, sc *scope.Scope) (parts []part, total int64, err error) {
	leaves, err := prepare.Flatten(tree, sc)
	if err != nil {
		return nil, 0, err
	}
	for _, leaf := range leaves {
		t, ok := leaf.Value.(*tensor.Tensor)
		if !ok {
			err := fault.Type("a sharded checkpoint holds only tensors, not %s; drop it with %w", nested.Describe(leaf.Value), fault.Cure("codec.TensorsOnly"))
			return nil, 0, fault.AtKey(err, leaf.Path)
		}
		bytes := (*array.Array)(t).Resolve().Size()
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

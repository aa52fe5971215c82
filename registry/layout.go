package registry

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry/internal/modelconfig"
	"github.com/tensorio/tensorio/textfile"
)

// layout is what a tree becomes in a model folder.
type layout struct {
	models   []*model     // the one at the top comes last
	manifest string       // empty unless it is a pipeline
	parts    *nested.Dict // has a key for each folder of the pipeline
}

// model is the weights and the config of a folder, or of one part of a pipeline.
type model struct {
	folder string // "." at the top
	stem   string
	tree   any
	config *nested.Dict // may be nil
	shards []part
	bytes  int64

	hasCodes bool // the weights are written quantized
	decoded  bool // they were quantized, and are not written so
}

var errNoWeights = fault.Type("a model folder needs weights, and there is no tensor")

// quantizationFiles describe quantized weights, beside config.json or in place of it.
var quantizationFiles = []string{"quantize_config.json", "quant_config.json", "quantization_config.json", "hf_quant_config.json", "recipe.yaml"}

func (m *model) configName() string {
	if m.stem == checkpoint.AdapterStem {
		return path.Join(m.folder, checkpoint.AdapterConfig)
	}
	return path.Join(m.folder, checkpoint.ModelConfig)
}

// contradicts reports whether one of the quantizationFiles is wrong for m. own says that it came with m's weights.
func (m *model) contradicts(name string, own bool) bool {
	if path.Ext(name) != ".json" { // a recipe may be about anything
		return own && m.decoded
	}
	return !own || !m.hasCodes
}

// layoutOf prepares v, and reads no more than it takes to compare tied weights.
func (p savePlan) layoutOf(v any, sc *scope.Scope) (l layout, err error) {
	rules := prepare.RulesFor(p.encoder, "", codec.TraitsOf(p.encoder).TypedScalars, sc)
	rules.Flat = true
	sc.Use(options.SortKeys) // tensors are found by name
	_, isTree := v.(*nested.Dict)
	if _, isLate := v.(dispatch.Late); isLate {
		if v, _, err = rules.Adapt(v); err != nil {
			return l, err
		}
	}
	if err := codec.MetadataErr(v); err != nil {
		return l, fmt.Errorf("the model's config cannot be read, so it cannot be saved: %w", err)
	}
	added, err := takeAddedConfig(sc)
	if err != nil {
		return l, err
	}
	top := &model{folder: ".", tree: v, config: codec.FormatMetadata(v, configFormat)}
	if !isTree { // a tree has its own config, or has lost it with a change that made it untrue
		top.config = cmp.Or(top.config, options.Get[copySettings](&sc.Options).config)
	}
	l.models = []*model{top}
	if pipeline := codec.FormatMetadata(v, pipelineFormat); pipeline != nil {
		if l, err = splitPipeline(top, pipeline, sc); err != nil {
			return l, err
		}
	}
	if added.Len() > 0 && !slices.Contains(l.models, top) {
		return l, fault.Unsupported("the pipeline has no config of its own for %w to change", fault.Cure("codec.WithMetadata"))
	}
	if added.Len() > 0 {
		top.config = metadata.Copy(top.config)
		for key, value := range added.All() {
			top.config.Set(key, value)
		}
	}
	for _, m := range l.models {
		if err := p.prepareModel(m, rules, sc); err != nil {
			return l, fault.AtKey(err, strings.TrimPrefix(m.folder, "."))
		}
	}
	return l, nil
}

// takeAddedConfig returns the entries of codec.WithMetadata, and hides them from the format of the weights.
func takeAddedConfig(sc *scope.Scope) (*nested.Dict, error) {
	values := options.Get[options.AddedMetadata](&sc.Options)
	options.Set(func(added *options.AddedMetadata) { *added = nil })(&sc.Options)
	encode := options.Get[options.ConfigEncoder](&sc.Options)
	entries := new(nested.Dict)
	for _, v := range values {
		var err error
		if encode != nil {
			v, err = encode(v)
		}
		if err == nil {
			v, _, err = prepare.Tree(v, sc.Detached(), prepare.Rules{Text: true})
		}
		added, isDict := v.(*nested.Dict)
		if err == nil && !isDict && v != nil {
			err = fault.Type("a config is a map or a dict, not %s", nested.Describe(v))
		}
		if err != nil {
			return nil, fault.AtKey(err, "metadata")
		}
		for key, value := range added.All() {
			entries.Set(key, value)
		}
	}
	return entries, nil
}

// splitPipeline makes a model of each part that has weights. It leaves top with what belongs to no subfolder.
func splitPipeline(top *model, pipeline *nested.Dict, sc *scope.Scope) (layout, error) {
	if from := options.Get[copySettings](&sc.Options).from; from == nil {
		return layout{}, fault.Unsupported("a pipeline is also its other files, such as a tokenizer's; give %w, or open one part with codec.Member", fault.Cure("registry.CopyFiles"))
	}
	l := layout{manifest: textAt(pipeline, "manifest"), parts: dictAt(pipeline, "parts")}
	rest := metadata.Copy(top.tree.(*nested.Dict))
	top.tree = rest
	top.config = metadata.Copy(top.config)
	sc.Origin.NotePipeline()
	for key, hasWeights := range l.parts.All() {
		name, _ := key.(string)
		if name == "." {
			continue
		}
		if err := source.CheckSibling(name); err != nil {
			return l, err
		}
		if hasWeights == true {
			tree := dictAt(rest, name)
			if tree == nil {
				return l, fault.New(fault.ErrNotFound, "the pipeline's part %s is missing from what is saved; to save one part, open it with %w", fault.Quote(name), fault.Cure("codec.Member"))
			}
			l.models = append(l.models, &model{folder: name, tree: tree, config: dictAt(top.config, name)})
			rest.Delete(name)
		}
		top.config.Delete(name)
	}
	if hasWeights, _ := l.parts.Get("."); hasWeights == true {
		l.models = append(l.models, top)
		return l, nil
	}
	for key := range rest.Keys() {
		return l, fault.Type("%s belongs to no part of the pipeline, so nothing would load it; drop it", nested.Repr(key))
	}
	if len(l.models) == 0 {
		return l, errNoWeights
	}
	return l, nil
}

func textAt(d *nested.Dict, key string) string {
	v, _ := d.Get(key)
	text, _ := v.(string)
	return text
}

// prepareModel applies the save's options to m's tree, fills its shards, and has its config follow them.
func (p savePlan) prepareModel(m *model, rules prepare.Rules, sc *scope.Scope) (err error) {
	if m.tree, _, err = prepare.Tree(m.tree, sc, rules); err != nil {
		return err
	}
	if _, named := nested.Children(m.tree); !named {
		return fault.Type("a model needs a name for each tensor, but got %s; put it in a map or a %w", nested.Describe(m.tree), fault.Cure("nested.Dict"))
	}
	whole, _, err := split(m.tree, math.MaxInt64, sc)
	if err != nil {
		return err
	}
	if len(whole) == 0 {
		return errNoWeights
	}
	if err := codec.Write(textfile.JSON{}, io.Discard, m.config); err != nil { // it may have a cycle
		return fault.AtKey(err, "metadata")
	}
	written, err := modelconfig.Follow(m.config, m.tree, whole[0].tensors, sc)
	if err != nil {
		return err
	}
	m.config, m.hasCodes, m.decoded = written.Config, written.HasCodes, written.Decoded
	if key := stored.FindCodes(whole[0].tensors); key != "" && m.config == nil {
		return fault.Unsupported("%s looks like a quantized weight's codes, which no folder opens without their config; open their folder, or name a file to write", fault.Quote(key))
	}
	size, err := p.chooseNames(m)
	if err != nil {
		return err
	}
	if m.shards, m.bytes, err = split(m.tree, size, sc); err != nil {
		return err
	}
	shared := metadata.Copy(shardMetadata(p.encoder, m.tree))
	if !m.hasCodes { // MLX's tools tell their own quantized models by this entry
		shared.Set("format", "pt")
	}
	for _, shard := range m.shards {
		codec.SetMetadata(shard.tensors, p.encoder.Name(), shared)
	}
	return nil
}

// chooseNames gives m the stem that the library of its config looks for, and returns the size of its shards.
func (p savePlan) chooseNames(m *model) (shardSize int64, err error) {
	class := textAt(m.config, "_class_name")
	isAdapter := textAt(m.config, "peft_type") != "" && textAt(m.config, "model_type") == ""
	m.stem = checkpoint.ModelStem
	switch {
	case strings.HasSuffix(class, "Pipeline"):
		return 0, fault.Unsupported("the config is that of a whole pipeline; save the tree that it opens as, or the config of one part")
	case isAdapter && p.shardSize > 0:
		return 0, fault.Unsupported("PEFT loads an adapter only from one file; leave out %w", fault.Cure("registry.ShardSize"))
	case isAdapter:
		m.stem = checkpoint.AdapterStem
		return math.MaxInt64, nil
	case class != "" && textAt(m.config, "transformers_version") == "":
		m.stem = checkpoint.DiffusersStem
	case m.folder != "." && textAt(m.config, "model_type") == "": // sentence-transformers loads its own modules only from one file
		return math.MaxInt64, nil
	}
	return cmp.Or(p.shardSize, defaultShardSize), nil
}

package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry/internal/manifest"
	"github.com/tensorio/tensorio/textfile"
)

// pipelineFormat is the name of the metadata that tells a save where a pipeline's parts go:
//
//	{"manifest": its name, "parts": {folder: whether it has weights}}
const pipelineFormat = "pipeline"

// readManifest returns nil unless the folder is a pipeline.
func readManifest(f *folder) (*manifest.Manifest, error) {
	readJSON := func(name string) (any, error) {
		file, err := f.findRare(name)
		if file == nil || file.IsFolder() {
			return nil, err
		}
		contents, err := textfile.JSON{}.Decode((*codec.Source)(file))
		return contents, explained(file, err)
	}
	for _, name := range checkpoint.Manifests {
		if m, err := manifest.Read(name, readJSON, &f.dir.Scope().Limits); err != nil || m != nil && !isSingleModel(f, m) {
			return m, err
		}
	}
	return nil, nil
}

// isSingleModel is for diffusers' earliest pipelines, whose one model lies beside the manifest.
func isSingleModel(f *folder, m *manifest.Manifest) bool {
	hasFolder := func(part manifest.Part) bool {
		config, _ := f.findRare(part.Folder + "/" + checkpoint.ModelConfig)
		return config != nil
	}
	if m.Name != checkpoint.ModelIndex || slices.ContainsFunc(m.Parts, hasFolder) {
		return false
	}
	model, _, _ := f.findModel()
	return model != nil
}

// pipeline joins the models that a manifest lists into one tree.
type pipeline struct {
	top      *folder
	manifest *manifest.Manifest

	weights, configs, hasWeights nested.Dict // by each part's folder
	configErr                    error       // of the first config that could not be read
	hasVariant                   bool        // some part has the variant that is asked for
}

func decodePipeline(top *folder, m *manifest.Manifest) (any, error) {
	p := &pipeline{top: top, manifest: m}
	table := top.dir.Metadata()
	table.Set(pipelineFormat, nested.NewDict(
		nested.Entry{Key: "manifest", Value: m.Name},
		nested.Entry{Key: "parts", Value: &p.hasWeights},
	))
	if m.Settings != nil {
		p.configs.Set(manifest.Top, m.Settings)
	}
	for _, c := range m.Parts {
		if err := cmp.Or(p.add(c), top.dir.Scope().Canceled()); err != nil {
			return nil, err
		}
	}
	if top.variant() != "" && !p.hasVariant {
		return nil, fault.New(fault.ErrNotFound, "no part of the pipeline has weights of the variant %s", fault.Quote(top.variant()))
	}
	if p.weights.Len() == 0 && !top.metadataOnly() {
		return nil, fault.New(fault.ErrNotFound, "no part that %s lists has weights; to open one file, give %w", m.Name, fault.Cure("codec.Member"))
	}
	config, err := joinParts(&p.configs)
	if err := cmp.Or(p.configErr, err); err != nil {
		table.Set(configFormat, metadata.Failure{Err: err})
	} else {
		table.Set(configFormat, config)
	}
	return joinParts(&p.weights)
}

// add finds the weights and the config of one part.
func (p *pipeline) add(c manifest.Part) error {
	part := &folder{Registry: p.top.Registry, dir: p.top.dir}
	if c.Folder != manifest.Top {
		var err error
		if part.dir, err = p.top.dir.Subfolder(c.Folder); err != nil {
			return err
		}
		if s := surveyOf(part.dir); s != nil {
			defer s.visitUnlisted(part)
		}
	}
	p.hasWeights.Set(c.Folder, false)
	if c.Settings != "" && (p.addSettings(c, part, c.Settings) || c.Settings == checkpoint.ModelConfig) {
		return nil
	}
	if part.variant() != "" && part.holdsWeights() {
		p.hasVariant = true
	} else {
		part.plain = true // as in diffusers, a part that lacks the variant gives its plain weights
	}
	if !c.NeedsWeights && !part.holdsWeights() {
		p.addSettings(c, part, checkpoint.ModelConfig)
		return nil
	}
	return p.addModel(c, part)
}

// addSettings adds the config of a part that has no weights, and reports whether that file is there.
func (p *pipeline) addSettings(c manifest.Part, part *folder, name string) bool {
	config, err := part.object(name)
	if part.mayHideAbsence(err, name) {
		return false
	}
	p.addConfig(c, config, err)
	return config != nil || err != nil
}

func (p *pipeline) addConfig(c manifest.Part, config *nested.Dict, unreadable error) {
	p.configErr = cmp.Or(p.configErr, unreadable)
	if config != nil {
		p.configs.Set(c.Folder, config)
	}
}

// addModel decodes a part as if it were opened alone. One in a subfolder keeps its metadata on its own dict.
func (p *pipeline) addModel(c manifest.Part, part *folder) error {
	table := part.dir.Metadata()
	if c.Folder != manifest.Top {
		defer func(ofTop metadata.Table) { *table = ofTop }(*table)
		*table = metadata.Table{}
	}
	tree, err := part.decodeWeights()
	if err != nil && (part.noModel || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%s lists the part %s: %w", p.manifest.Name, fault.Quote(c.Folder), fault.InFile(err, part.dir.Name()))
	}
	if err != nil {
		return fault.InFile(err, part.dir.Name())
	}
	if _, ok := tree.(*nested.Dict); !ok {
		return fault.InFile(fault.Damaged("expected a dict of weights, found %s", nested.Describe(tree)), part.dir.Name())
	}
	if c.Folder != manifest.Top {
		table.Attach(tree)
		part.dir.Scope().Origin.NotePipeline()
	}
	p.weights.Set(c.Folder, tree)
	p.hasWeights.Set(c.Folder, true)
	p.addConfig(c, table.Get(configFormat), table.Err())
	return nil
}

// joinParts returns the entries of the top folder's dict, and then each other dict under its folder's name.
func joinParts(byFolder *nested.Dict) (*nested.Dict, error) {
	joined := metadata.Copy(dictAt(byFolder, manifest.Top))
	for key := range joined.Keys() {
		name, _ := key.(string)
		if first, _, _ := strings.Cut(name, "."); dictAt(byFolder, first) != nil {
			return nil, fault.New(fault.ErrAmbiguous, "%s is a key of the pipeline's first part, but %s is also a part; open that with %w",
				fault.Quote(name), fault.Quote(first), fault.Cure("codec.Member"))
		}
	}
	for name, part := range byFolder.All() {
		if name != manifest.Top {
			joined.Set(name, part)
		}
	}
	return joined, nil
}

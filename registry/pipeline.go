package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
)

// pipelineFormat is the name of the metadata that says where a pipeline's parts are:
//
//	{"manifest": its name, "contents": its JSON, "parts": {folder: {"config": a name, "weights": a stem}}}
//
// A part's entry lacks what the part lacks.
const pipelineFormat = "pipeline"

// pipelineFolders is what a save of the whole tree to one file loses.
const pipelineFolders = "the pipeline's division into folders"

// pipeline joins the models that a manifest lists into one tree.
type pipeline struct {
	top      *folder
	manifest *manifest

	weights, configs, places nested.Dict // by each part's folder
	configErr                error       // of the first config that could not be read
	hasVariant               bool        // some part has the variant that is asked for
}

func decodePipeline(top *folder, m *manifest) (any, error) {
	p := &pipeline{top: top, manifest: m}
	table := top.dir.Metadata()
	table.Set(pipelineFormat, nested.NewDict(
		nested.Entry{Key: "manifest", Value: m.name},
		nested.Entry{Key: "contents", Value: m.contents},
		nested.Entry{Key: "parts", Value: &p.places},
	))
	if m.settings != nil {
		p.configs.Set(topFolder, m.settings)
	}
	for _, c := range m.components {
		if err := cmp.Or(p.add(c), top.dir.Scope().Canceled()); err != nil {
			return nil, err
		}
	}
	if top.variant() != "" && !p.hasVariant {
		return nil, fault.New(fault.ErrNotFound, "no part of the pipeline has weights of the variant %s", fault.Quote(top.variant()))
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
func (p *pipeline) add(c component) error {
	part := &folder{Registry: p.top.Registry, dir: p.top.dir}
	if c.folder != topFolder {
		var err error
		if part.dir, err = p.top.dir.Subfolder(c.folder); err != nil {
			return err
		}
		if s := surveyOf(part.dir); s != nil {
			defer s.visitUnlisted(part)
		}
	}
	p.places.Set(c.folder, new(nested.Dict))
	if c.settings != "" && (p.addSettings(c, part, c.settings) || c.settings == modelConfig) {
		return nil
	}
	if part.variant() != "" && part.holdsWeights() {
		p.hasVariant = true
	} else {
		part.plain = true // as in diffusers, a part that lacks the variant gives its plain weights
	}
	if !c.needsWeights && !part.holdsWeights() {
		p.addSettings(c, part, modelConfig)
		return nil
	}
	return p.addModel(c, part)
}

// addSettings adds the config of a part that has no weights, and reports whether that file is there.
func (p *pipeline) addSettings(c component, part *folder, name string) bool {
	config, err := part.object(name)
	if part.mayHideAbsence(err, name) {
		return false
	}
	p.addConfig(c, name, config, err)
	return config != nil || err != nil
}

func (p *pipeline) addConfig(c component, name string, config *nested.Dict, unreadable error) {
	p.configErr = cmp.Or(p.configErr, unreadable)
	if config != nil {
		p.configs.Set(c.folder, config)
		dictAt(&p.places, c.folder).Set("config", name)
	}
}

// addModel decodes a part as if it were opened alone. One in a subfolder keeps its metadata on its own dict.
func (p *pipeline) addModel(c component, part *folder) error {
	table := part.dir.Metadata()
	if c.folder != topFolder {
		defer func(ofTop metadata.Table) { *table = ofTop }(*table)
		*table = metadata.Table{}
	}
	tree, err := part.decodeWeights()
	if err != nil && (part.noModel || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%s lists the part %s: %w", p.manifest.name, fault.Quote(c.folder), fault.InFile(err, part.dir.Name()))
	}
	if err != nil {
		return fault.InFile(err, part.dir.Name())
	}
	if _, ok := tree.(*nested.Dict); !ok {
		return fault.InFile(fault.Damaged("expected a dict of weights, found %s", nested.Describe(tree)), part.dir.Name())
	}
	if c.folder != topFolder {
		table.Attach(tree)
		part.dir.Scope().Origin.PassOver(pipelineFolders)
	}
	p.weights.Set(c.folder, tree)
	dictAt(&p.places, c.folder).Set("weights", c.stem)
	p.addConfig(c, modelConfig, table.Get(configFormat), table.Err())
	return nil
}

// joinParts returns the entries of the top folder's dict, and then each other dict under its folder's name.
func joinParts(byFolder *nested.Dict) (*nested.Dict, error) {
	joined := metadata.Copy(dictAt(byFolder, topFolder))
	for key := range joined.Keys() {
		name, _ := key.(string)
		if first, _, _ := strings.Cut(name, "."); dictAt(byFolder, first) != nil {
			return nil, fault.New(fault.ErrAmbiguous, "%s is a key of the pipeline's first part, but %s is also a part; open that with %w",
				fault.Quote(name), fault.Quote(first), fault.Cure("codec.Member"))
		}
	}
	for name, part := range byFolder.All() {
		if name != topFolder {
			joined.Set(name, part)
		}
	}
	return joined, nil
}

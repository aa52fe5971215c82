// Package manifest reads the file that lists a pipeline's parts, of diffusers or of sentence-transformers.
package manifest

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
)

// Top is the folder of a part whose files lie beside the manifest.
const Top = "."

// Manifest describes a pipeline.
type Manifest struct {
	Name     string
	Settings *nested.Dict // the pipeline's own, or nil
	Parts    []Part
}

// Part is one model, tokenizer, scheduler or the like.
type Part struct {
	Folder       string
	Settings     string // the config of a class that has no weights, or ""
	NeedsWeights bool
}

type parser struct {
	Manifest
	readJSON func(name string) (any, error)
	limits   *limit.Limits
	listed   map[string]bool // the parts' folders
}

// Read returns nil if the named manifest is missing, or is another program's file. readJSON gives nil for a missing file.
func Read(name string, readJSON func(name string) (any, error), limits *limit.Limits) (*Manifest, error) {
	contents, err := readJSON(name)
	if err != nil {
		return nil, err
	}
	p := &parser{Manifest: Manifest{Name: name}, readJSON: readJSON, limits: limits, listed: map[string]bool{}}
	if name == checkpoint.ModelIndex {
		err = p.addIndex(contents)
	} else {
		err = p.addModules(contents)
	}
	if err != nil || len(p.Parts) == 0 {
		return nil, err
	}
	return &p.Manifest, nil
}

// claim returns the named subfolder of parent, or "" if an earlier part has it.
func (p *parser) claim(parent, name string) (string, error) {
	name = cmp.Or(name, Top)
	if err := source.CheckSibling(name); err != nil {
		return "", p.wrap(err)
	}
	folder := path.Join(parent, name)
	if p.listed[folder] {
		return "", nil
	}
	const maxParts = 1000 // each costs a search of its folder
	if len(p.listed) == maxParts {
		return "", p.wrap(fault.Unsupported("it lists more than %d parts", maxParts))
	}
	p.listed[folder] = true
	return folder, p.limits.CheckMembers(int64(len(p.listed)))
}

func (p *parser) wrap(err error) error { return fmt.Errorf("%s: %w", p.Name, err) }

// weightless has the classes in a diffusers pipeline that are no models, and their configs.
var weightless = []struct {
	class  func() *regexp.Regexp
	config string
}{
	{lazy.Regexp(`Scheduler`), "scheduler_config.json"},
	{lazy.Regexp(`Tokenizer`), "tokenizer_config.json"},
	{lazy.Regexp(`Processor|FeatureExtractor`), "preprocessor_config.json"},
	{lazy.Regexp(`Guidance`), "guider_config.json"},
}

// addIndex reads model_index.json, in which each part is a key whose value is [library, class].
func (p *parser) addIndex(contents any) error {
	index, _ := contents.(*nested.Dict)
	p.Settings = new(nested.Dict)
	for key, value := range index.All() {
		name, _ := key.(string)
		var class string
		if pair, _ := nested.Items(value); len(pair) == 2 {
			class, _ = pair[1].(string)
		}
		if class == "" || name == "" || strings.HasPrefix(name, "_") {
			p.Settings.Set(key, value)
			continue
		}
		folder, err := p.claim(Top, name)
		if err != nil {
			return err
		}
		part := Part{Folder: folder, NeedsWeights: true}
		for _, kind := range weightless {
			if kind.class().MatchString(class) {
				part.Settings, part.NeedsWeights = kind.config, false
			}
		}
		if folder != "" {
			p.Parts = append(p.Parts, part)
		}
	}
	return nil
}

// The classes of sentence-transformers. Any other may or may not have weights.
var (
	plainModule    = lazy.Regexp(`^sentence_transformers\..*\.(Pooling|Normalize)$`)
	weightedModule = lazy.Regexp(`\.(\w*Transformer|Dense|LayerNorm|CNN|LSTM|CLIPModel|StaticEmbedding|WordEmbeddings|WeightedLayerPooling|SparseAutoEncoder)$`)
)

// addModules reads modules.json, a list of each module's path and type.
func (p *parser) addModules(contents any) error {
	modules, _ := nested.Items(contents)
	for i, module := range modules {
		name, _ := nested.Lookup(module, "path")
		class, _ := nested.Lookup(module, "type")
		if i == 0 && (!isText(name) || !isText(class)) { // another program's file of the same name
			return nil
		}
		if err := p.addModule(Top, name, class, 0); err != nil {
			return err
		}
	}
	return nil
}

func isText(v any) bool {
	_, ok := v.(string)
	return ok
}

func (p *parser) addModule(parent string, name, class any, depth int) error {
	if !isText(name) || !isText(class) {
		return p.wrap(fault.Damaged("expected the path and the type of a module"))
	}
	folder, err := p.claim(parent, name.(string))
	if folder == "" || err != nil {
		return err
	}
	if checkpoint.IsRouter(class.(string)) {
		return p.addRouter(folder, depth)
	}
	part := Part{Folder: folder, NeedsWeights: weightedModule().MatchString(class.(string))}
	if plainModule().MatchString(class.(string)) {
		part.Settings = checkpoint.ModelConfig
	}
	p.Parts = append(p.Parts, part)
	return nil
}

// addRouter adds a module and those in its subfolders.
func (p *parser) addRouter(folder string, depth int) error {
	const maxDepth = 3 // links can make a router hold itself
	if depth == maxDepth {
		return p.wrap(fault.Unsupported("routers are nested more than %d deep", maxDepth))
	}
	for _, name := range []string{"router_config.json", checkpoint.ModelConfig} { // the second is the older name
		config, err := p.readJSON(path.Join(folder, name))
		if err != nil {
			return err
		}
		if config == nil {
			continue
		}
		p.Parts = append(p.Parts, Part{Folder: folder, Settings: name})
		types, _ := nested.Lookup(config, "types")
		routes, _ := types.(*nested.Dict)
		for route, class := range routes.All() {
			if err := p.addModule(folder, route, class, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return p.wrap(fault.New(fault.ErrNotFound, "the router %s has no router_config.json", fault.Quote(folder)))
}

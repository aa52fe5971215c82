package registry

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/textfile"
)

// topFolder is the folder of a part whose files lie beside the manifest.
const topFolder = "."

// manifest is the file that lists a pipeline's parts.
type manifest struct {
	name       string
	contents   any
	settings   *nested.Dict // the pipeline's own, or nil
	components []component
	listed     map[string]bool // the components' folders
}

// component is a part as its manifest describes it.
type component struct {
	folder       string
	stem         string // of the weights that its library looks for
	settings     string // the config of a class that has no weights, or ""
	needsWeights bool
}

// readManifest returns nil unless the folder is a pipeline.
func readManifest(f *folder) (*manifest, error) {
	for _, name := range []string{checkpoint.ModelIndex, checkpoint.Modules} {
		contents, err := optionalJSON(f, name)
		if err != nil {
			return nil, err
		}
		m := &manifest{name: name, contents: contents, listed: map[string]bool{}}
		if name == checkpoint.ModelIndex {
			err = m.addPipeline(f)
		} else {
			err = m.addModules(f)
		}
		if err != nil {
			return nil, fault.InFile(err, f.dir.Name()+"/"+name)
		}
		if len(m.components) > 0 {
			return m, nil
		}
	}
	return nil, nil
}

// optionalJSON returns nil for a file that is missing, or whose refusal may mean that.
func optionalJSON(f *folder, name string) (any, error) {
	file, err := f.findRare(name)
	if file == nil || file.IsFolder() {
		return nil, err
	}
	contents, err := textfile.JSON{}.Decode((*codec.Source)(file))
	return contents, explained(file, err)
}

// add puts c in the named subfolder of parent. Of two parts in one folder, the first counts.
func (m *manifest) add(f *folder, parent, name string, c component) (added bool, err error) {
	name = cmp.Or(name, topFolder)
	if err := cmp.Or(source.CheckSibling(name), f.dir.Scope().Limits.CheckMembers(int64(len(m.components)+1))); err != nil {
		return false, err
	}
	c.folder = path.Join(parent, name)
	if m.listed[c.folder] {
		return false, nil
	}
	m.listed[c.folder] = true
	m.components = append(m.components, c)
	return true, nil
}

// weightless has the classes in a diffusers pipeline that are no models, and their configs.
var weightless = []struct {
	class  *regexp.Regexp
	config string
}{
	{regexp.MustCompile(`Scheduler`), "scheduler_config.json"},
	{regexp.MustCompile(`Tokenizer`), "tokenizer_config.json"},
	{regexp.MustCompile(`Processor|FeatureExtractor`), "preprocessor_config.json"},
	{regexp.MustCompile(`Guidance`), "guider_config.json"},
}

// addPipeline reads diffusers' model_index.json, in which each part is a key whose value is [library, class].
func (m *manifest) addPipeline(f *folder) error {
	index, _ := m.contents.(*nested.Dict)
	m.settings = new(nested.Dict)
	for key, value := range index.All() {
		name, _ := key.(string)
		library, class := pairOfStrings(value)
		if class == "" || name == "" || strings.HasPrefix(name, "_") {
			m.settings.Set(key, value)
			continue
		}
		c := component{stem: checkpoint.DiffusersStem, needsWeights: true}
		if library == "transformers" {
			c.stem = checkpoint.ModelStem
		}
		for _, kind := range weightless {
			if kind.class.MatchString(class) {
				c.settings, c.needsWeights = kind.config, false
			}
		}
		if _, err := m.add(f, topFolder, name, c); err != nil {
			return err
		}
	}
	// The earliest pipelines have no subfolders: their one model lies beside the manifest.
	hasFolder := func(c component) bool {
		config, _ := f.findRare(c.folder + "/" + modelConfig)
		return config != nil
	}
	if len(m.components) > 0 && !slices.ContainsFunc(m.components, hasFolder) {
		if model, _, _ := f.findModel(); model != nil {
			m.components = nil
		}
	}
	return nil
}

func pairOfStrings(v any) (first, second string) {
	if items, _ := nested.Items(v); len(items) == 2 {
		first, _ = items[0].(string)
		second, _ = items[1].(string)
	}
	return first, second
}

// The classes of sentence-transformers. Any other may or may not have weights.
var (
	plainModule    = regexp.MustCompile(`^sentence_transformers\..*\.(Pooling|Normalize)$`)
	weightedModule = regexp.MustCompile(`\.(\w*Transformer|Dense|LayerNorm|CNN|LSTM|CLIPModel|StaticEmbedding|WordEmbeddings|WeightedLayerPooling|SparseAutoEncoder)$`)
	routerModule   = regexp.MustCompile(`\.(Router|Asym)$`)
)

// addModules reads sentence-transformers' modules.json, a list of each module's path and type.
func (m *manifest) addModules(f *folder) error {
	modules, _ := nested.Items(m.contents)
	for _, module := range modules {
		fields, _ := module.(*nested.Dict)
		name, _ := fields.Get("path")
		class, _ := fields.Get("type")
		err := m.addModule(f, topFolder, name, class, 0)
		if errors.Is(err, errNoModule) && len(m.components) == 0 { // another program's file of the same name
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errNoModule = errors.New("expected the path and the type of a module")

// addModule adds a module and, if that is a router, the modules in its subfolders.
func (m *manifest) addModule(f *folder, parent string, nameValue, classValue any, depth int) error {
	name, hasName := nameValue.(string)
	class, hasClass := classValue.(string)
	if !hasName || !hasClass {
		return fault.Damaged("%w", errNoModule)
	}
	c := component{stem: checkpoint.ModelStem, needsWeights: weightedModule.MatchString(class)}
	if plainModule.MatchString(class) {
		c.settings = modelConfig
	}
	if !routerModule.MatchString(class) {
		_, err := m.add(f, parent, name, c)
		return err
	}
	const maxDepth = 3 // links can make a router hold itself
	if depth == maxDepth {
		return fault.Unsupported("routers are nested more than %d deep", maxDepth)
	}
	if err := source.CheckSibling(cmp.Or(name, topFolder)); err != nil {
		return err
	}
	own := path.Join(parent, name)
	for _, c.settings = range []string{"router_config.json", modelConfig} { // the second is the older name
		config, err := optionalJSON(f, path.Join(own, c.settings))
		if err != nil {
			return err
		}
		if config == nil {
			continue
		}
		if added, err := m.add(f, parent, name, c); !added {
			return err
		}
		for inner, class := range dictAt(config, "types").All() {
			if err := m.addModule(f, own, inner, class, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return fault.New(fault.ErrNotFound, "the router %s has no router_config.json", fault.Quote(own))
}

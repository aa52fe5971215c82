package registry

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/origin"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
)

// CopyFiles has the save of a model folder also copy the other files of the folder or
// archive that from has open, such as the tokenizer's. It copies no weights, no hidden file,
// and nothing that contradicts the new weights. If from is a single file, there is nothing to copy.
// The weights of a struct or a map take the config of from.
//
// After the save, leftOut gets the names that were not copied, once for each reason. It may be nil.
func CopyFiles(from *codec.File, leftOut func(names []string, reason string)) codec.Option {
	rule := options.Rule{Name: "registry.CopyFiles", Where: "saves to a model folder, whose path ends in a separator", For: options.Save}
	return options.SetRequired(rule, func(c *copySettings) {
		*c = copySettings{given: true, leftOut: leftOut}
		if from != nil && (*source.File)(from).Source() != nil {
			c.from = (*source.File)(from).ModelFolder()
			if from.FormatMetadata(pipelineFormat) == nil {
				c.config = from.FormatMetadata(configFormat)
			}
		}
	})
}

type copySettings struct {
	given   bool
	from    *source.Source // nil unless it is a folder
	config  *nested.Dict   // of from, unless it is a pipeline
	leftOut func(names []string, reason string)
}

// The reasons to leave a file out.
const (
	forWeights  = "other files of tensors are not copied"
	forSettings = "the new weights are not as described there"
	forHidden   = "hidden files are not copied"
	forLink     = "only files are copied, and no link is followed out of the folder"
	forExisting = "the target's own files stay"
	forUnlisted = "the folder cannot be listed, so only the usual names were tried"
)

var (
	// otherWeights matches the weights of formats that are not read.
	otherWeights = lazy.Regexp(`(?i)\.(ot|distcp|onnx[._]data(_\d+)?|pb|mlmodel|engine|plan|llamafile|ggml|pdparams|pdiparams|pte|keras)$|^__\d+\.metadata$|^openvino_\w*model\.xml$`)
	// loadedFiles matches what a library may load with a model, which must therefore replace that of an older one.
	loadedFiles    = lazy.Regexp(`(?i)token|vocab|merges|\.(json|py|model|jinja|spm|bpe|codes)$`)
	tokenizerFiles = []string{
		"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
		"tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "vocab.json", "vocab.txt", "merges.txt",
		"chat_template.jinja", "chat_template.json",
	}
	// usualFiles are asked for where there is no listing.
	usualFiles = append([]string{generationConfig, "preprocessor_config.json", "processor_config.json"}, tokenizerFiles...)
)

const generationConfig = "generation_config.json"

// copier copies the other files of a save's source. Names have slashes, and start at the top of both folders.
type copier struct {
	copySettings
	registry *Registry
	save     *folderSave
	files    []otherFile
	guessed  bool // the files have the usual names, and may be missing
}

type otherFile struct {
	name   string
	reason string // why it is left out, or ""
}

func (r *Registry) newCopier(save *folderSave) *copier {
	c := &copier{copySettings: options.Get[copySettings](&save.scope.Options), registry: r, save: save}
	if c.from != nil && c.from.IsAt(save.update.Target) {
		c.from = nil
	}
	return c
}

func (c *copier) copyAll() error {
	if c.from == nil {
		return nil
	}
	if _, err := c.list(c.from, "."); err != nil {
		return err
	}
	for _, f := range c.files {
		if f.reason != "" {
			continue
		}
		err := c.open(f.name, func(in *source.Source, perm fs.FileMode) error {
			return c.save.write(f.name, perm, func(out *sink.Sink) error {
				_, err := io.CopyBuffer(out, in.Reader(), make([]byte, 1<<20)) // each read may be a request
				return err
			})
		})
		if err != nil && (!c.guessed || !isMissing(err)) {
			return err
		}
	}
	return nil
}

// isMissing is for a server's file. S3 answers 403 for a missing one.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// open reads a file in a load of its own, which closes it and verifies its checksum.
func (c *copier) open(name string, read func(in *source.Source, perm fs.FileMode) error) error {
	sc := c.from.Scope().Fresh()
	sc.RequireNothing()
	sc.SetContext(c.save.scope.Context)
	sc.Progress = nil
	sc.Origin = new(origin.Origin)
	_, err := source.Load(c.from.Entry(name), sc, func(in *source.Source) (any, error) {
		in.NoteFormat("")
		var loads origin.Origin
		loads.AddLoad(sc.Origin)
		return nil, read(in, loads.Perm())
	})
	return err
}

// list adds the files of a folder and its subfolders, and reports whether any holds weights.
func (c *copier) list(dir *source.Source, prefix string) (hasWeights bool, err error) {
	names, err := dir.List()
	if err != nil && prefix == "." && !dir.OnSystem() && (isMissing(err) || errors.Is(err, errors.ErrUnsupported)) {
		if c.save.manifest != "" {
			return false, fault.Unsupported("the pipeline's folder cannot be listed, so its other files cannot be copied; download it first")
		}
		names, err, c.guessed = usualFiles, nil, true
	}
	limits := &c.save.scope.Limits
	if err := errors.Join(err, limits.CheckDepth(strings.Count(prefix, "/")), limits.CheckMembers(int64(len(c.files)+len(names)))); err != nil {
		return false, fault.InFile(err, dir.Name())
	}
	for _, entry := range names {
		base, isFolder := strings.CutSuffix(entry, "/")
		f := otherFile{name: path.Join(prefix, base)}
		switch {
		case strings.HasPrefix(base, ".tensorio-") || base == ".DS_Store":
			continue
		case strings.HasPrefix(base, "."): // such as .env or .git, which hold secrets
			f.reason = forHidden
		case source.CheckSibling(base) != nil || !isFolder && !c.from.OwnsFile(f.name):
			f.reason = forLink
		case isFolder:
			if f.reason, err = c.listSubfolder(f.name); f.reason == "" && err == nil {
				continue
			}
		case c.isWritten(f.name):
			continue
		default:
			f.reason, err = c.reasonFor(f.name)
		}
		if err == nil {
			err = c.checkPipeline(f)
		}
		if err != nil {
			return false, err
		}
		hasWeights = hasWeights || f.reason == forWeights
		c.files = append(c.files, f)
	}
	return hasWeights, nil
}

// listSubfolder leaves out all of one that is another model's, such as original or checkpoint-500.
func (c *copier) listSubfolder(name string) (reason string, err error) {
	dir, err := c.from.Subfolder(name)
	if err != nil || dir.IsAt(c.save.update.Target) {
		return "", err
	}
	before := len(c.files)
	hasWeights, err := c.list(dir, name)
	if hasWeights && c.modelIn(name) == nil {
		c.files = c.files[:before]
		return forWeights, err
	}
	return "", err
}

// checkPipeline refuses to leave out what a pipeline cannot open without.
func (c *copier) checkPipeline(f otherFile) error {
	if _, isPart := c.save.parts.Get(f.name); f.reason == "" || !isPart && f.name != c.save.manifest {
		return nil
	}
	return fault.Unsupported("the pipeline needs %s, but %s", fault.Quote(f.name), f.reason)
}

func (c *copier) modelIn(folder string) *model {
	if i := slices.IndexFunc(c.save.models, func(m *model) bool { return m.folder == folder }); i >= 0 {
		return c.save.models[i]
	}
	return nil
}

// isWritten reports whether the save writes a new version of the file.
func (c *copier) isWritten(name string) bool {
	m := c.modelIn(path.Dir(name))
	stem, variant := checkpoint.UsualWeights(path.Base(name))
	return m != nil && (name == m.configName() && m.config != nil || stem == m.stem && (variant == "" || variant == c.from.Scope().Variant))
}

// reasonFor returns why a file is left out, or "".
func (c *copier) reasonFor(name string) (reason string, err error) {
	base, to, m := path.Base(name), c.registry.routeOf(name), c.modelIn(path.Dir(name))
	switch {
	case isWeights(name) || to.format != nil && !codec.TraitsOf(to.format).Text,
		otherWeights().MatchString(base) || archivePattern().MatchString(base) || checkUnread(base) != nil:
		return forWeights, nil //nolint:nilerr // a format that we do not read also holds weights
	case m != nil && (base == checkpoint.ModelConfig || base == checkpoint.AdapterConfig || slices.Contains(quantizationFiles, base) && m.contradicts(base, true)),
		slices.Contains(checkpoint.Manifests, name) && name != c.save.manifest:
		return forSettings, nil
	case loadedFiles().MatchString(base) || slices.Contains(quantizationFiles, base):
		return "", nil
	case c.save.exists(name):
		return forExisting, nil
	case to.format != nil:
		return "", nil
	}
	err = c.open(name, func(in *source.Source, _ fs.FileMode) error {
		if format := c.registry.recognize(in, route{}); format != nil && !codec.TraitsOf(format).WeakSignature {
			reason = forWeights
		}
		return nil
	})
	return reason, err
}

// report tells the caller what was left out.
func (c *copier) report() {
	if c.leftOut == nil {
		return
	}
	byReason := map[string][]string{}
	for _, f := range c.files {
		byReason[f.reason] = append(byReason[f.reason], f.name)
	}
	if c.guessed {
		byReason[forUnlisted] = []string{"*"} // any other
	}
	for _, reason := range []string{forWeights, forSettings, forHidden, forLink, forExisting, forUnlisted} {
		if names := byReason[reason]; len(names) > 0 {
			c.leftOut(names, reason)
		}
	}
}

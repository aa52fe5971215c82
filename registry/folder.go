package registry

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/file/archive"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry/internal/distcp"
)

// folder finds the file that a folder or an archive stands for.
type folder struct {
	*Registry
	dir     *source.Source
	member  string                  // the member to open, or ""
	plain   bool                    // it is a part of a pipeline that lacks the variant
	objects map[string]parsedObject // what object has read
	rare    map[string]lookup       // what lookAhead has found
	denied  error                   // the first refusal that was taken for a missing file
	noModel bool                    // it has no file of tensors, or several

	owns func(name string) bool // if it is or is in a folder format, that format's OwnsFile for the names in it
}

func (r *Registry) decodeFolder(dir *source.Source, member string) (any, error) {
	f := &folder{Registry: r, dir: dir, member: member}
	tree, err := f.decode()
	return tree, fault.InFile(err, dir.Name())
}

func (r *Registry) decodeArchive(in *source.Source, member string) (any, error) {
	dir, err := archive.Open(in, r.readsWhole)
	if err != nil {
		return nil, err
	}
	return r.decodeFolder(dir, member)
}

// readsWhole reports whether some format reads all of a folder.
func (r *Registry) readsWhole(dir *source.Source) bool {
	return (&folder{Registry: r, dir: dir}).format() != nil
}

// holdsModel reports whether the folder has the member that is asked for, a pipeline, or a model under its usual name.
func (f *folder) holdsModel() bool {
	if m, err := readManifest(f); m != nil || err != nil {
		return true
	}
	in, _, _ := f.findModel()
	if in == nil && f.member != "" {
		in, _ = f.find(strings.TrimSuffix(f.member, "/"))
	}
	return in != nil
}

// variant returns the variant to look for, or "".
func (f *folder) variant() string {
	if f.plain {
		return ""
	}
	return f.dir.Scope().Variant
}

// find returns nil, and no error, if the folder has no such file.
func (f *folder) find(name string) (*source.Source, error) {
	in, err := f.dir.Child(name)
	if f.mayHideAbsence(err, name) {
		f.denied = cmp.Or(f.denied, err)
		return nil, nil
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return in, err
}

// findRare is find for a file that few folders have. It ignores a server's refusal, which the next file will get too.
func (f *folder) findRare(name string) (*source.Source, error) {
	if found, ok := f.rare[name]; ok {
		return found.file, found.err
	}
	if f.isSpecial(name) {
		return nil, nil
	}
	in, err := (&folder{dir: f.dir}).find(name)
	if errors.Is(err, fs.ErrPermission) && !f.dir.OnSystem() && !f.lists(name) {
		return nil, nil
	}
	return in, err
}

type lookup struct {
	file *source.Source
	err  error
}

// lookAhead asks for several rare files at once, so that they cost one wait for a server.
func (f *folder) lookAhead(names ...string) {
	found := make([]lookup, len(names))
	_ = parallel.Do(f.dir.Scope().InFlight(), len(names), func(i int) error { // findRare gives the errors
		found[i].file, found[i].err = f.findRare(names[i])
		return nil
	})
	f.rare = map[string]lookup{}
	for i, name := range names {
		f.rare[name] = found[i]
	}
}

// mayHideAbsence reports whether err may mean that the file is missing. S3 answers
// 403 for a missing file, unless the caller may list the bucket. A 401 never means that.
func (f *folder) mayHideAbsence(err error, name string) bool {
	var status interface{ WantsLogin() bool }
	if errors.As(err, &status) && status.WantsLogin() {
		return false
	}
	return errors.Is(err, fs.ErrPermission) && !f.dir.OnSystem() && !f.lists(name)
}

func (f *folder) lists(name string) bool {
	names, _ := f.dir.List()
	return slices.Contains(names, name)
}

// findModel returns the weights that the config names or that have a usual name, or nil, and the name of their configuration.
func (f *folder) findModel() (weights *source.Source, config string, err error) {
	if in, err := namedWeights(f); in != nil || err != nil {
		return in, checkpoint.ModelConfig, err
	}
	for _, model := range checkpoint.Models {
		for _, name := range model.Files(f.variant()) {
			in, err := f.find(name)
			if err != nil || in != nil && !in.IsFolder() {
				return in, model.Config, err
			}
		}
	}
	return nil, checkpoint.ModelConfig, nil
}

// namedWeights returns the file that the folder's config.json tells transformers to load, or nil if it names none.
func namedWeights(f *folder) (*source.Source, error) {
	config, _ := f.object(checkpoint.ModelConfig) // its error is the metadata's
	value, _ := config.Get(checkpoint.WeightsKey)
	name, isText := value.(string)
	if value == nil || f.metadataOnly() || isText && f.variant() != "" && !isOfVariant(name, f.variant()) {
		return nil, nil
	}
	if !checkpoint.MayBeNamed(name) {
		return nil, fault.Damaged("%s in %s must name a safetensors file or its index, and is %.200s", checkpoint.WeightsKey, checkpoint.ModelConfig, nested.Repr(value))
	}
	in, err := f.dir.Child(name)
	if err == nil && in.IsFolder() {
		err = fault.New(fs.ErrNotExist, "%s is a folder", fault.Quote(name))
	}
	if err != nil {
		return nil, fmt.Errorf("%s in %s: %w", checkpoint.WeightsKey, checkpoint.ModelConfig, err)
	}
	return in, nil
}

func (f *folder) decode() (any, error) {
	if f.member != "" {
		f.dir.Scope().Use(options.Member)
		return f.decodeMember()
	}
	if s := surveyOf(f.dir); s != nil {
		return f.decodeWithOthers(s)
	}
	return f.decodeModel()
}

// format returns the format that reads this whole folder, or nil.
func (f *folder) format() codec.Codec {
	return f.formatAmong(func(codec.Codec) bool { return true })
}

// formatAmong is format, but asks only the candidates.
func (f *folder) formatAmong(isCandidate func(codec.Codec) bool) codec.Codec {
	for _, format := range f.Formats() {
		recognizer, ok := format.(codec.Recognizer)
		if ok && codec.TraitsOf(format).ReadsFolders && isCandidate(format) && recognizer.Recognize((*codec.Source)(f.dir)) {
			return format
		}
	}
	return nil
}

func isWeak(format codec.Codec) bool   { return codec.TraitsOf(format).WeakSignature }
func isStrong(format codec.Codec) bool { return !isWeak(format) }

// isNamed reports whether the folder, or one that it is in, has the extension of a format with a weak signature.
func (f *folder) isNamed(format codec.Codec) bool {
	path := strings.ToLower(filepath.ToSlash(f.dir.Name())) + "/"
	return isWeak(format) && slices.ContainsFunc(format.Extensions(), func(extension string) bool { return strings.Contains(path, extension+"/") })
}

// decodeWhole decodes the folder in a format of its own. One that is saved whole has no place for a config.
func (f *folder) decodeWhole(format codec.Codec) (any, error) {
	if codec.TraitsOf(format).WritesFolders {
		return decodeAs(format, f.dir)
	}
	return f.withConfig(decoding(format), f.dir, checkpoint.ModelConfig)
}

func (f *folder) decodeModel() (any, error) {
	if format := f.formatAmong(f.isNamed); format != nil { // which spares a server the search for a model
		return f.decodeWhole(format)
	}
	f.dir.Scope().Use(options.Variant)
	f.lookAhead(checkpoint.CacheRef, checkpoint.ModelIndex, checkpoint.Modules)
	inSnapshot, err := f.enter(namedSnapshot)
	if err != nil {
		return nil, err
	}
	tree, err := f.decodeHere()
	if f.noModel && !inSnapshot { // only now, since a listing costs a request
		if entered, cacheErr := f.enter(onlySnapshot); entered {
			tree, err = f.decodeHere()
		} else {
			err = cmp.Or(cacheErr, err)
		}
	}
	f.dir.NoteModelFolder()
	return tree, err
}

func (f *folder) decodeHere() (any, error) {
	m, err := readManifest(f)
	if err != nil {
		return nil, err
	}
	if m != nil {
		return decodePipeline(f, m)
	}
	return f.decodeWeights()
}

// decodeWeights decodes the one model whose files are in the folder itself.
// A save may replace them meanwhile, and the new weights must not be read under the old config.
func (f *folder) decodeWeights() (any, error) {
	if !f.dir.OnSystem() {
		return f.findAndDecode()
	}
	config, before := f.sumOfConfig()
	tree, err := f.findAndDecode()
	if config != nil {
		err = cmp.Or(config.CheckInPlace(), err)
	}
	// Where times are in whole seconds, a new file can have the size, the time and the inode of the old.
	if _, after := f.sumOfConfig(); err == nil && after != before {
		err = fault.New(fault.ErrChanged, "%s changed while the weights were opened; open the folder again", checkpoint.ModelConfig)
	}
	return tree, err
}

// sumOfConfig returns the folder's config.json, or nil, and its checksum. Its errors are left to the metadata.
func (f *folder) sumOfConfig() (config *source.Source, sum uint32) {
	config, _ = f.findRare(checkpoint.ModelConfig)
	if config == nil || config.IsFolder() {
		return nil, 0
	}
	hash := crc32.NewIEEE()
	_, _ = io.Copy(hash, (*codec.Source)(config).Reader())
	return config, hash.Sum32()
}

func (f *folder) findAndDecode() (any, error) {
	if f.variant() == "" {
		if format := f.formatAmong(isStrong); format != nil {
			return f.decodeWhole(format)
		}
	}
	in, config, err := f.findModel()
	if in == nil && err == nil && f.variant() == "" {
		if format := f.formatAmong(isWeak); format != nil {
			return f.decodeWhole(format)
		}
		if ranks := distcp.FindRanks((*codec.Source)(f.dir)); len(ranks.Files) > 0 && f.routeOf(ranks.Files[0]).format != nil {
			surveyOf(f.dir).noteAll(f.dir, ranks.Files)
			return f.withConfig(decoding(ranks), f.dir, checkpoint.ModelConfig)
		}
	}
	if in == nil && err == nil {
		in, err = f.onlyFile()
		if err != nil {
			f.noModel = errors.Is(err, fault.ErrAmbiguous) || errors.Is(err, fault.ErrUnknownFormat)
			return f.configAlone(err)
		}
	}
	if err != nil {
		return nil, err
	}
	return f.withConfig(f.decodeFile, in, config)
}

func (f *folder) decodeMember() (any, error) {
	name := strings.TrimSuffix(f.member, "/")
	in, err := f.find(name)
	if in == nil && err == nil {
		err = f.enterSnapshot()
	}
	if in == nil && err == nil {
		in, err = f.find(name)
	}
	switch {
	case err != nil:
		return nil, err
	case in != nil && !in.IsFolder():
		if variant := f.variant(); variant != "" && !isOfVariant(name, variant) && !archivePattern().MatchString(name) {
			return nil, fault.New(fault.ErrNotFound, "the member %s is a file, and not of the variant %s; name the variant's own file, or its folder",
				fault.Quote(name), fault.Quote(variant))
		}
		tree, err := f.decodeAsAsked(in, "")
		return tree, explained(in, err)
	}
	names, err := f.dir.List()
	if in == nil && err == nil {
		return nil, fault.New(errors.Join(fault.ErrNotFound, fs.ErrNotExist), "there is no member %s, only %s", fault.Quote(name), checkpoint.QuoteSome(names))
	}
	// Without a listing, the name may still be the prefix of files in a store.
	sub, err := f.dir.Subfolder(name)
	if err != nil {
		return nil, err
	}
	tree, err := (&folder{Registry: f.Registry, dir: sub, denied: f.denied}).decode()
	return tree, fault.InFile(err, sub.Name())
}

func (f *folder) decodeFile(in *source.Source) (any, error) {
	to := f.routeOf(in.Name())
	to.inFolder = true
	tree, err := f.decodeByContent(in, to)
	return tree, explained(in, err)
}

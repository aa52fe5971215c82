package registry

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/file/archive"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/registry/internal/distcp"
)

// folder finds the file that a folder or an archive stands for.
type folder struct {
	*Registry
	dir     *source.Source
	member  string                  // the member to open, or ""
	plain   bool                    // it is a part of a pipeline that lacks the variant
	objects map[string]parsedObject // what object has read
	denied  error                   // the first refusal that was taken for a missing file
	noModel bool                    // it has no file of tensors, or several
}

func (r *Registry) decodeFolder(dir *source.Source, member string) (any, error) {
	f := &folder{Registry: r, dir: dir, member: member}
	tree, err := f.decode()
	return tree, fault.InFile(err, dir.Name())
}

func (r *Registry) decodeArchive(in *source.Source, member string) (any, error) {
	dir, err := archive.Open(in)
	if err != nil {
		return nil, err
	}
	return r.decodeFolder(dir, member)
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
	in, err := (&folder{dir: f.dir}).find(name)
	if errors.Is(err, fs.ErrPermission) && !f.dir.OnSystem() && !f.lists(name) {
		return nil, nil
	}
	return in, err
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
		return in, modelConfig, err
	}
	for _, model := range checkpoint.Models {
		for _, name := range model.Files(f.variant()) {
			in, err := f.find(name)
			if err != nil || in != nil && !in.IsFolder() {
				return in, model.Config, err
			}
		}
	}
	return nil, modelConfig, nil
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
	for _, format := range f.Formats() {
		recognizer, ok := format.(codec.Recognizer)
		if ok && codec.TraitsOf(format).ReadsFolders && recognizer.Recognize((*codec.Source)(f.dir)) {
			return format
		}
	}
	return nil
}

func (f *folder) decodeModel() (any, error) {
	f.dir.Scope().Use(options.Variant)
	if err := f.enterSnapshot(); err != nil {
		return nil, err
	}
	f.dir.NoteModelFolder()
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
func (f *folder) decodeWeights() (any, error) {
	if f.variant() == "" {
		if format := f.format(); format != nil {
			return f.withConfig(decoding(format), f.dir, modelConfig)
		}
	}
	in, config, err := f.findModel()
	if in == nil && err == nil && f.variant() == "" {
		if ranks := distcp.FindRanks((*codec.Source)(f.dir)); len(ranks.Files) > 0 && f.routeOf(ranks.Files[0]).format != nil {
			surveyOf(f.dir).noteAll(f.dir, ranks.Files)
			return f.withConfig(decoding(ranks), f.dir, modelConfig)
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
		if variant := f.variant(); variant != "" && !isOfVariant(name, variant) && !archivePattern.MatchString(name) {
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

// enterSnapshot goes from an entry of Hugging Face's cache to its snapshot.
func (f *folder) enterSnapshot() error {
	dir, err := snapshotOf(f)
	if err != nil {
		f.noModel = errors.Is(err, fault.ErrAmbiguous)
		return err
	}
	f.dir, f.objects = dir, nil
	return nil
}

func (f *folder) decodeFile(in *source.Source) (any, error) {
	to := f.routeOf(in.Name())
	to.inFolder = true
	tree, err := f.decodeByContent(in, to)
	return tree, explained(in, err)
}

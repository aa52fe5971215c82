package registry

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/archive"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/textfile"
)

// configFormat is the name under which a folder's root has its configuration as metadata.
const configFormat = "config"

// models lists the names of a model's weights, in the order in which Hugging Face's libraries look for them.
var models = []struct{ weights, config string }{
	{"model.safetensors", "config.json"},
	{"pytorch_model.bin", "config.json"},
	{"adapter_model.safetensors", "adapter_config.json"},
	{"adapter_model.bin", "adapter_config.json"},
	{"diffusion_pytorch_model.safetensors", "config.json"},
	{"diffusion_pytorch_model.bin", "config.json"},
}

// folder finds the file that a folder or an archive stands for.
type folder struct {
	*Registry
	dir    *source.Source
	member string // that is still to be found
	denied error  // the first refusal, which is how some object stores say that a file is missing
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

// holdsModel reports whether the folder has the member that is asked for, or a model under its usual name.
func (f *folder) holdsModel() bool {
	var names []string
	if f.member != "" {
		names = append(names, f.member)
	}
	variant := f.dir.Scope().Variant
	for _, model := range models {
		names = append(names, withVariant(model.weights, variant), withVariant(model.weights+indexExtension, variant))
	}
	return slices.ContainsFunc(names, func(name string) bool {
		in, _ := f.find(name)
		return in != nil
	})
}

// find returns nil, and no error, if the folder has no such file.
func (f *folder) find(name string) (*source.Source, error) {
	in, err := f.dir.Siblings()(name)
	if errors.Is(err, fs.ErrPermission) && !f.dir.OnSystem() {
		f.denied = cmp.Or(f.denied, err)
		return nil, nil
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return in, err
}

func (f *folder) decode() (any, error) {
	if f.member != "" {
		return f.decodeMember()
	}
	if err := f.enterSnapshot(); err != nil {
		return nil, err
	}
	for _, format := range f.Formats() {
		recognizer, ok := format.(codec.Recognizer)
		if ok && f.dir.Scope().Variant == "" && codec.TraitsOf(format).ReadsFolders && recognizer.Recognize((*codec.Source)(f.dir)) {
			return f.withConfig(decoding(format), f.dir, "config.json")
		}
	}
	for _, model := range models {
		for _, name := range []string{model.weights, model.weights + indexExtension} {
			in, err := f.find(withVariant(name, f.dir.Scope().Variant))
			if err != nil {
				return nil, err
			}
			if in != nil && !in.IsFolder() {
				return f.withConfig(f.decodeFile, in, model.config)
			}
		}
	}
	name, err := f.onlyFile()
	if err != nil {
		return nil, err
	}
	in, err := f.dir.Siblings()(name)
	if err != nil {
		return nil, err
	}
	return f.withConfig(f.decodeFile, in, "config.json")
}

// withVariant puts a variant before a name's last extension.
func withVariant(name, variant string) string {
	if variant == "" {
		return name
	}
	extension := path.Ext(name)
	return strings.TrimSuffix(name, extension) + "." + variant + extension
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
		tree, err := f.decodeAsAsked(in, "")
		return tree, fault.InFile(in.Explain(err, nil), in.Name())
	}
	names, err := f.dir.List()
	if in == nil && err == nil {
		return nil, fault.New(errors.Join(fault.ErrNotFound, fs.ErrNotExist), "there is no member %s, only %s", fault.Quote(name), quoteSome(names))
	}
	// Where there is no listing, a folder is only the start of names.
	sub, err := f.dir.Subfolder(name)
	if err != nil {
		return nil, err
	}
	return f.decodeFolder(sub, "")
}

// enterSnapshot goes from an entry of Hugging Face's cache to the snapshot of its main branch.
func (f *folder) enterSnapshot() error {
	ref, err := f.find("refs/main")
	if ref == nil {
		return err
	}
	const maxCommit = 256
	commit, err := io.ReadAll(io.LimitReader(ref.Reader(), maxCommit))
	if err != nil {
		return fault.InFile(err, ref.Name())
	}
	f.dir, err = f.dir.Subfolder("snapshots/" + strings.TrimSpace(string(commit)))
	return fault.InFile(err, ref.Name())
}

func (f *folder) decodeFile(in *source.Source) (any, error) {
	to := f.routeOf(in.Name())
	to.allShards = true
	tree, err := f.decodeByContent(in, to)
	return tree, fault.InFile(in.Explain(err, nil), in.Name())
}

// withConfig decodes in, and gives its root the named file as metadata, if the folder has that.
func (f *folder) withConfig(decode source.Decode, in *source.Source, name string) (any, error) {
	tree, err := decode(in)
	if err != nil {
		return nil, err
	}
	root, isDict := tree.(*nested.Dict)
	file, err := f.find(name)
	if !isDict || file == nil {
		return tree, err
	}
	parsed, err := textfile.JSON{}.Decode((*codec.Source)(file))
	if err != nil {
		return nil, fault.InFile(file.Explain(err, nil), file.Name())
	}
	if config, ok := parsed.(*nested.Dict); ok {
		codec.SetMetadata(root, configFormat, config)
	}
	return root, nil
}

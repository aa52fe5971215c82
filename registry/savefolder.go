package registry

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/origin"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/nested"
)

// folderExtension is that of the weights in a model folder that is saved.
const folderExtension = ".safetensors"

// folderSave writes the files of a model folder, and replaces the older ones. Names have slashes.
type folderSave struct {
	plan   savePlan
	scope  *scope.Scope
	update *atomicfile.Update
	mode   atomicfile.Mode
	layout
	copier *copier
	files  []string // in the order in which to put them in place
}

func (r *Registry) saveFolder(plan savePlan, target string, v any) error {
	s := &folderSave{plan: plan, scope: scope.New(plan.opts)}
	if s.scope.FS != nil {
		return sink.ErrReadOnly
	}
	var err error
	if s.layout, err = plan.layoutOf(v, s.scope); err != nil {
		return err
	}
	if s.update, err = atomicfile.StartUpdate(s.scope.Context, target); err != nil {
		return err
	}
	defer s.update.Abort()
	if _, _, err := s.older(); err != nil { // before the slow part
		return err
	}
	s.copier = r.newCopier(s)
	if err := s.copier.copyAll(); err != nil {
		return err
	}
	if s.manifest != "" && !s.exists(s.manifest) && !slices.Contains(s.files, s.manifest) {
		return fault.New(fault.ErrNotFound, "the folder that %w was given has no %s", fault.Cure("registry.CopyFiles"), s.manifest)
	}
	if err := s.writeModels(); err != nil {
		return err
	}
	if err := s.scope.Canceled(); err != nil {
		return err
	}
	if err := s.update.Commit(s.scope.Context, !s.scope.NoSync, s.change); err != nil {
		return err
	}
	s.copier.report()
	return nil
}

// inTarget returns the path that a file has once it is in place.
func (s *folderSave) inTarget(name string) string { return filepath.Join(s.update.Target, name) }

func (s *folderSave) exists(name string) bool {
	_, err := os.Lstat(s.inTarget(name))
	return err == nil
}

// write makes one new file, which is open to no more users than limit allows.
func (s *folderSave) write(name string, limit fs.FileMode, fill func(*sink.Sink) error) error {
	mode := s.mode
	if old, err := os.Stat(s.inTarget(name)); err == nil {
		mode = atomicfile.Mode{Inherited: old.Mode().Perm(), Limit: s.scope.Origin.Perm()}
	}
	mode.Limit &= limit
	if from := s.copier.from; from != nil {
		mode.Limit &= from.PermOfFolders(name)
	}
	out, err := sink.CreateAt(filepath.Join(s.update.Path, name), mode, s.scope)
	if err != nil {
		return err
	}
	defer out.Abort()
	s.files = append(s.files, name)
	if err := fill(out); err != nil {
		return err
	}
	return out.Commit()
}

func (s *folderSave) writeJSON(name string, contents *nested.Dict) error {
	return s.write(name, fs.ModePerm, func(out *sink.Sink) error { return writeIndex(out, contents) })
}

// writeModels writes all the configs, and then the weights. So no weights are ever in place before their config.
func (s *folderSave) writeModels() error {
	var total int64
	for _, m := range s.models {
		total += m.bytes
		if m.config == nil {
			continue
		}
		if err := s.writeJSON(m.configName(), m.config); err != nil {
			return fault.AtKey(err, "metadata")
		}
	}
	meter := s.scope.NewMeter(total)
	for _, m := range s.models {
		if err := s.writeWeights(m, meter); err != nil {
			return err
		}
	}
	meter.Finish()
	if at := slices.Index(s.files, checkpoint.ModelIndex); at >= 0 { // diffusers opens nothing without it
		s.files = append(slices.Delete(s.files, at, at+1), checkpoint.ModelIndex)
	}
	return nil
}

func (s *folderSave) writeWeights(m *model, meter *scope.Meter) error {
	names := []string{m.stem + folderExtension}
	if len(m.shards) > 1 {
		names = s.namesOf(m).FreeShards(len(m.shards))
	}
	weights := new(nested.Dict)
	for i, shard := range m.shards {
		err := s.write(path.Join(m.folder, names[i]), fs.ModePerm, func(out *sink.Sink) error {
			out.SetMeter(meter)
			return out.Encode(func(out *sink.Sink) error { return s.plan.encoder.Encode((*codec.Sink)(out), shard.tensors) })
		})
		if err != nil {
			return err
		}
		for key := range shard.tensors.Keys() {
			weights.Set(key, names[i])
		}
	}
	if len(m.shards) == 1 {
		return nil
	}
	return s.writeJSON(path.Join(m.folder, s.namesOf(m).Index), newIndex(m.tree, weights, m.bytes))
}

func (s *folderSave) namesOf(m *model) checkpoint.Names {
	return checkpoint.NamesOf(s.inTarget(path.Join(m.folder, m.stem+folderExtension)), nil)
}

// older returns the files that would contradict the new weights, or why the save is refused. It sets the mode of new files.
func (s *folderSave) older() (weights, settings []string, err error) {
	for _, manifest := range checkpoint.Manifests {
		if manifest != s.manifest && s.exists(manifest) {
			return nil, nil, fault.New(fs.ErrExist, "the folder would open as the older pipeline of %s; remove that, or save to another folder", fault.Quote(manifest))
		}
	}
	for _, m := range s.models {
		names, err := s.olderWeights(m)
		if err != nil {
			return nil, nil, err
		}
		weights = append(weights, names...)
		for _, name := range quantizationFiles {
			name = path.Join(m.folder, name)
			if s.exists(name) && m.contradicts(name, s.readsAny(names)) {
				settings = append(settings, name)
			}
		}
	}
	find := func(*origin.Origin) ([]string, error) { return weights, nil }
	replacement := checkpoint.Replacement{Path: s.inTarget(checkpoint.ModelConfig), Finders: []checkpoint.Finder{find}, Scope: s.scope}
	s.mode, err = replacement.Check()
	return weights, settings, err
}

func (s *folderSave) olderWeights(m *model) ([]string, error) {
	if m.config == nil && s.exists(m.configName()) {
		return nil, fault.New(fs.ErrExist, "the weights have no config, and would load under the older %s; give one with %w, or name a file in the folder",
			fault.Quote(m.configName()), fault.Cure("codec.WithMetadata"))
	}
	names, err := s.namesOf(m).OlderThanFolder(s.scope.Origin)
	for i, name := range names {
		names[i] = path.Join(m.folder, name)
	}
	return names, err
}

// readsAny reports whether one of these files of the target is a source of the save.
func (s *folderSave) readsAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return checkpoint.IsSource(s.scope.Origin, s.inTarget(name)) })
}

// checkPlaces refuses to replace a subfolder, or to write through a link to one, which other models may share.
func (s *folderSave) checkPlaces() error {
	for _, file := range s.files {
		for name := file; name != "."; name = path.Dir(name) {
			if info, err := os.Lstat(s.inTarget(name)); err == nil && info.IsDir() == (name == file) {
				return fault.New(fs.ErrExist, "%s is in the way of the new %s; move it, or save to another folder", fault.Quote(name), fault.Quote(file))
			}
		}
	}
	return nil
}

// change looks at the target again, since another save may have come first.
func (s *folderSave) change() (atomicfile.Change, error) {
	weights, settings, err := s.older()
	if err := cmp.Or(err, s.checkPlaces(), s.checkLeftovers(len(weights) > 0)); err != nil {
		return atomicfile.Change{}, err
	}
	old := slices.Concat(weights, settings)
	files := slices.DeleteFunc(slices.Clone(s.files), func(name string) bool { return !slices.Contains(old, name) && s.isUnchanged(name) })
	last := files[len(files)-1]
	overwritten := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return name == last || !s.exists(name) })
	if len(weights) == 0 && len(overwritten) > 0 {
		return atomicfile.Change{}, fault.New(fs.ErrExist, "the folder has no model to replace, and would lose its own %s; move that, or save to another folder",
			checkpoint.QuoteSome(overwritten))
	}
	isOther := func(name string) bool { return !isWeights(name) }
	// If only one model's weights change, one rename or removal decides, as in a sharded save.
	onlyWeights := len(s.models) == 1 && len(overwritten) == 0 && !slices.ContainsFunc(slices.Concat(files, old), isOther)
	if !onlyWeights {
		if s.exists(last) {
			old = slices.Insert(slices.DeleteFunc(old, func(name string) bool { return name == last }), 0, last)
		}
		old = append(old, slices.DeleteFunc(overwritten, func(name string) bool { return slices.Contains(old, name) })...)
	}
	return atomicfile.Change{Old: old, New: files, Stepwise: onlyWeights || len(old) == 0}, nil
}

func isWeights(name string) bool {
	stem, _ := checkpoint.UsualWeights(path.Base(name))
	return stem != ""
}

// isUnchanged reports whether the target already has the file, byte for byte. Weights and the last file always count as new.
func (s *folderSave) isUnchanged(name string) bool {
	if isWeights(name) || name == s.files[len(s.files)-1] {
		return false
	}
	old := sumOf(s.inTarget(name))
	return old != nil && bytes.Equal(old, sumOf(filepath.Join(s.update.Path, name)))
}

// sumOf returns nil unless path is a regular file that can be read.
func sumOf(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return nil
	}
	return sum.Sum(nil)
}

// checkLeftovers refuses to mix the copied files with those of another model, which a library might prefer.
func (s *folderSave) checkLeftovers(hasOlderModel bool) error {
	var asked []string
	for _, name := range s.files {
		if slices.Contains(tokenizerFiles, path.Base(name)) {
			for _, other := range tokenizerFiles {
				asked = append(asked, path.Join(path.Dir(name), other))
			}
		}
	}
	if hasOlderModel && s.copier.from != nil {
		asked = append(asked, generationConfig)
	}
	slices.Sort(asked)
	leftovers := slices.DeleteFunc(slices.Compact(asked), func(name string) bool { return !s.exists(name) || slices.Contains(s.files, name) })
	if len(leftovers) > 0 {
		return fault.New(fs.ErrExist, "the older %s would load with the new model, which has no such file; move that, or save to another folder", checkpoint.QuoteSome(leftovers))
	}
	return nil
}

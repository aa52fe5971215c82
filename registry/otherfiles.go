package registry

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/registry/internal/distcp"
)

// OtherFiles has the open of a folder or an archive also open each other file in it
// that Python might load, subfolders too: one whose name or content is of a binary
// format, a pickle under any name, and YAML that has a tag. So [codec.OnGlobal] sees
// all their globals. A folder with such files and no single model opens as an empty dict.
//
// visit gets each file, which is closed afterwards, or the error of its open. It gets
// neither for a file of another kind, or for a server's folder that cannot be listed.
// With [codec.Member], only that member is looked at.
func OtherFiles(visit func(name string, f *codec.File, err error)) codec.Option {
	return options.Set(func(s **survey) { *s = &survey{visit: visit} })
}

// survey is the state of OtherFiles during one call.
type survey struct {
	visit   func(name string, f *codec.File, err error)
	seen    sync.Map // the names of the files that were decoded, and the real paths of the folders
	decoded int      // the calls of visit that had a file or an error
	depth   int      // how many other files are open, each inside the last
	guards  bool     // it only looks for a reason to refuse the load
}

// decodeGuarded is decode for KnownGlobalsOnly. Any other file that fails to open may hide a global, so it fails the load.
func (r *Registry) decodeGuarded(in *source.Source) (any, error) {
	var refusal error
	guard := &survey{guards: true, visit: func(_ string, _ *codec.File, err error) { refusal = cmp.Or(refusal, err) }}
	options.Set(func(s **survey) { *s = guard })(&in.Scope().Options)
	tree, err := r.decode(in)
	return tree, cmp.Or(err, refusal)
}

// surveyOf returns nil if the call has no OtherFiles.
func surveyOf(in *source.Source) *survey { return options.Get[*survey](&in.Scope().Options) }

// note records a name, and reports whether it is new.
func (s *survey) note(name string) bool {
	_, seen := s.seen.LoadOrStore(name, true)
	return !seen
}

// noteAll records files of dir that a format reads itself. The survey may be nil.
func (s *survey) noteAll(dir *source.Source, names []string) {
	for _, name := range names {
		if entry, err := dir.Subfolder(name); err == nil && s != nil {
			s.note(entry.Name())
		}
	}
}

// visitUnlisted visits the files of a pipeline's part, if no listing will lead to them.
func (s *survey) visitUnlisted(part *folder) {
	if _, err := part.dir.List(); err != nil && !part.dir.OnSystem() && len(part.usualFiles()) > 0 {
		part.visitFiles(s, nil, nil)
	}
}

// Names that a survey skips, since it meets their contents in another way.
var (
	cacheBlobs      = lazy.Regexp(`^blobs/$`) // the snapshots link to them
	checkpointParts = lazy.Regexp(`\.distcp$|^(__\d+)?\.metadata$`)
	torchMembers    = lazy.Regexp(`^(data\.pkl|constants\.pkl|data/|code/|\.data/|version|byteorder)$`)
)

// decodeWithOthers decodes the folder's model, and then visits its other files.
func (f *folder) decodeWithOthers(s *survey) (any, error) {
	top := *f
	format := top.format() // before the decoding, or Verify would take what recognizers open for parts of the model
	tree, err := f.decodeModel()
	var skip *regexp.Regexp
	if f.dir != top.dir { // it has entered a snapshot
		skip = cacheBlobs()
	}
	before := s.decoded
	top.visitFiles(s, format, skip)
	if f.noModel && s.decoded > before && (!s.guards || s.depth > 0) {
		tree, err = new(nested.Dict), nil
	}
	return tree, cmp.Or(err, f.dir.Scope().Canceled())
}

// visitMembers visits the members of an archive that has format's signature but not its extension. One member may cause that signature.
func (f *folder) visitMembers(s *survey, format codec.Codec) {
	var skip *regexp.Regexp
	if format.Name() == (pth.Codec{}).Name() {
		if !archivePattern().MatchString(f.dir.Name()) { // such as weights.th
			return
		}
		skip = torchMembers()
	}
	f.visitFiles(s, f.format(), skip)
}

// visitFiles visits the files of the folder and its subfolders that have not been decoded yet.
// format is the one that reads the whole folder, or nil.
func (f *folder) visitFiles(s *survey, format codec.Codec, skip *regexp.Regexp) {
	if resolved, err := filepath.EvalSymlinks(f.dir.Name()); err == nil && f.dir.OnSystem() && !s.note(resolved+string(os.PathSeparator)) {
		return // a link has led here again
	}
	names, err := f.dir.List()
	if err != nil && f.dir.OnSystem() {
		s.visit(f.dir.Name(), nil, fault.InFile(err, f.dir.Name()))
	} else if err != nil {
		s.visit(f.dir.Name(), nil, nil)
		names = f.usualFiles()
	}
	if _, ok := format.(distcp.Codec); ok {
		names = slices.DeleteFunc(names, checkpointParts().MatchString)
	}
	if owns := codec.TraitsOf(format).OwnsFile; owns != nil {
		f.owns = owns
	}
	// Indexes come first, so that their shards are decoded only once.
	for _, index := range []bool{true, false} {
		for _, name := range names {
			skipped := name == ".git/" || skip != nil && skip.MatchString(name) || f.isLaterPart(name, names)
			if f.routeOf(name).index == index && !skipped && f.dir.Scope().Canceled() == nil {
				f.visitEntry(s, name)
			}
		}
	}
}

// usualFiles stands in for a listing. It returns which of the names that Hugging Face's libraries try are there.
func (f *folder) usualFiles() []string {
	names := []string{trainingArguments}
	for _, m := range checkpoint.Models {
		names = slices.Concat(names, m.Files(""), m.Files(f.dir.Scope().Variant))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		in, err := f.find(name)
		return in == nil && err == nil
	})
}

// isLaterPart reports whether name is part of a split file whose first part, which opens them all, is among names.
func (f *folder) isLaterPart(name string, names []string) bool {
	if codec.TraitsOf(f.routeOf(name).format).ShardOption == nil || !partPattern().MatchString(name) {
		return false
	}
	return slices.ContainsFunc(names, func(other string) bool {
		part := partPattern().FindStringSubmatch(other)
		return part != nil && part[1] == "1" && other != name && partless(other) == partless(name)
	})
}

// visitEntry visits a file, or all that is in a subfolder.
func (f *folder) visitEntry(s *survey, name string) {
	name, listedAsFolder := strings.CutSuffix(name, "/")
	entry, err := f.dir.Subfolder(name)
	if err != nil {
		s.visit(name, nil, fault.InFile(err, f.dir.Name()))
		return
	}
	if _, seen := s.seen.Load(entry.Name()); seen {
		return
	}
	if !listedAsFolder && f.owns != nil && f.owns(name) && !f.routeOf(name).isBinary() { // a chunk may start like any file
		s.visit(entry.Name(), nil, nil)
		return
	}
	decode, isFolder := f.inspect(name)
	if isFolder {
		sub := &folder{Registry: f.Registry, dir: entry}
		var format codec.Codec
		if f.owns != nil {
			sub.owns = func(file string) bool { return f.owns(name + "/" + file) }
		}
		if !sub.isOwned() {
			format = sub.format()
		}
		sub.visitFiles(s, format, nil)
		if format == nil {
			return
		}
		decode = decoding(format)
	}
	if decode == nil {
		s.visit(entry.Name(), nil, nil)
		return
	}
	// A load of its own frees each file's memory before the next.
	s.depth++
	opened, err := source.Open(f.dir.Entry(name), f.entryScope(), decode)
	s.depth--
	if errors.Is(err, fault.ErrUnknownFormat) && f.routeOf(name).format == nil { // as in an archive of images
		s.visit(entry.Name(), nil, nil)
		return
	}
	if err == nil {
		defer opened.Close() // it is only read
	}
	s.decoded++
	s.visit(entry.Name(), (*codec.File)(opened), err)
}

// isOwned reports whether the folder is a part of the folder format around it.
func (f *folder) isOwned() bool {
	if f.owns == nil {
		return false
	}
	names, _ := f.dir.List() // visitFiles reports the error
	return slices.ContainsFunc(names, f.owns)
}

// entryScope returns the scope for a file beside the model. Options that apply only to the model are left out.
func (f *folder) entryScope() *scope.Scope {
	sc := f.dir.Scope().Fresh()
	sc.Variant = ""
	sc.AllValues = false
	sc.RequireNothing()
	return sc
}

package registry

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/file/archive"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/textfile"
)

// inspect returns how to decode an entry of the folder, or nil if Python would not load it.
func (f *folder) inspect(name string) (decode source.Decode, isFolder bool) {
	if f.isSpecial(name) {
		return nil, false
	}
	to := f.routeOf(name)
	if strings.HasPrefix(name, "._") { // an AppleDouble file, whose extension is that of the file it describes
		to = route{}
	}
	var loadable bool
	err := f.probe(name, func(in *source.Source) (err error) {
		if isFolder = in.IsFolder(); !isFolder {
			to, loadable, err = f.judge(in, name, to)
		}
		return err
	})
	switch {
	case isFolder:
		return nil, true
	case err != nil: // opening it will report the error; only a broken link with no binary extension is skipped
		loadable = to.isBinary() || !errors.Is(err, fs.ErrNotExist)
	case !loadable && f.isPlainPickle(name, to.isBinary()):
		to, loadable = route{format: pickle.Codec{}}, true
	}
	if !loadable {
		return nil, false
	}
	to.inFolder = true
	return func(in *source.Source) (any, error) { return f.decodeByContent(in, to) }, false
}

// isBinary reports whether a name says that its file is of a binary format.
func (to route) isBinary() bool { return to.format != nil && !codec.TraitsOf(to.format).Text }

// judge reports whether a file's name or signature makes it one to load, and by which route.
func (f *folder) judge(in *source.Source, name string, to route) (_ route, loadable bool, err error) {
	head, err := in.Head()
	if err != nil {
		return to, false, err
	}
	method := compress.Detect(head)
	_, _, isZFile := compress.ParseZFile(head)
	signed := f.recognize(in, to) != nil || archive.HasSignature(head) || method != nil && !method.Weak
	switch {
	case signed && to.isBinary() && !to.index:
		return to, true, nil
	case signed:
		return route{}, true, nil // a text's extension must not hide a pickle
	case to.index:
		return to, f.hasShards(name), nil
	case to.extension == ".bin" && !isUsualName(name): // many tools give this extension to raw bytes
		return to, len(head) == 0 || source.CheckBadDownload(head) != nil, nil
	case isZFile && sidePattern().MatchString(name): // joblib's bare elements
		return to, false, nil
	case to.format == (textfile.YAML{}):
		text, err := in.All()
		return to, bytes.IndexByte(text, '!') >= 0, err // only a tag can name a global
	}
	return to, to.isBinary() || archivePattern().MatchString(name), nil
}

// hasShards reports whether the named index is damaged, or one of its shards is there.
// A download of only one format's weights often has the other's index too.
func (f *folder) hasShards(name string) bool {
	index, err := f.object(name)
	return err != nil || slices.ContainsFunc(shardNames(index), func(shard string) bool {
		return !errors.Is(f.probe(shard, func(*source.Source) error { return nil }), fs.ErrNotExist)
	})
}

func isUsualName(name string) bool {
	return name == trainingArguments || slices.ContainsFunc(checkpoint.Models, func(m checkpoint.Model) bool {
		return strings.HasPrefix(name, m.Stem) && strings.HasSuffix(name, m.Extension)
	})
}

// isPlainPickle reports whether a file with no signature is a pickle of protocol 0 or 1 that names a global.
// Text can start like one, so it must be whole, unless its name says that it is no text.
func (f *folder) isPlainPickle(name string, binary bool) bool {
	hasGlobal := false
	sc := f.entryScope()
	sc.OnGlobal = func(string, string, bool) error {
		hasGlobal = true
		return nil
	}
	opened, err := source.Open(f.dir.Entry(name), sc, func(in *source.Source) (any, error) {
		return f.decodeByContent(in, route{format: pickle.Codec{}})
	})
	if err == nil {
		_ = opened.Close() // it was only read
	}
	return hasGlobal && (err == nil || binary)
}

// probe calls look on an entry of the folder, in a separate load that calls none of the caller's hooks.
func (f *folder) probe(name string, look func(*source.Source) error) error {
	sc := f.dir.Scope().Detached()
	sc.SetContext(f.dir.Scope().Context)
	_, err := source.Load(f.dir.Entry(name), sc, func(in *source.Source) (any, error) { return nil, look(in) })
	return cmp.Or(f.dir.Scope().Canceled(), err)
}

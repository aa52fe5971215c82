package tensortest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

// updating keeps parallel tests from losing each other's updates. Readers need no lock, since a save is atomic.
var updating sync.Mutex

// rewrite saves got at key, if what is there is replaceable, and keeps all else that the file holds.
func rewrite(path, key string, got any, replaceable func(old any) bool, s settings) error {
	updating.Lock()
	defer updating.Unlock()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return create(path, key, got, s.codec)
	}
	f, err := readFixture(path, s.codec)
	if err != nil {
		return err
	}
	return f.update(func(root *any) error {
		h := heir{old: *root, ignoreDType: s.ignoreDType, seen: map[any]bool{}}
		got, err := h.inherit(key, got)
		if err != nil {
			return err
		}
		return put(root, key, got, replaceable)
	})
}

func create(path, key string, got any, opts []codec.Option) error {
	if key == "" {
		return registry.Save(path, got, opts...)
	}
	root := new(nested.Dict)
	if err := insert(root, key, got); err != nil {
		return err
	}
	return registry.Save(path, root, opts...)
}

// fixture is a file that is being updated.
type fixture struct {
	path   string
	format string
	opts   []codec.Option
	method *compress.Method // around the whole file, or nil
	data   []byte           // inside that
}

func readFixture(path string, opts []codec.Option) (*fixture, error) {
	opened, err := registry.Open(path, opts...)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, notOneFile(err)
	}
	f := &fixture{path: path, format: opened.Format(), opts: opts, data: data}
	if method := compress.Detect(data); method != nil {
		// The file has opened, so after an error here it has the signature by chance.
		if inside, err := decompress(method, data); err == nil {
			f.method = method
			f.data = inside
		}
	}
	return f, nil
}

func notOneFile(cause error) error {
	return fmt.Errorf("an update needs one file that loads by itself, not a folder, shards or an archive: %w", cause)
}

func decompress(method *compress.Method, data []byte) ([]byte, error) {
	r, err := outer.NewReader(method, compress.Input{
		Reader:        bufio.NewReader(bytes.NewReader(data)),
		Memory:        math.MaxInt64,
		ReserveWindow: func(int64) error { return nil },
	})
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// update encodes the tree before and after edit. The difference between the
// two is what was asked for, and the format's style merges that into the file.
func (f *fixture) update(edit func(root *any) error) error {
	style, err := styleOf(f.format, f.data)
	if err != nil {
		return err
	}
	opts := slices.Concat(style.opts, f.opts, []codec.Option{codec.Format(f.format)})
	rest := bytes.NewReader(f.data) // a read takes only the first of several arrays or pickles
	root, err := registry.Read(rest, slices.Concat(f.opts, []codec.Option{codec.Format(f.format)})...)
	if err != nil {
		return notOneFile(err)
	}
	var before, after bytes.Buffer
	if err := registry.Write(&before, root, opts...); err != nil {
		return err
	}
	if err := edit(&root); err != nil {
		return err
	}
	if err := registry.Write(&after, root, opts...); err != nil {
		return err
	}
	end := len(f.data) - rest.Len()
	merged, err := style.merge(versions{f.data[:end], before.Bytes(), after.Bytes()})
	if err != nil {
		return err
	}
	return f.write(append(merged, f.data[end:]...))
}

func (f *fixture) write(data []byte) error {
	var compressor compress.NewWriter
	if f.method != nil {
		var err error
		if compressor, err = outer.WriterOf(f.method); err != nil {
			return err
		}
	}
	compressed := options.Set(func(c *sink.Compressor) { *c = sink.Compressor(compressor) })
	given := codec.Optional(f.opts...) // the encoding has checked them
	out, err := sink.Create(f.path, scope.New([]codec.Option{given, compressed}))
	if err != nil {
		return err
	}
	defer out.Abort()
	err = out.Encode(func(inside *sink.Sink) error {
		_, err := inside.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return out.Commit()
}

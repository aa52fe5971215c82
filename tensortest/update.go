package tensortest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

// updating keeps parallel tests from losing each other's updates. Readers need no lock, since a save is atomic.
var updating sync.Mutex

// rewrite saves got at key, and keeps the rest of the file. It fails if the old value is not replaceable.
func rewrite(path, key string, got any, replaceable func(old any) bool, s settings) error {
	updating.Lock()
	defer updating.Unlock()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return create(path, key, got, s.codec)
	} else if err != nil {
		return notOneFile(err)
	}
	old, several, err := openSide(path, s.codec)
	if err != nil {
		return err
	}
	if several {
		s.codec = append(slices.Clip(s.codec), codec.AllValues())
	}
	f := old.File
	_ = f.Close() // Windows cannot replace an open file
	root, err := registry.LoadBytes(data, append(slices.Clip(s.codec), codec.Format(f.Format()))...)
	if err != nil {
		return notOneFile(err)
	}
	edit := func() error {
		first := &root
		if values, _ := nested.Items(root); several {
			first = &values[0]
		}
		r := replacer{old: *first, ignoreDType: s.ignoreDType, seen: map[any]bool{}}
		got, err := r.inherit(key, got)
		if err != nil {
			return err
		}
		return put(first, key, got, replaceable)
	}
	if f.Format() == "npz" && zipfile.HasSignature(data) {
		return updateNPZ(path, data, &root, edit, s.codec)
	}
	style, err := styleOf(f.Format(), data)
	if err == nil {
		err = edit()
	}
	if err != nil {
		return err
	}
	// With MadeFrom, the save is refused if the file holds more than its tree does.
	return registry.Save(path, root, slices.Concat(s.codec, style, []codec.Option{codec.MadeFrom(f)})...)
}

func notOneFile(cause error) error {
	return fmt.Errorf("an update needs one file that loads by itself, not a folder, shards or an archive: %w", cause)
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

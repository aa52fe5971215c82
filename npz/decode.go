package npz

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/nested"
)

// Recognize reports whether src is a zip archive that is empty or has an .npy
// member, and is not one of PyTorch's.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	if err != nil || !zipfile.HasSignature(head) {
		return false
	}
	archive, err := zipfile.Read((*source.Source)(src))
	if err != nil {
		return strings.HasSuffix(zipfile.FirstName(head), suffix)
	}
	has := func(ending string) bool {
		return slices.ContainsFunc(archive.Entries, func(e zipfile.Entry) bool { return strings.HasSuffix(e.Name, ending) })
	}
	return len(archive.Entries) == 0 || has(suffix) && !has("/data.pkl")
}

// Decode implements [codec.Decoder].
func (Codec) Decode(src *codec.Source) (any, error) {
	in := (*source.Source)(src)
	archive, err := zipfile.Read(in)
	if err != nil {
		return nil, err
	}
	defer archive.Prefetch() //nolint:errcheck // it reads nothing
	members, err := openMembers(in, archive)
	if err != nil {
		return nil, err
	}
	root := new(nested.Dict)
	root.Grow(len(members))
	for _, m := range members {
		if _, taken := root.Get(m.key); taken {
			return nil, twoMembers(m.key)
		}
		value, err := m.value(in)
		if err != nil {
			return nil, m.storage.WrapErr(err)
		}
		root.Set(m.key, value)
		if m.header != nil && m.header.Pickled() {
			notePickled(root, m.key)
		}
	}
	return root, nil
}

func openMembers(in *source.Source, archive *zipfile.Archive) ([]member, error) {
	members := make([]member, len(archive.Entries))
	if err := in.Scope().CountValues(int64(len(members))); err != nil {
		return nil, err
	}
	const fewMembers = 16 // are not worth a goroutine
	workers := min(in.Scope().Parallelism(), 1+len(members)/fewMembers)
	if f, _ := in.File(); !f.Local() { // zipfile.Read has made it
		workers = in.Scope().InFlight()
	}
	for first := 0; first < len(members); {
		end, err := archive.PrefetchRun(first)
		if err != nil {
			return nil, err
		}
		err = parallel.Do(workers, end-first, func(i int) error { return members[first+i].open(archive, &archive.Entries[first+i]) })
		if err != nil {
			return nil, err
		}
		first = end
	}
	return members, nil
}

func twoMembers(key string) error {
	return fault.New(fault.ErrAmbiguous, "the members %s and %s have one key", fault.Quote(key), fault.Quote(key+suffix))
}

// member is an entry of the archive whose start has been read.
type member struct {
	key     string
	storage *storage.Storage
	header  *npyfile.Header // nil if it is no array
}

func (m *member) open(archive *zipfile.Archive, e *zipfile.Entry) error {
	name, err := e.Text()
	if err != nil {
		return err
	}
	m.key = strings.TrimSuffix(name, suffix)
	m.storage, err = archive.Storage(e)
	if err != nil {
		return err
	}
	head, err := m.head()
	if err == nil && npyfile.HasMagic(head) {
		m.header, err = npyfile.HeaderOf(m.storage, head)
	}
	return m.storage.WrapErr(err)
}

// head returns the member's first bytes: at least the magic string, and usually the whole header.
func (m *member) head() ([]byte, error) {
	const usualHeader = 128
	head, err := m.storage.Peek(make([]byte, usualHeader))
	needed := min(int64(len(npyfile.Magic)), m.storage.Size())
	if err != nil || int64(len(head)) >= needed {
		return head, err
	}
	r, err := m.storage.NewReader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	_, err = r.Read(head[:needed])
	return head[:needed], err
}

func (m *member) value(in *source.Source) (any, error) {
	if m.header == nil {
		in.Scope().Origin.PassOver("the name and form of its member " + fault.Quote(m.key) + ", which is no array")
		return array.Contents(m.storage)
	}
	return m.header.Open(in, m.storage)
}

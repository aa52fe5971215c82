package torch

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/big"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// The legacy stream is five pickles (a magic number, a version, facts about
// the machine, the value, the keys of its storages) and then the storages.
const (
	legacyVersion = int64(1001)
	magicDigits   = "119547037146038801333356"
	magicBinary   = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
	countSize     = 8
)

var magic, _ = new(big.Int).SetString(magicDigits, 10)

// IsLegacy reports whether a file that starts with head is a legacy stream, of any protocol.
func IsLegacy(head []byte) bool {
	if len(head) > 2 && head[0] == opcode.Proto {
		head = head[2:]
	}
	if len(head) > 9 && head[0] == opcode.Frame {
		head = head[9:]
	}
	return bytes.HasPrefix(head, []byte(magicBinary)) || bytes.HasPrefix(head, []byte("L"+magicDigits))
}

// ReadLegacy reads a stream from FromFile. Its value is still to be finalized.
func ReadLegacy(l *unpickle.Loader, in *unpickle.Input) (any, error) {
	var preamble [3]any
	for i := range preamble {
		var err error
		if preamble[i], err = l.Run(in, nil); err != nil {
			return nil, err
		}
		if n, ok := preamble[0].(*big.Int); !ok || n.Cmp(magic) != 0 {
			return nil, fault.Damaged("PyTorch's magic number is missing")
		}
	}
	if preamble[1] != legacyVersion {
		return nil, fault.Unsupported("version %.40s of PyTorch's legacy format is not known", nested.Repr(preamble[1]))
	}
	s := legacyStorages{loader: l, byKey: map[any]*Storage{}}
	root, err := l.Run(in, s.load)
	if err != nil {
		return nil, err
	}
	keys, err := l.Run(in, nil)
	if err != nil {
		return nil, err
	}
	return root, s.bind(keys, in)
}

type legacyStorages struct {
	loader *unpickle.Loader
	byKey  map[any]*Storage
}

// unbound backs a storage until its place in the file is known.
type unbound struct{ size int64 }

func (u unbound) Traits() storage.Traits { return storage.Traits{Stored: u.size} }

func (unbound) Open(storage.Request) (storage.Pass, error) {
	return nil, fault.Unsupported("the tensors of a legacy checkpoint cannot be read before the end of its pickle")
}

// Key returns a storage's key if it is one that PyTorch could have written.
func Key(v any) (any, error) {
	const longest = 256
	switch key := v.(type) {
	case int64:
		return v, nil
	case string:
		if len(key) <= longest {
			return v, nil
		}
	}
	return nil, fault.Damaged("%.100s is not the key of a storage", nested.Repr(v))
}

// BadID reports a persistent id that is not PyTorch's.
func BadID(id any) error {
	if text, _ := id.(string); strings.HasPrefix(text, "('storage', ") || strings.HasPrefix(text, "('module', ") {
		return fault.Unsupported("the checkpoint was saved with pickle_protocol=0, which PyTorch cannot load either; save it with another")
	}
	return fault.Damaged("the persistent id %.200s does not describe a storage", nested.Repr(id))
}

// load takes ("storage", class, key, location, count, view) or ("module", class, file, source).
func (s *legacyStorages) load(v any) (any, error) {
	id, _ := v.(nested.Tuple)
	switch {
	case len(id) >= 2 && id[0] == "module":
		return id[1], nil
	case len(id) != 5 && len(id) != 6 || id[0] != "storage":
		return nil, BadID(v)
	}
	key, err := Key(id[2])
	if err != nil {
		return nil, err
	}
	root := s.byKey[key]
	if root == nil || root.count == 0 { // empty ones can share a key, and differ in type
		root, err = NewStorage(s.loader, id[1], id[4])
		if err != nil {
			return nil, err
		}
		root.Bytes = storage.InMemory(nil, s.loader.Scope())
		if root.count > 0 {
			root.Bytes = storage.New(unbound{root.Size()}, root.Size(), s.loader.Scope())
		}
		s.byKey[key] = root
	}
	if len(id) == 5 || id[5] == nil {
		return root, nil
	}
	if view, _ := id[5].(nested.Tuple); len(view) == 3 {
		part, err := root.Part(view[1], view[2])
		if err != nil {
			return nil, err
		}
		return part, nil
	}
	return nil, BadID(v)
}

// bind gives each storage its bytes, which follow in the order of keys.
func (s *legacyStorages) bind(list any, in *unpickle.Input) error {
	keys, ok := nested.Items(list)
	if !ok || len(keys) != len(s.byKey) {
		return fault.Damaged("the pickle has %d storages, but the list of those that follow is %.100s", len(s.byKey), nested.Repr(list))
	}
	f := in.File()
	for _, key := range keys {
		key, err := Key(key)
		if err != nil {
			return err
		}
		root := s.byKey[key]
		delete(s.byKey, key)
		if root == nil {
			return fault.Damaged("the storage %s is listed twice, or is not in the pickle", nested.Repr(key))
		}
		offset, size := in.Offset(), root.Size()
		in.Skip(saturate.Add(countSize, size))
		if in.Err() != nil {
			return fault.AtOffset(fault.Truncated("the file ends inside the storage %s, of %d bytes", nested.Repr(key), size), offset)
		}
		stored, err := f.Member(storage.Member{Offset: offset, Stored: size, Size: size, End: in.Offset(), DataOffset: root.dataOffset})
		if err != nil {
			return err
		}
		root.Bytes.MoveTo(stored)
	}
	return nil
}

// dataOffset checks the count in front of a storage when it is read, so that opening the file need not.
func (s *Storage) dataOffset(r io.ReaderAt, m *storage.Member) (int64, error) {
	var count [countSize]byte
	if _, err := r.ReadAt(count[:], m.Offset); err != nil {
		return 0, fault.EOF(err, "a storage's size")
	}
	if n := binary.LittleEndian.Uint64(count[:]); n != uint64(s.count) {
		return 0, fault.AtOffset(fault.Damaged("a storage has %d elements, but the pickle says %d", n, s.count), m.Offset)
	}
	return m.Offset + countSize, nil
}

// embedded takes the bytes of a legacy stream, which is how a plain pickle holds a storage.
func (r reader) embedded(args nested.Tuple) (any, error) {
	in, err := r.FromBytes(args[0])
	if err != nil {
		return nil, err
	}
	return ReadLegacy(r.Loader, in)
}

// embed is the inverse of embedded.
func (w *Writer) embed(b *Block) *nested.Object {
	id := w.id(b)
	id.Args[0] = append(id.Args[0].(nested.Tuple), nil)
	sizes := nested.NewDict(nested.Entry{Key: "short", Value: int64(2)}, nested.Entry{Key: "int", Value: int64(4)},
		nested.Entry{Key: "long", Value: int64(4)})
	machine := nested.NewDict(nested.Entry{Key: "protocol_version", Value: legacyVersion},
		nested.Entry{Key: "little_endian", Value: true}, nested.Entry{Key: "type_sizes", Value: sizes})
	var head bytes.Buffer
	for _, v := range []any{magic, legacyVersion, machine, id, nested.NewList(b.Key)} {
		_ = pickler.New(&head, 2, scope.Default, func(any) (any, error) { return nil, nil }).Dump(v) // none of these can fail
	}
	start := binary.LittleEndian.AppendUint64(slices.Clip(head.Bytes()), uint64(b.count()))
	return pickler.Call("torch.storage", "_load_from_bytes", pickler.Payload{
		Size: int64(len(start)) + b.Size(),
		WriteTo: func(to io.Writer) error {
			if _, err := to.Write(start); err != nil {
				return err
			}
			return w.WriteBlock(to, b)
		},
	})
}

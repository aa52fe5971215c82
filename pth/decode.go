package pth

import (
	"bytes"
	"errors"
	"path"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/tarfile"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/internal/python"
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
)

// Recognize reports whether src is one of PyTorch's zip archives, a legacy stream, or a tar archive of the first releases.
func (Codec) Recognize(src *codec.Source) bool {
	in := (*source.Source)(src)
	head, err := in.Head()
	if err == nil && tarfile.HasSignature(head) {
		return isTarCheckpoint(in)
	}
	if err != nil || !zipfile.HasSignature(head) {
		return torch.IsLegacy(head)
	}
	archive, err := zipfile.Read(in)
	if err != nil { // Decode will say why
		first := zipfile.FirstName(head)
		return path.Base(first) == pickleName || path.Base(path.Dir(first)) == "data" && path.Ext(first) == ""
	}
	return slices.ContainsFunc(archive.Entries, func(e zipfile.Entry) bool { return isPickle(e) || isExport(e) || isPackage(e) })
}

// Decode implements [codec.Decoder].
func (Codec) Decode(src *codec.Source) (any, error) {
	in := (*source.Source)(src)
	f, err := in.File()
	if err != nil {
		return nil, err
	}
	head, err := in.Head()
	if err != nil {
		return nil, err
	}
	l := python.NewLoader(in)
	l.Checkpoint = true
	var root any
	switch {
	case zipfile.HasSignature(head):
		root, err = readZip(l, in)
	case torch.IsLegacy(head):
		stream := l.FromFile(f, 0, f.Size())
		root, err = torch.ReadLegacy(l, stream)
		if stream.Offset() < f.Size() {
			src.PassOver("what follows its first checkpoint")
		}
	case tarfile.HasSignature(head):
		root, err = readTar(l, in, f)
	default:
		err = notCheckpoint(head)
	}
	if err != nil {
		return nil, err
	}
	return l.Finalize(root)
}

func notCheckpoint(head []byte) error {
	const maxSignature = 32
	switch {
	case bytes.HasPrefix([]byte("PK\x03\x04"), head) || len(head) < maxSignature && head[0] == opcode.Proto && head[len(head)-1] != opcode.Stop:
		return fault.Truncated("a checkpoint cannot have only %d bytes", len(head))
	case len(head) > 1 && head[0] == opcode.Proto:
		return fault.New(errors.Join(fault.ErrDamaged, fault.ErrUnknownFormat), "this is a plain pickle, not a file of torch.save; load it with package pickle or registry")
	}
	return fault.Damaged("this is not a PyTorch checkpoint: it starts with %s", fault.Quote(string(head[:min(len(head), 8)])))
}

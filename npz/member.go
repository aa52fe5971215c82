package npz

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// ReadMember reads one array, into memory, from an archive that the caller has
// opened. The key may have its ".npy" or not. The checksum is verified.
func ReadMember(archive *zip.Reader, key string, opts ...codec.Option) (any, error) {
	for _, name := range []string{key + suffix, key} {
		if i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return f.Name == name }); i >= 0 {
			v, err := readMember(archive.File[i], opts)
			return v, fault.AtKey(err, name)
		}
	}
	return nil, fault.AtKey(errNoKey, key)
}

func readMember(f *zip.File, opts []codec.Option) (any, error) {
	r, err := f.Open()
	if err != nil {
		return nil, zipError(err)
	}
	defer r.Close()
	return source.Load(source.Stream(r), scope.New(opts), func(in *source.Source) (any, error) {
		in.Scope().UseFormat("npz", "npy")
		size, stored := min(f.UncompressedSize64, math.MaxInt64), min(f.CompressedSize64, math.MaxInt64)
		if err := in.Scope().Limits.CheckExpansion(int64(size), int64(stored)); err != nil {
			return nil, err
		}
		v, err := npyfile.Read(in)
		if err == nil {
			_, err = io.Copy(io.Discard, in.Reader()) // the checksum is compared at the end
		}
		return v, zipError(fault.EOF(err, "the member"))
	})
}

// zipError gives an error of archive/zip its kind.
func zipError(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case corrupt || errors.Is(err, zip.ErrChecksum) || errors.Is(err, zip.ErrFormat):
		return fault.Damaged("%w", err)
	case errors.Is(err, zip.ErrAlgorithm):
		return fault.Unsupported("%w", err)
	}
	return err
}

// WriteMember adds v, as npy.Write would write it, to an archive that the
// caller will close. The member is named key + ".npy". If v cannot be saved,
// nothing is added.
func WriteMember(archive *zip.Writer, key string, v any, opts ...codec.Option) error {
	return fault.AtKey(writeMember(archive, key, v, scope.New(opts)), key)
}

func writeMember(archive *zip.Writer, key string, v any, sc *scope.Scope) error {
	sc.Use(options.Compress)
	sc.UseFormat("npz", "npy")
	if err := sc.Check(options.Save); err != nil {
		return err
	}
	tree, size, err := prepare.Tree(v, sc, prepare.RulesFor(Codec{}, "", Codec{}.Traits().TypedScalars, sc))
	if err != nil {
		return err
	}
	f, err := npyfile.New(tree, sc)
	if err != nil {
		return err
	}
	if err := checkKey(key); err != nil {
		return err
	}
	header := &zip.FileHeader{Name: key + suffix, ModifiedDate: 1<<5 | 1} //nolint:staticcheck // 1980-01-01 with no extra field
	header.SetMode(0o600)
	if sc.Compress {
		header.Method = zip.Deflate
	}
	w, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	out := sink.New(w, sc)
	out.SetMeter(sc.NewMeter(size))
	if err := f.Write(out, out); err != nil {
		return err
	}
	return out.Commit()
}

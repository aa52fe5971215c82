package tensortest

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/registry"
)

// updateNPZ rewrites only the members that edit changes, since a save would turn every member
// into an .npy. It finds them by encoding the tree before and after. Data is the file's contents.
func updateNPZ(path string, data []byte, root *any, edit func() error, opts []codec.Option) error {
	old, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	_, before, err := encodeNPZ(*root, opts)
	if err == nil {
		err = edit()
	}
	if err != nil {
		return err
	}
	names, after, err := encodeNPZ(*root, opts)
	if err != nil {
		return err
	}
	sc := scope.New(opts)
	out, err := sink.Create(path, sc)
	if err != nil {
		return err
	}
	defer out.Abort()
	w := zip.NewWriter(out)
	for _, f := range old.File {
		name := strings.TrimSuffix(strings.ReplaceAll(f.Name, `\`, "/"), ".npy") + ".npy"
		unchanged := before[name] == nil || bytes.Equal(before[name], after[name])
		switch {
		case f.FileInfo().IsDir(): // Copy refuses one that is deflated
			err = errors.Join(err, addMember(w, f.Name, false, nil))
		case unchanged && sc.Compress:
			contents, readErr := readMember(f)
			err = errors.Join(err, readErr, addMember(w, f.Name, true, contents))
		case unchanged:
			err = errors.Join(err, w.Copy(f))
		case after[name] != nil:
			err = errors.Join(err, addMember(w, f.Name, sc.Compress || f.Method == zip.Deflate, after[name]))
		}
	}
	deflate := sc.Compress || isDeflated(data)
	for _, name := range names {
		if before[name] == nil {
			err = errors.Join(err, addMember(w, name, deflate, after[name]))
		}
	}
	if err := errors.Join(err, w.SetComment(old.Comment), w.Close()); err != nil {
		return err
	}
	return out.Commit()
}

// encodeNPZ returns the members that a save of tree would write.
func encodeNPZ(tree any, opts []codec.Option) (names []string, contents map[string][]byte, err error) {
	var data bytes.Buffer
	if err := registry.Write(&data, tree, append(slices.Clip(opts), codec.Format("npz"))...); err != nil {
		return nil, nil, err
	}
	r, err := zip.NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()))
	contents = map[string][]byte{}
	for i := 0; err == nil && i < len(r.File); i++ {
		names = append(names, r.File[i].Name)
		contents[names[i]], err = readMember(r.File[i])
	}
	return names, contents, err
}

func readMember(f *zip.File) ([]byte, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func addMember(w *zip.Writer, name string, deflate bool, contents []byte) error {
	header := &zip.FileHeader{Name: name, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)} // as NumPy does
	if deflate {
		header.Method = zip.Deflate
	}
	member, err := w.CreateHeader(header)
	if err == nil {
		_, err = member.Write(contents)
	}
	return err
}

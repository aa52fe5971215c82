package tensortest

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/zipfile"
)

// archive is a zip file in memory.
type archive struct {
	members  []member
	contents map[string][]byte // by name, with slashes for backslashes
	comment  string
}

type member struct {
	*zip.File
	name string // with slashes for backslashes
}

func unzip(data []byte) (archive, error) {
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return archive{}, err
	}
	a := archive{contents: map[string][]byte{}, comment: r.Comment}
	for _, f := range r.File {
		m := member{f, strings.ReplaceAll(f.Name, `\`, "/")}
		inside, err := f.Open()
		if err == nil {
			a.contents[m.name], err = io.ReadAll(inside)
		}
		if err != nil {
			return archive{}, err
		}
		a.members = append(a.members, m)
	}
	return a, nil
}

func (v versions) unzip() (old, before, after archive, err error) {
	old, errOld := unzip(v.old)
	before, errBefore := unzip(v.before)
	after, errAfter := unzip(v.after)
	return old, before, after, errors.Join(errOld, errBefore, errAfter)
}

func (a archive) hasDeflated() bool {
	return slices.ContainsFunc(a.members, func(m member) bool { return m.Method == zip.Deflate })
}

// mergeNPZ copies each member that has not changed. One that has keeps its name and its compression.
func mergeNPZ(v versions) ([]byte, error) {
	old, before, after, err := v.unzip()
	if err != nil {
		return nil, err
	}
	var merged bytes.Buffer
	w := zip.NewWriter(&merged)
	add := func(like zip.FileHeader, data []byte) error {
		inside, err := w.CreateHeader(&zip.FileHeader{Name: like.Name, Comment: like.Comment, Method: like.Method, Modified: like.Modified})
		if err == nil {
			_, err = inside.Write(data)
		}
		return err
	}
	for _, m := range old.members {
		name := strings.TrimSuffix(m.name, ".npy") + ".npy"
		was, loaded := before.contents[name]
		now, stays := after.contents[name]
		unchanged := !loaded || bytes.Equal(was, now)
		compress := after.hasDeflated() && m.Method != zip.Deflate // codec.Compress was given
		if compress {
			m.Method = zip.Deflate
		}
		switch {
		case m.FileInfo().IsDir(): // Copy refuses one that is deflated
			err = errors.Join(err, add(m.FileHeader, nil))
		case unchanged && compress:
			err = errors.Join(err, add(m.FileHeader, old.contents[m.name]))
		case unchanged:
			err = errors.Join(err, w.Copy(m.File))
		case stays:
			err = errors.Join(err, add(m.FileHeader, now))
		}
	}
	for _, m := range after.members {
		if _, known := before.contents[m.name]; known {
			continue
		}
		if old.hasDeflated() {
			m.Method = zip.Deflate
		}
		err = errors.Join(err, add(m.FileHeader, after.contents[m.name]))
	}
	err = errors.Join(err, w.SetComment(old.comment), w.Close())
	return merged.Bytes(), err
}

// The members of a checkpoint that hold its values, inside its one folder.
const (
	pickleName    = "data.pkl"
	storageFolder = "data/"
)

// mergeCheckpoint replaces the pickle and the storages, and keeps the folder's name and its other members.
func mergeCheckpoint(v versions) ([]byte, error) {
	old, before, after, err := v.unzip()
	if err != nil {
		return nil, err
	}
	folder, ours := old.folder(), after.folder()
	if err := checkEncoding(old, before); err != nil {
		return nil, err
	}
	var merged bytes.Buffer
	out := sink.New(&merged, scope.Default.Fresh())
	w := zipfile.NewWriter(out, zipfile.Torch)
	old.contents[folder+pickleName] = after.contents[ours+pickleName]
	for _, m := range old.members {
		if !strings.HasPrefix(m.name, folder+storageFolder) {
			err = errors.Join(err, w.AddBytes(m.name, old.contents[m.name]))
		}
	}
	for _, m := range after.members {
		if key, ok := strings.CutPrefix(m.name, ours+storageFolder); ok {
			err = errors.Join(err, w.AddBytes(folder+storageFolder+key, after.contents[m.name]))
		}
	}
	err = errors.Join(err, w.Close(), out.Commit())
	return merged.Bytes(), err
}

// folder returns the start of every name in a checkpoint.
func (a archive) folder() string {
	name, _, _ := strings.Cut(a.members[0].name, "/")
	return name + "/"
}

// checkLayout refuses a checkpoint that is not the zip file of torch.save.
func checkLayout(data []byte) error {
	if !zipfile.HasSignature(data) {
		return cannotKeep("PyTorch's legacy layout")
	}
	old, err := unzip(data)
	switch {
	case err != nil:
		return err
	case old.contents[old.folder()+"constants.pkl"] != nil, old.contents[old.folder()+pickleName] == nil:
		return cannotKeep("TorchScript, an exported program or an archive with no folder")
	case old.hasDeflated(), old.comment != "":
		return cannotKeep("the compression or the comment of a checkpoint that was zipped again")
	}
	return nil
}

// checkEncoding refuses a checkpoint whose values are not encoded as ours are.
func checkEncoding(old, before archive) error {
	folder, ours := old.folder(), before.folder()
	theirPickle, ourPickle := old.contents[folder+pickleName], before.contents[ours+pickleName]
	for _, name := range []string{"byteorder", ".storage_alignment"} {
		if note, ok := old.contents[folder+name]; ok && !bytes.Equal(note, before.contents[ours+name]) {
			return cannotKeep("this checkpoint's byte order or alignment")
		}
	}
	const protocolSize = 2
	if !bytes.HasPrefix(theirPickle, ourPickle[:protocolSize]) {
		return cannotKeep("a checkpoint's pickle protocol other than 2")
	}
	return checkPickle(versions{old: theirPickle, before: ourPickle})
}

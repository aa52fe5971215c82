package zipfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/test/check"
)

func write(t *testing.T, style Style, add func(*Writer)) []byte {
	var b bytes.Buffer
	out := sink.New(&b, scope.Default)
	w := NewWriter(out, style)
	add(w)
	check.OK(t, errors.Join(w.Close(), out.Commit()))
	return b.Bytes()
}

func read(data []byte) (*Archive, error) {
	f, err := source.Open(source.Bytes(data), scope.Default.Fresh(), func(in *source.Source) (any, error) { return Read(in) })
	if err != nil {
		return nil, err
	}
	return f.Root().(*Archive), nil
}

func contents(a *Archive, name string) ([]byte, error) {
	s, err := a.Storage(a.Find(name))
	if err != nil {
		return nil, err
	}
	return array.Contents(s)
}

func TestBothReadersAgree(t *testing.T) {
	members := map[string][]byte{"empty": {}, "a/é": []byte("hello"), "large": bytes.Repeat([]byte("0123456789"), 70000)}
	for _, style := range []Style{Stored, Deflated, Torch} {
		data := write(t, style, func(w *Writer) {
			for name, b := range members {
				size := int64(len(b))
				if style != Torch && name == "a/é" {
					size = UnknownSize
				}
				check.OK(t, w.Add(name, size, func(member io.Writer) error { return second(member.Write(b)) }))
			}
		})
		ours := check.Must(read(data))
		theirs := check.Must(zip.NewReader(bytes.NewReader(data), int64(len(data))))
		check.Equal(t, [2]int{len(ours.Entries), len(theirs.File)}, [2]int{3, 3})
		for _, f := range theirs.File {
			check.Equal(t, bytes.Equal(check.Must(io.ReadAll(check.Must(f.Open()))), members[f.Name]), true)
			check.Equal(t, bytes.Equal(check.Must(contents(ours, f.Name)), members[f.Name]), true)
			check.Equal(t, style == Deflated || check.Must(f.DataOffset())%Alignment == 0, true)
		}
	}
}

func second(_ int, err error) error { return err }

func TestMoreMembersThan16BitsCount(t *testing.T) {
	const n = 1<<16 + 1
	data := write(t, Stored, func(w *Writer) {
		for i := range n {
			check.OK(t, w.AddBytes(strconv.Itoa(i), []byte{byte(i >> 16)}))
		}
	})
	check.Equal(t, len(check.Must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File), n)
	check.Equal(t, check.Must(contents(check.Must(read(data)), "65536")), []byte{1})
}

func TestSizesPast32Bits(t *testing.T) {
	want := Entry{Name: "big", Size: 5 << 30, stored: 4 << 30, offset: 6 << 30}
	b := new(Writer).appendCentral(nil, &want)
	var got Entry
	check.Equal(t, check.Must(got.parse(b, string(b))), len(b))
	check.Equal(t, [3]int64{got.Size, got.stored, got.offset}, [3]int64{want.Size, want.stored, want.offset})
}

func zipped(comment string, headers ...zip.FileHeader) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, h := range headers {
		_, _ = check.Must(w.CreateHeader(&h)).Write([]byte("data")) // a folder takes none
	}
	_, _ = w.SetComment(comment), w.Close()
	return b.Bytes()
}

func TestLitterAndComments(t *testing.T) {
	a := check.Must(read(zipped(endSignature+strings.Repeat("\x00", 30),
		zip.FileHeader{Name: "d/"}, zip.FileHeader{Name: `d\x`}, zip.FileHeader{Name: "d/._x"}, zip.FileHeader{Name: "__MACOSX/d/x"})))
	check.Equal(t, len(a.Entries), 1)
	check.Equal(t, check.Must(a.Entries[0].Text()), "d/x")
}

func TestLegacyNames(t *testing.T) {
	const legacy = "\x82"
	field := append(append32([]byte{1}, crc32.ChecksumIEEE([]byte(legacy))), "é"...)
	extra := append(append16(nil, extraUnicode, uint16(len(field))), field...)
	check.Equal(t, check.Must(check.Must(read(zipped("", zip.FileHeader{Name: legacy, Extra: extra}))).Entries[0].Text()), "é")
	_, err := check.Must(read(zipped("", zip.FileHeader{Name: legacy}))).Entries[0].Text()
	check.Fails(t, err, errors.ErrUnsupported, "legacy encoding")
}

func TestBadArchives(t *testing.T) {
	_, err := read(zipped("", zip.FileHeader{Name: "a"}, zip.FileHeader{Name: "a"}))
	check.Fails(t, err, fault.ErrDamaged, "two members")
	_, err = read([]byte("plain text"))
	check.Fails(t, err, fault.ErrDamaged, "not a zip")
	_, err = contents(check.Must(read(zipped("", zip.FileHeader{Name: "a", Flags: flagEncrypted}))), "a")
	check.Fails(t, err, errors.ErrUnsupported, "encrypted")
	_, err = read(write(t, Stored, func(w *Writer) {
		check.OK(t, w.AddBytes("a", []byte("data")))
		w.entries = append(w.entries, w.entries[0])
		w.entries[1].Name = "b"
	}))
	check.Fails(t, err, fault.ErrDamaged, "overlap")
}

func TestSmallRunEndsWhereTheDirectoryGoesBackwards(t *testing.T) {
	entries := []Entry{
		{offset: 0, end: 100},
		{offset: 200, end: 1 << 20},
		{offset: 100, end: 200},
	}
	n, size := smallRun(entries)
	check.Equal(t, n, 1)
	check.Equal(t, size, int64(100))
}

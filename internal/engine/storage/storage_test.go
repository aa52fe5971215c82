package storage

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/test/check"
)

func fileOf(data []byte) *File {
	return NewFile("f.bin", bytes.NewReader(data), int64(len(data)), scope.Default.Fresh())
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func summed(data []byte, crc uint32) *Storage {
	size := int64(len(data))
	return check.Must(fileOf(data).Member(Member{Name: "w", Stored: size, Size: size, CRC: crc, HasCRC: true}))
}

func TestPiecesInAnyOrderAreVerified(t *testing.T) {
	const piece, pieces = 3, 4 * maxEdges // more edges than are kept
	data := noise(piece * pieces)
	read := func(s *Storage, order []int) error {
		pass := check.Must(s.Backing().Open(Request{Scope: s.Scope(), Whole: true}))
		defer pass.Release()
		for _, i := range order {
			check.OK(t, pass.Fill(make([]byte, piece), int64(i*piece)))
		}
		return pass.Finish()
	}
	for _, order := range [][]int{rand.New(rand.NewPCG(1, 2)).Perm(pieces), {5, 5, 6}, nil} {
		check.OK(t, read(summed(data, crc32.ChecksumIEEE(data)), order))
		check.Fails(t, read(summed(data, 1), order), fault.ErrDamaged, "CRC-32")
	}
}

func TestOverlappingPiecesAreVerified(t *testing.T) {
	data, random := noise(40), rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		pass := check.Must(summed(data, crc32.ChecksumIEEE(data)).Backing().Open(Request{Scope: scope.Default, Whole: true}))
		for range random.IntN(8) {
			from := random.IntN(len(data))
			check.OK(t, pass.Fill(make([]byte, random.IntN(len(data)-from+1)), int64(from)))
		}
		check.OK(t, pass.Finish())
	}
}

func TestASectionVerifiesItsWholeMember(t *testing.T) {
	data := []byte("header, data, trailer")
	crc := crc32.ChecksumIEEE(data)
	section := check.Must(summed(data, crc).Section(8, 4))
	got := make([]byte, 4)
	check.OK(t, section.ReadWhole(got, Request{Scope: scope.Default}))
	check.Equal(t, string(got), "data")
	data[len(data)-1]++
	check.Fails(t, section.ReadWhole(got, Request{Scope: scope.Default}), fault.ErrDamaged, "f.bin", `"w"`)
	_, err := section.Section(1, 4)
	check.Fails(t, err, fault.ErrTruncated)
}

func TestZlibMembers(t *testing.T) {
	data := bytes.Repeat([]byte("tensor"), 1000)
	var packed bytes.Buffer
	z := zlib.NewWriter(&packed)
	check.Must(z.Write(data))
	check.OK(t, z.Close())
	read := func(size int) ([]byte, error) {
		s, err := fileOf(packed.Bytes()).Member(Member{Stored: int64(packed.Len()), Size: int64(size), Method: Zlib})
		if err != nil {
			return nil, err
		}
		check.Equal(t, s.Backing().Traits(), Traits{Access: Sequential, Stored: int64(packed.Len()), Checksummed: true, Held: budget.Inflater})
		r := check.Must(s.NewReader())
		defer r.Close()
		return io.ReadAll(r)
	}
	check.Equal(t, check.Must(read(len(data))), data)
	_, err := read(len(data) - 1)
	check.Fails(t, err, fault.ErrDamaged, "holds more")
	_, err = read(1 << 30)
	check.Fails(t, err, fault.ErrTruncated, "cannot hold")
	packed.Bytes()[packed.Len()-1]++
	_, err = read(len(data))
	check.Fails(t, err, fault.ErrDamaged, "Adler-32")
}

func TestFetchedBytesServeOnlyTheReadsInsideThem(t *testing.T) {
	data := noise(20_000)
	f := fileOf(data)
	first, near, distant := check.Must(f.Stretch(0, 8)), check.Must(f.Stretch(100, 8)), check.Must(f.Stretch(10_000, 8))
	both, joinsNear := first.Extent(0, 8).Join(near.Extent(0, 8), 1<<20)
	_, joinsDistant := both.Join(distant.Extent(0, 8), 1<<20)
	check.Equal(t, []bool{joinsNear, joinsDistant}, []bool{true, false})
	r, got := NewRequest(scope.Default, false, 0), make([]byte, 8)
	check.OK(t, r.WithFetched(both, both.Size(), func(r Request) error {
		check.OK(t, f.Close())
		check.Fails(t, distant.ReadWhole(got, r), fs.ErrClosed, "f.bin")
		return near.ReadWhole(got, r)
	}))
	check.Equal(t, got, data[100:108])
	check.Fails(t, near.ReadWhole(got, r), fs.ErrClosed, "f.bin")
}

func TestAReadHeedsItsOwnContext(t *testing.T) {
	sc := scope.Default.Fresh()
	ctx, cancel := context.WithCancel(t.Context())
	sc.Context = ctx
	cancel()
	s := check.Must(fileOf(noise(8)).Stretch(0, 8))
	check.Fails(t, s.ReadWhole(make([]byte, 8), Request{Scope: sc}), context.Canceled)
	_, err := s.Direct()
	check.Fails(t, err, errors.ErrUnsupported, "not mapped")
}

func TestBypassingTheCacheAtAnyAlignment(t *testing.T) {
	data, path := noise(3*minDirect+777), filepath.Join(t.TempDir(), "f.bin")
	check.OK(t, os.WriteFile(path, data, 0o600))
	file := check.Must(os.Open(path))
	defer file.Close()
	sc := scope.Default.Fresh()
	sc.BypassCache = true
	f := NewFile(path, file, int64(len(data)), sc)
	room := make([]byte, len(data)+3*directPage)
	room = room[-mem.Address(room)%directPage:]
	places := []int{0, 1, 128, directPage - 1, directPage}
	for _, inMemory := range places {
		for _, inFile := range places {
			for _, n := range []int{minDirect, minDirect + 1, 2*minDirect + directPage - 1, len(data) - inFile} {
				clear(room)
				check.OK(t, f.Fill(room[inMemory:][:n], int64(inFile)))
				want := slices.Concat(make([]byte, inMemory), data[inFile:][:n], make([]byte, len(room)-inMemory-n))
				check.Equal(t, room, want)
			}
		}
	}
	check.OK(t, os.Truncate(path, int64(len(data)-1)))
	check.Fails(t, f.Fill(room[:len(data)], 0), fault.ErrTruncated)
}

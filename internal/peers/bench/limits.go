//go:build linux

package main

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// plainRead reads whole files into fresh huge pages, with no parsing.
type plainRead struct {
	readers  int
	stretch  int // what a reader takes at a turn
	piece    int // what it reads, and then sums, at once
	checksum bool
}

// readLimit reads on every core, in pieces that are summed while they are in the cache.
func readLimit(checksum bool) job {
	return localLimit(0, plainRead{readers: runtime.GOMAXPROCS(0), stretch: 4 << 20, piece: 256 << 10, checksum: checksum})
}

// directLimit reads past the page cache.
func directLimit(checksum bool) job {
	return localLimit(unix.O_DIRECT, plainRead{readers: 8, stretch: 4 << 20, piece: 4 << 20, checksum: checksum})
}

func localLimit(flags int, p plainRead) job {
	return unprepared(func(path string) digester {
		f := must(os.OpenFile(path, os.O_RDONLY|flags, 0))
		return p.read([]input{{path, f, int(must(f.Stat()).Size())}})
	})
}

// farLimit keeps 16 requests in flight. The files are opened before the clock starts.
func farLimit(c condition) job {
	return func(path string) func() digester {
		var inputs []input
		from := store(c)
		for _, name := range filesOf(must(filepath.Rel(*folder, path))) {
			f := must(from.Open(name))
			inputs = append(inputs, input{filepath.Join(*folder, name), f.(io.ReaderAt), int(must(f.Stat()).Size())})
		}
		return func() digester { return plainRead{readers: 16, stretch: 8 << 20, piece: 8 << 20}.read(inputs) }
	}
}

type input struct {
	path string
	io.ReaderAt
	size int
}

func (p plainRead) read(inputs []input) digester {
	var stretches []func()
	var contents [][]byte
	var sum atomic.Uint32
	for _, in := range inputs {
		// A direct read must ask for whole blocks, even at the end of the file.
		const block = 4096
		memory := must(unix.Mmap(-1, 0, (in.size+block-1)/block*block, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
		must(0, unix.Madvise(memory, unix.MADV_HUGEPAGE))
		contents = append(contents, memory[:in.size])
		for from := 0; from < in.size; from += p.stretch {
			stretches = append(stretches, func() {
				at := from
				for b := range slices.Chunk(memory[from:min(from+p.stretch, len(memory))], p.piece) {
					n, err := in.ReadAt(b, int64(at))
					at += n
					if at < in.size {
						must(0, err)
					}
					if p.checksum {
						sum.Add(crc32.ChecksumIEEE(b[:n]))
					}
				}
			})
		}
	}
	var next atomic.Int64
	var readers sync.WaitGroup
	for range p.readers {
		readers.Go(func() {
			for i := int(next.Add(1) - 1); i < len(stretches); i = int(next.Add(1) - 1) {
				stretches[i]()
			}
		})
	}
	readers.Wait()
	return func() uint32 {
		for i, in := range inputs {
			mustEqualFile(contents[i], in.path)
		}
		return sum.Load()
	}
}

// mustEqualFile checks a limit, which has no values to compare with those of the other sides.
func mustEqualFile(got []byte, path string) {
	f := must(os.Open(path))
	defer f.Close()
	want := must(unix.Mmap(int(f.Fd()), 0, int(must(f.Stat()).Size()), unix.PROT_READ, unix.MAP_SHARED))
	if !bytes.Equal(got, want) {
		panic(errors.New("the limit misread " + path))
	}
}

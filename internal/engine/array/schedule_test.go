package array

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/test/check"
)

const (
	mib       = 1 << 20
	roundTrip = time.Second // on synctest's clock, which moves only while every goroutine waits
)

// server is a remote file that takes a round trip for each request.
type server struct {
	data []byte
	file *storage.File

	mu                              sync.Mutex
	requests, bytes, active, atOnce int
}

func newServer(data []byte, opts ...func(*options.Options)) *server {
	s := &server{data: data}
	s.file = storage.NewFile("f", s, int64(len(data)), scope.New(append([]func(*options.Options){workersAndRequests(2, 4)}, opts...)))
	return s
}

func workersAndRequests(workers, requests int) func(*options.Options) {
	return func(o *options.Options) { o.Workers, o.Requests = workers, requests }
}

func withContext(ctx context.Context) func(*options.Options) {
	return func(o *options.Options) { o.SetContext(ctx) }
}

func (s *server) ReadAt(b []byte, offset int64) (int, error) {
	return s.ReadAtContext(context.Background(), b, offset)
}

func (s *server) ReadAtContext(ctx context.Context, b []byte, offset int64) (int, error) {
	s.mu.Lock()
	s.requests++
	s.bytes += len(b)
	s.active++
	s.atOnce = max(s.atOnce, s.active)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.active--
	}()
	select {
	case <-time.After(roundTrip):
		return copy(b, s.data[offset:]), nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *server) array(offset int, shape ...int) *Array {
	return check.Must(At(s.file, int64(offset), Layout{DType: dtype.Uint8, Shape: shape}))
}

// pattern has a period that is prime, so that misplaced bytes show.
func pattern(n int) []byte {
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte(i)
	}
	return bytes.Repeat(period, n/len(period)+1)[:n]
}

func streamed(q *Queue, a *Array) (all []byte, err error) {
	all = make([]byte, 0, a.Size())
	err = q.Stream(a, dtype.Native, func(piece []byte) error {
		all = append(all, piece...)
		return nil
	})
	return all, err
}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func sameBytes(t *testing.T, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) { // which is much faster than check.Equal
		check.Equal(t, got, want)
	}
}

func TestNeighboursShareRequests(t *testing.T) {
	for _, c := range []struct{ size, gap, requests int }{
		{100, 0, 1},
		{100, 4096, 1},
		{100, 4097, 64},
		{256 << 10, 0, 4},
	} {
		inBubble(t, fmt.Sprint(c), func(t *testing.T) {
			s := newServer(pattern(64 * (c.size + c.gap)))
			var reads []Read
			for i := range 64 {
				reads = append(reads, Read{Array: s.array((63-i)*(c.size+c.gap), c.size), Dst: make([]byte, c.size)})
			}
			check.OK(t, ReadAll(reads, dtype.Native))
			for i, r := range reads {
				sameBytes(t, r.Dst, s.data[(63-i)*(c.size+c.gap):][:c.size])
			}
			check.Equal(t, []int{s.requests, s.atOnce}, []int{c.requests, min(c.requests, 4)})
		})
	}
}

func TestEveryWayToReadKeepsRequestsInFlight(t *testing.T) {
	const rows, width = 1024, 64 << 10
	data := pattern(rows * width)
	ways := map[string]func(*server) ([]byte, error){
		"load":   func(s *server) ([]byte, error) { return s.array(0, rows, width).Bytes(dtype.Native) },
		"stream": func(s *server) ([]byte, error) { return streamed(new(Queue), s.array(0, rows, width)) },
		"stream of a join": func(s *server) ([]byte, error) {
			return streamed(new(Queue), check.Must(Concat(0, []*Array{s.array(0, 384, width), s.array(384*width, rows-384, width)})))
		},
		"save of small arrays": func(s *server) ([]byte, error) {
			q, all := &Queue{Save: scope.Default}, make([]byte, 0, len(data))
			var arrays []*Array
			for i := range rows {
				arrays = append(arrays, s.array(i*width, width))
			}
			q.Expect(arrays, dtype.Native)
			defer q.Close()
			for _, a := range arrays {
				all = append(all, check.Must(streamed(q, a))...)
			}
			return all, nil
		},
	}
	for name, read := range ways {
		inBubble(t, name, func(t *testing.T) {
			s, start := newServer(data), time.Now()
			sameBytes(t, check.Must(read(s)), data)
			check.Equal(t, []int{s.requests, s.bytes, s.atOnce}, []int{8, len(data), 4})
			check.AtMost(t, time.Since(start), 3*roundTrip)
		})
	}
}

func TestATakeKeepsRequestsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newServer(pattern(1000*1000)), time.Now()
		var rows []int
		var want []byte
		for i := range 40 {
			rows = append(rows, i*7%40*25)
			want = append(want, s.data[rows[i]*1000:][:1000]...)
		}
		sameBytes(t, check.Must(check.Must(s.array(0, 1000, 1000).Take(0, rows)).Bytes(dtype.Native)), want)
		check.Equal(t, []int{s.requests, s.bytes, s.atOnce}, []int{40, len(want), 4})
		check.Equal(t, time.Since(start), 10*roundTrip)
	})
}

func TestAStreamThatStopsEndsItsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, stop := newServer(make([]byte, 128*mib), workersAndRequests(1, 2)), errors.New("stop")
		check.Fails(t, s.array(0, len(s.data)).Stream(dtype.Native, func([]byte) error { return stop }), stop)
		check.Equal(t, s.active, 0)
		check.AtMost(t, s.requests, 3)
	})
}

func TestAJoinHeedsTheContextOfEachFile(t *testing.T) {
	ways := map[string]func(*Array) ([]byte, error){
		"load":   func(a *Array) ([]byte, error) { return a.Bytes(dtype.Native) },
		"stream": func(a *Array) ([]byte, error) { return streamed(new(Queue), a) },
		"take":   func(a *Array) ([]byte, error) { return check.Must(a.Take(0, []int{0, 199})).Bytes(dtype.Native) },
	}
	for name, read := range ways {
		for ended := range 2 {
			inBubble(t, fmt.Sprint(name, ended), func(t *testing.T) {
				contexts := []context.Context{t.Context(), t.Context()}
				ctx, cancel := context.WithTimeout(t.Context(), roundTrip/2)
				defer cancel()
				contexts[ended] = ctx
				first, second := newServer(pattern(100), withContext(contexts[0])), newServer(pattern(100), withContext(contexts[1]))
				joined := check.Must(Concat(0, []*Array{first.array(0, 100), second.array(0, 100)}))
				_, err := read(joined)
				check.Fails(t, err, context.DeadlineExceeded)

				// A later call's context replaces those of the files.
				_, err = read(joined.Under(scope.New([]func(*options.Options){withContext(t.Context())})))
				if name != "take" { // which makes a new array
					check.OK(t, err)
				}
			})
		}
	}
}

func TestAnErrorInASlabIsThatOfItsArray(t *testing.T) {
	var arrays []*Array
	for i := range 100 {
		data, summed := []byte{byte(i)}, []byte{byte(i)}
		if i == 70 {
			summed = nil
		}
		arrays = append(arrays, check.Must(BytesOf(store("remote", data, summed, scope.Default))))
	}
	q := &Queue{Save: scope.Default}
	q.Expect(arrays, dtype.Native)
	defer q.Close()
	for i, a := range arrays {
		got, err := streamed(q, a)
		if i == 70 {
			check.Fails(t, err, fault.ErrDamaged, "checksum")
			continue
		}
		check.OK(t, err)
		check.Equal(t, got, []byte{byte(i)})
	}
}

type panicking struct{}

func (panicking) ReadAt([]byte, int64) (int, error) { panic("in the reader") }

func TestAPanicWhileReadingAheadReachesTheCaller(t *testing.T) {
	defer func() { check.Equal(t, recover(), any("in the reader")) }()
	a := check.Must(At(storage.NewFile("f", panicking{}, 32*mib, scope.Default), 0, Layout{DType: dtype.Uint8, Shape: []int{32 * mib}}))
	_, _ = streamed(new(Queue), a)
}

// countingFilter counts the chunks that are decoded.
type countingFilter struct{ atomic.Int64 }

func (f *countingFilter) Decode(_, src []byte) ([]byte, error) {
	f.Add(1)
	return src, nil
}

// chunked returns a matrix of bytes in deflated chunks on a server.
func chunked(whole *Array, chunkShape []int, opts ...func(*options.Options)) (*Array, *server, *countingFilter) {
	var file bytes.Buffer
	starts := []int{0}
	z := check.Must(zlib.NewWriterLevel(&file, zlib.BestSpeed))
	for row := 0; row < whole.shape[0]; row += chunkShape[0] {
		for column := 0; column < whole.shape[1]; column += chunkShape[1] {
			chunk := check.Must(check.Must(whole.Slice(0, row, row+chunkShape[0], 1)).Slice(1, column, column+chunkShape[1], 1))
			z.Reset(&file)
			check.Must(z.Write(check.Must(chunk.Bytes(dtype.Native))))
			check.Must(0, z.Close())
			starts = append(starts, file.Len())
		}
	}
	s, decodes := newServer(file.Bytes(), opts...), new(countingFilter)
	return check.Must(OfChunks(Grid{
		Shape: whole.shape, Chunk: Layout{DType: dtype.Uint8, Shape: chunkShape}, Far: true,
		Stored: func() (int64, error) { return int64(file.Len()), nil },
		Find: func(_ context.Context, i int64) (Place, error) {
			filters := []storage.Filter{storage.Inflate{}, decodes}
			return Place{File: s.file, Chunk: storage.Chunk{Offset: int64(starts[i]), Stored: int64(starts[i+1] - starts[i]), Filters: filters}}, nil
		},
	}, s.file.Scope())), s, decodes
}

func matrix(rows, columns int) *Array {
	return check.Must(Wrap(pattern(rows*columns), dtype.Uint8, dtype.Native, []int{rows, columns}))
}

func TestBatchesFromManyGoroutinesDecodeEachChunkOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole := matrix(400, 300)
		a, s, decodes := chunked(whole, []int{100, 100})
		var running sync.WaitGroup
		for row := 0; row < 400; row += 10 {
			running.Go(func() {
				batch := func(a *Array) []byte { return check.Must(check.Must(a.Slice(0, row, row+10, 1)).Bytes(dtype.Native)) }
				check.Equal(t, batch(a), batch(whole))
			})
		}
		running.Wait()
		check.Equal(t, decodes.Load(), int64(12))

		requests, rows := s.requests, []int{399, 0, 250, 0}
		take := func(a *Array) ([]byte, error) { return check.Must(a.Take(0, rows)).Bytes(dtype.Native) }
		check.Equal(t, check.Must(take(a)), check.Must(take(whole)))
		check.Equal(t, []int{s.requests, int(decodes.Load())}, []int{requests, 12})

		check.OK(t, s.file.Close())
		_, err := take(a)
		check.Fails(t, err, nil, "closed")
	})
}

func TestAWholeReadFetchesAndDecodesOnceAndCachesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole := matrix(3000, 6000) // three slabs, which end inside chunks
		a, s, decodes := chunked(whole, []int{1500, 1000})
		for i := range 2 {
			sameBytes(t, check.Must(streamed(new(Queue), a)), whole.store.Memory())
			sameBytes(t, check.Must(a.Bytes(dtype.Native)), whole.store.Memory())
			check.Equal(t, []int{int(decodes.Load()), s.bytes}, []int{24 * (i + 1), 2 * len(s.data) * (i + 1)})
		}
	})
}

func TestViewsOfCompressedPiecesStreamAcrossSlabs(t *testing.T) {
	whole := matrix(3100, 3000)
	var pieces []*Array
	for column := 0; column < 3000; column += 1500 {
		data := check.Must(check.Must(whole.Slice(1, column, column+1500, 1)).Bytes(dtype.Native))
		pieces = append(pieces, check.Must(New(store("deflate", data, data, scope.Default), Layout{DType: dtype.Uint8, Shape: []int{3100, 1500}})))
	}
	joined := check.Must(Concat(1, pieces))
	flat := func(a *Array) *Array { return check.Must(a.Reshape([]int{-1})) }
	for name, view := range map[string]func(*Array) (*Array, error){
		"columns":    func(a *Array) (*Array, error) { return a.Slice(1, 7, 2990, 1) },
		"transposed": func(a *Array) (*Array, error) { return flat(check.Must(a.Permute([]int{1, 0}))), nil },
		"flat":       func(a *Array) (*Array, error) { return flat(a).Slice(0, 7, 9_000_001, 1) },
		"reshaped":   func(a *Array) (*Array, error) { return check.Must(a.Reshape([]int{3000, 3100})).Slice(1, 1, 3099, 1) },
		"nested":     func(a *Array) (*Array, error) { return Concat(1, slices.Repeat([]*Array{a}, 2)) },
	} {
		t.Run(name, func(t *testing.T) {
			sameBytes(t, check.Must(streamed(new(Queue), check.Must(view(joined)))), check.Must(check.Must(view(whole)).Bytes(dtype.Native)))
		})
	}
}

// A reader that is not safe for concurrent use relies on this.
func TestAFileKeepsItsBoundOnRequestsBesideOthers(t *testing.T) {
	const size = 4 * mib
	data := pattern(size)
	ways := map[string]func(first, second *Array) ([]byte, error){
		"join": func(first, second *Array) ([]byte, error) {
			return check.Must(Concat(0, []*Array{first, second})).Bytes(dtype.Native)
		},
		"stream of a join": func(first, second *Array) ([]byte, error) {
			return streamed(new(Queue), check.Must(Concat(0, []*Array{first, second})))
		},
		"batch": func(first, second *Array) ([]byte, error) {
			all := make([]byte, 2*size)
			return all, ReadAll([]Read{{Array: first, Dst: all[:size]}, {Array: second, Dst: all[size:]}}, dtype.Native)
		},
		"save": func(first, second *Array) ([]byte, error) {
			q := &Queue{Save: scope.Default}
			q.Expect([]*Array{first, second}, dtype.Native)
			defer q.Close()
			all := check.Must(streamed(q, first))
			return append(all, check.Must(streamed(q, second))...), nil
		},
	}
	for name, read := range ways {
		inBubble(t, name, func(t *testing.T) {
			first, second := newServer(data), newServer(data, workersAndRequests(1, 0))
			sameBytes(t, check.Must(read(first.array(0, size), second.array(0, size))), slices.Concat(data, data))
			check.Equal(t, second.atOnce, 1)
		})
	}
}

package array

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/flate"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/test/check"
)

// remote counts requests, and is not a kind of reader that is known to be local.
type remote struct {
	r               io.ReaderAt
	requests, bytes atomic.Int64
}

func (r *remote) ReadAt(b []byte, offset int64) (int, error) {
	r.requests.Add(1)
	r.bytes.Add(int64(len(b)))
	return r.r.ReadAt(b, offset)
}

const header = "header"

var backings = []string{"memory", "local", "remote", "deflate"}

// store puts data behind a header in a member whose CRC is that of summed.
func store(backing string, data, summed []byte, sc *scope.Scope) *storage.Storage {
	if backing == "memory" {
		return storage.InMemory(slices.Clone(data), sc)
	}
	stored := append([]byte(header), data...)
	m := storage.Member{Size: int64(len(stored)), HasCRC: true, CRC: crc32.ChecksumIEEE(append([]byte(header), summed...))}
	if backing == "deflate" {
		var packed bytes.Buffer
		w := check.Must(flate.NewWriter(&packed, flate.NoCompression))
		check.Must(w.Write(stored))
		check.Must(0, w.Close())
		stored, m.Method = packed.Bytes(), storage.Deflate
	}
	m.Stored = int64(len(stored))
	var r io.ReaderAt = bytes.NewReader(stored)
	if backing == "remote" {
		r = &remote{r: r}
	}
	return check.Must(check.Must(storage.NewFile("f", r, m.Stored, sc).Member(m)).Section(int64(len(header)), int64(len(data))))
}

// counting returns n int32 whose values are their indexes.
func counting(n int, order dtype.Order) []byte {
	data := make([]byte, 0, 4*n)
	for i := range uint32(n) {
		if order.Big {
			data = binary.BigEndian.AppendUint32(data, i)
		} else {
			data = binary.LittleEndian.AppendUint32(data, i)
		}
	}
	return data
}

// model is a view spelled out: the storage index of each element.
type model struct {
	shape  []int
	values []int64
}

func gather(shape, strides []int, offset int, source func(int) int64) model {
	m := model{shape: shape}
	var fill func(axis, at int)
	fill = func(axis, at int) {
		if axis == len(shape) {
			m.values = append(m.values, source(at))
			return
		}
		for i := range shape[axis] {
			fill(axis+1, at+i*strides[axis])
		}
	}
	fill(0, offset)
	return m
}

func (m model) strides() []int {
	strides, stride := make([]int, len(m.shape)), 1
	for i, dim := range slices.Backward(m.shape) {
		strides[i], stride = stride, stride*dim
	}
	return strides
}

func (m model) view(shape, strides []int, offset int) model {
	return gather(shape, strides, offset, func(at int) int64 { return m.values[at] })
}

// randomView applies the same view to a and m.
func randomView(r *rand.Rand, a *Array, m model) (*Array, model) {
	shape, strides := slices.Clone(m.shape), m.strides()
	switch op := r.IntN(3); {
	case op == 0 && len(shape) > 0:
		axis, step := r.IntN(len(shape)), 1+r.IntN(2)
		from := r.IntN(shape[axis]/2 + 1)
		to := shape[axis] - r.IntN((shape[axis]-from)/2+1)
		offset := from * strides[axis]
		shape[axis], strides[axis] = (to-from+step-1)/step, strides[axis]*step
		return check.Must(a.Slice(axis, from, to, step)), m.view(shape, strides, offset)
	case op == 1:
		axes, old := r.Perm(len(shape)), m.strides()
		for i, axis := range axes {
			shape[i], strides[i] = m.shape[axis], old[axis]
		}
		return check.Must(a.Permute(axes)), m.view(shape, strides, 0)
	}
	r.Shuffle(len(shape), func(i, j int) { shape[i], shape[j] = shape[j], shape[i] })
	if len(shape) > 1 && r.IntN(2) == 0 {
		shape = append(shape[2:], shape[0]*shape[1])
	}
	return check.Must(a.Reshape(shape)), model{shape, m.values}
}

func randomArray(r *rand.Rand, backing string, longest int) (*Array, model) {
	shape := make([]int, r.IntN(5))
	if longest > 100 {
		shape = []int{longest/2 + r.IntN(longest), 1 + r.IntN(2), longest/2 + r.IntN(longest)}
	} else {
		for i := range shape {
			shape[i] = r.IntN(longest)
		}
	}
	strides, offset := model{shape: shape}.strides(), 0
	if r.IntN(3) == 0 { // gaps, overlaps and repeats
		for i := range strides {
			strides[i] = r.IntN(strides[i] + 3)
		}
		offset = r.IntN(3)
	}
	m := gather(shape, strides, offset, func(at int) int64 { return int64(at) })
	order := dtype.Order{Big: r.IntN(2) == 0}
	data := counting(int(slices.Max(append(m.values, -1)))+1, order)
	sc := scope.Default.Fresh()
	sc.Workers, sc.MaxGap = 1+r.IntN(4), []int64{0, 16, 4096}[r.IntN(3)]
	l := Layout{DType: dtype.Int32, Order: order, Shape: shape, Offset: 4 * int64(offset), Strides: make([]int64, len(shape))}
	for i, stride := range strides {
		l.Strides[i] = 4 * int64(stride)
	}
	return check.Must(New(store(backing, data, data, sc), l)), m
}

func TestRandomViewsAgainstModel(t *testing.T) {
	for seed := range uint64(2016) {
		r, longest := rand.New(rand.NewPCG(seed, 1)), 7
		if seed >= 2000 {
			longest = 600 // several tiles and jobs
		}
		a, m := randomArray(r, backings[seed%4], longest)
		for range r.IntN(4) {
			a, m = randomView(r, a, m)
		}
		if r.IntN(2) == 0 {
			a = check.Must(a.Convert(dtype.Float64))
		}
		var streamed []byte
		check.OK(t, a.Stream(dtype.BigEndian, func(piece []byte) error { streamed = append(streamed, piece...); return nil }))
		again := check.Must(Wrap(streamed, a.dtype, dtype.BigEndian, a.shape))
		read := check.Must(Elements[int64](a, dtype.Int64))
		check.OK(t, Load([]*Array{a}))
		for i, got := range [][]int64{read, check.Must(Elements[int64](again, dtype.Int64)), check.Must(Elements[int64](a, dtype.Int64))} {
			if !slices.Equal(got, m.values) || !slices.Equal(a.shape, m.shape) {
				t.Fatalf("seed %d, %s: shape %v and strides %v give other elements", seed, []string{"read", "streamed", "loaded"}[i], a.shape, a.strides)
			}
		}
	}
}

func TestEveryWholeReadVerifies(t *testing.T) {
	const rows, columns = 700, 500
	good := counting(rows*columns, dtype.LittleEndian)
	bad := slices.Clone(good)
	bad[len(bad)/2] ^= 1
	for _, backing := range backings[1:] {
		for _, fortran := range []bool{false, true} {
			for _, data := range [][]byte{good, bad} {
				a := check.Must(New(store(backing, data, good, scope.Default), Layout{DType: dtype.Int32, Shape: []int{rows, columns}, Fortran: fortran}))
				halves := []Read{
					{Array: check.Must(a.Slice(0, 0, rows/2, 1)), Dst: make([]byte, len(good)/2)},
					{Array: check.Must(a.Slice(0, rows/2, rows, 1)), Dst: make([]byte, len(good)/2)},
				}
				_, whole := a.Bytes(dtype.Native)
				_, reshaped := check.Must(a.Reshape([]int{columns, rows})).Bytes(dtype.Native)
				streamed := a.Stream(dtype.Native, func([]byte) error { return nil })
				pieced := ReadAll(halves, dtype.Native)
				for _, err := range []error{whole, reshaped, streamed, pieced, Load([]*Array{halves[0].Array})} {
					if &data[0] == &good[0] {
						check.OK(t, err)
					} else {
						check.Fails(t, err, fault.ErrDamaged, "f: checksum")
					}
				}
			}
		}
	}
}

func TestSlicesReadLittle(t *testing.T) {
	const rows, columns = 1000, 2000
	for _, c := range []struct {
		axis, to        int
		gap             int64
		requests, bytes int64
	}{
		{0, 10, 4096, 1, 10 * columns * 4},
		{1, 20, 4096, rows, rows * 20 * 4},
		{1, 20, 8192, 2, (rows-2)*columns*4 + 2*20*4},
	} {
		r := &remote{r: bytes.NewReader(make([]byte, 4*rows*columns))}
		settings := scope.Default.Fresh()
		settings.MaxGap = c.gap
		a := check.Must(At(storage.NewFile("f", r, 4*rows*columns, settings), 0, Layout{DType: dtype.Float32, Shape: []int{rows, columns}}))
		check.Must(check.Must(a.Slice(c.axis, 0, c.to, 1)).Bytes(dtype.Native))
		check.Equal(t, []int64{r.requests.Load(), r.bytes.Load()}, []int64{c.requests, c.bytes})
	}
}

func TestMisfitIsNamedInTheView(t *testing.T) {
	data := make([]byte, 4*600*700)
	binary.LittleEndian.PutUint32(data[4*(650*600+512):], 300)
	a := check.Must(New(store("local", data, data, scope.Default), Layout{DType: dtype.Int32, Shape: []int{600, 700}, Fortran: true}))
	_, err := Elements[uint8](a, dtype.Uint8)
	check.Fails(t, err, fault.ErrType, "element [512 650] is 300, which uint8 cannot hold")
}

func TestViewsOutsideTheStorage(t *testing.T) {
	s := storage.InMemory(make([]byte, 24), scope.Default)
	for text, l := range map[string]Layout{
		"needs 28 bytes":     {Shape: []int{2, 3}, Offset: 4},
		"negative offset":    {Shape: []int{2}, Strides: []int64{-4}, Offset: 8},
		"needs 9223":         {Shape: []int{5}, Strides: []int64{1 << 62}},
		"has 2 strides":      {Shape: []int{2}, Strides: []int64{4, 4}},
		"negative dimension": {Shape: []int{-1}},
		"overflows":          {Shape: []int{1 << 30, 0, 1 << 30, 1 << 30}},
		"Limits.Rank":        {Shape: make([]int, 65)},
	} {
		l.DType = dtype.Float32
		_, err := New(s, l)
		check.Fails(t, err, nil, text)
	}
}

func TestExpansionCountsAllReadsTogether(t *testing.T) {
	sc := scope.Default.Fresh()
	sc.Limits.ExpandedBytes = 10_000
	s := storage.InMemory(make([]byte, 4), sc)
	a := check.Must(New(s, Layout{DType: dtype.Float32, Shape: []int{2000}, Strides: []int64{0}}))
	check.OK(t, CheckAlloc(0, a))
	check.Fails(t, CheckAlloc(0, a, a), fault.ErrLimit, "Limits.ExpandedBytes")
}

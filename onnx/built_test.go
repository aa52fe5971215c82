package onnx_test

// These tests build models field by field, for what the onnx package does not write.

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/onnx"
	"github.com/tensorio/tensorio/tensor"
)

const typeFloat, typeUint8, typeInt8, typeInt64, typeString, typeFloat16 = 1, 2, 3, 7, 8, 10

func message(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func text(number protowire.Number, s string) []byte { return message(number, []byte(s)) }

// integers is a list that is not packed.
func integers(number protowire.Number, values ...int64) (b []byte) {
	for _, v := range values {
		b = protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), uint64(v))
	}
	return b
}

func header(name string, dataType int64, dims ...int64) []byte {
	return slices.Concat(integers(1, dims...), integers(2, dataType), text(8, name))
}

func model(graph ...[]byte) []byte       { return message(7, graph...) }
func initializer(parts ...[]byte) []byte { return message(5, parts...) }
func scalar(name string, v byte) []byte {
	return append(header(name, typeUint8), message(9, []byte{v})...)
}

func constant(output string, attribute ...[]byte) []byte {
	return slices.Concat(text(2, output), text(4, "Constant"), message(5, attribute...))
}

func external(pairs ...string) []byte {
	b := integers(14, 1)
	for pair := range slices.Chunk(pairs, 2) {
		b = append(b, message(13, text(1, pair[0]), text(2, pair[1]))...)
	}
	return b
}

func load(data []byte, opts ...codec.Option) (any, error) {
	folder := fstest.MapFS{"m/model.onnx": {Data: data}, "m/sub/data": {Data: []byte{1, 2, 3, 4}}, "secret": {Data: []byte{9}}}
	return onnx.Load("m/model.onnx", append(opts, codec.FS(folder))...)
}

func TestUnusualModels(t *testing.T) {
	one, two := []byte{0, 0, 0x80, 0x3f}, []byte{0, 0, 0, 0x40}
	for name, c := range map[string]struct {
		data []byte
		want []string
	}{
		"floats in a run and alone": {
			model(initializer(header("w", typeFloat, 3), message(4, one, two), []byte{4<<3 | 5}, one)),
			[]string{"w float32[3] [1 2 1]"},
		},
		"bit patterns with and without a sign": {
			model(initializer(header("w", typeFloat16, 2), integers(5, 0xc000, -0x4000))),
			[]string{"w float16[2] [-2 -2]"},
		},
		"a negative int32 in five bytes": {
			model(initializer(header("w", typeInt8), integers(5, 0xffffffff))),
			[]string{"w int8[] [-1]"},
		},
		"packed dims": {
			model(initializer(message(1, []byte{1, 2}), header("w", typeUint8), message(9, []byte{3, 4}))),
			[]string{"w uint8[1 2] [3 4]"},
		},
		"a name that repeats": {
			model(initializer(scalar("w", 1)), initializer(scalar("w#1", 2)), initializer(scalar("w", 3))),
			[]string{"w#1 uint8[] [2]", "w uint8[] [3]", "+w#2 uint8[] [1]"},
		},
		"a constant of zero from a proto3 writer": {
			model(message(1, constant("c", text(1, "value_int"), integers(20, 2)))),
			[]string{"+c int64[] [0]"},
		},
		"a list of tensors": {
			model(message(1, text(2, "y"), message(5, text(1, "tables"), message(10, scalar("", 1)), message(10, scalar("", 2))))),
			[]string{"+y.tables.0 uint8[] [1]", "+y.tables.1 uint8[] [2]"},
		},
		"a function, where one constant is the caller's": {
			append(model(), message(25, text(1, "Gelu"),
				message(7, constant("c", message(5, scalar("", 1)))),
				message(7, constant("d", integers(20, 1), text(21, "alpha"))))...),
			[]string{"+Gelu.c uint8[] [1]"},
		},
		"training": {
			append(model(), message(20, message(2, initializer(scalar("step", 6))))...),
			[]string{"+training_info.0.algorithm.step uint8[] [6]"},
		},
		"external data with no length": {
			model(initializer(header("w", typeUint8, 2), external("location", "./sub/data", "offset", "1"))),
			[]string{"w uint8[2] [2 3]"},
		},
		"external data of no bytes": {
			model(initializer(header("w", typeUint8, 0), external("location", "unopened"))),
			[]string{"w uint8[0] []"},
		},
		"sparse with no entries": {
			model(message(15, message(1, header("s", typeFloat, 0)), integers(3, 2))),
			[]string{"s float32[2] [0 0]"},
		},
	} {
		t.Run(name, func(t *testing.T) { check.Equal(t, listing(t, check.Must(load(c.data))), c.want) })
	}
}

func TestAbsentExternalDataFailsOnlyItsTensors(t *testing.T) {
	data := model(
		initializer(header("w", typeUint8, 2, 3), external("location", "gone.data")),
		initializer(header("b", typeUint8, 1), external("location", "here.data")))
	f := check.Must(onnx.Open("x.onnx", codec.FS(fstest.MapFS{"x.onnx": {Data: data}, "here.data": {Data: []byte{5}}})))
	defer f.Close()
	w := check.Must(f.Tensor("w"))
	check.Equal(t, w.String(), "uint8[2 3]")
	_, err := tensor.Bytes(w)
	check.Fails(t, err, fs.ErrNotExist, "x.onnx", `"w"`, "gone.data")
	check.Equal(t, check.Must(tensor.Bytes(check.Must(f.Tensor("b")))), []byte{5})
}

func TestRefusals(t *testing.T) {
	w := header("w", typeUint8, 2)
	sparse := func(indices ...[]byte) []byte {
		return model(message(15, message(1, w, message(9, []byte{1, 2})), message(2, indices...), integers(3, 2, 2)))
	}
	for _, c := range []struct {
		data []byte
		kind error
		text string
	}{
		{integers(1, 8), codec.ErrDamaged, "no graph"},
		{model(initializer(scalar("w", 1)))[:9], codec.ErrTruncated, "truncated"},
		{model([]byte{5<<3 | 2, 9}), codec.ErrDamaged, "end of its message"},
		{model([]byte{5<<3 | 3}), codec.ErrDamaged, "does not start a field"},
		{model(integers(5, 1)), codec.ErrDamaged, "wire type"},
		{model(initializer(text(8, "w"))), codec.ErrDamaged, "no data type"},
		{model(initializer(header("w", typeUint8, -1))), codec.ErrDamaged, "negative"},
		{model(initializer(header("w", typeUint8, 1<<30, 1<<30, 1<<30))), codec.ErrDamaged, "more elements"},
		{model(initializer(w, message(9, []byte{1}))), codec.ErrDamaged, "needs 2 bytes, but has 1"},
		{model(initializer(w, integers(5, 1, 2, 3))), codec.ErrDamaged, "2 items, but has 3"},
		{model(initializer(w, integers(7, 1, 2))), codec.ErrDamaged, "2 items, but has 0"},
		{model(initializer(w, integers(5, 1, 256))), codec.ErrDamaged, "does not fit in 8 bits"},
		{model(initializer(header("w", typeInt64, 1<<30, 1<<20), integers(7, 1))), codec.ErrDamaged, "cannot hold"},
		{model(initializer(header("w", typeFloat, 1<<30, 1<<10))), codec.ErrDamaged, "no data"},
		{model(initializer(header("w", typeString, 2), text(6, "a"))), codec.ErrDamaged, "2 items, but has 1"},
		{model(initializer(w, external())), codec.ErrDamaged, "no location"},
		{model(initializer(w, external("location", "../secret"))), codec.ErrDamaged, "outside"},
		{model(initializer(w, external("location", "/secret"))), codec.ErrDamaged, "outside"},
		{model(initializer(w, external("location", "absent"))), fs.ErrNotExist, "absent"},
		{model(initializer(w, external("location", "sub/data", "offset", "-1"))), codec.ErrDamaged, "count of bytes"},
		{model(initializer(w, external("location", "sub/data", "length", "3"))), codec.ErrDamaged, "has 3"},
		{model(initializer(w, external("location", "sub/data", "offset", "3"))), codec.ErrTruncated, "sub/data"},
		{sparse(header("", typeInt64, 2), integers(7, 0, 4)), codec.ErrDamaged, "outside the shape"},
		{sparse(header("", typeInt64, 1), integers(7, 0)), codec.ErrDamaged, "do not fit"},
		{sparse(header("", typeInt64, 1<<30, 1<<10, 1)), codec.ErrDamaged, "no data"},
		{sparse(header("", typeInt64, 2, 2), integers(7, 0, 0, 0, 2)), codec.ErrDamaged, ""},
	} {
		tree, err := load(c.data)
		if err == nil { // coordinates are checked when the dense form is read
			_, err = tensor.Bytes(get(tree, "w"))
		}
		check.Fails(t, err, c.kind, c.text)
	}
}

func TestUnreadableTensorsDoNotBlockOthers(t *testing.T) {
	data := model(initializer(header("new", 99, 2)), initializer(header("part", typeUint8, 2), message(3)), initializer(scalar("w", 1)))
	f := check.Must(onnx.OpenReaderAt(bytes.NewReader(data), int64(len(data))))
	defer f.Close()
	check.Equal(t, check.Must(tensor.Bytes(check.Must(f.Tensor("w")))), []byte{1})
	for name, why := range map[string]string{"new": "data type 99", "part": "segments"} {
		_, err := tensor.Bytes(check.Must(f.Tensor(name)))
		check.Fails(t, err, errors.ErrUnsupported, name, why)
	}
}

func TestAmplificationIsRefused(t *testing.T) {
	graph := initializer(scalar("w", 1))
	for range 1001 {
		graph = message(1, text(2, "y"), message(5, message(6, graph)))
	}
	_, err := load(model(graph))
	check.Fails(t, err, codec.ErrLimit, "Depth")

	many := bytes.Repeat(initializer(scalar("w", 1)), 1000)
	_, err = load(model(message(1, text(2, strings.Repeat("y", 20_000)), message(5, message(6, many)))),
		codec.WithLimits(codec.Limits{HeaderBytes: 1 << 20}))
	check.Fails(t, err, codec.ErrLimit, "HeaderBytes")

	tied := bytes.Repeat(initializer(header("w", typeUint8, 4), external("location", "sub/data")), 100)
	check.Must(load(model(tied)))
	_, err = load(model(tied), codec.WithLimits(codec.Limits{ExpandedBytes: 100, ExpansionRatio: 10}))
	check.Fails(t, err, codec.ErrLimit, "ExpandedBytes")
}

// hollow is a file of zeros, but for some stretches. It counts its reads.
type hollow struct {
	stretches    map[int64][]byte
	reads, bytes int
}

func (h *hollow) ReadAt(b []byte, offset int64) (int, error) {
	h.reads++
	h.bytes += len(b)
	clear(b)
	for start, data := range h.stretches {
		if start < offset+int64(len(b)) && offset < start+int64(len(data)) {
			copy(b[max(start-offset, 0):], data[max(offset-start, 0):])
		}
	}
	return len(b), nil
}

func TestATerabyteOpensWithAReadForEachTensor(t *testing.T) {
	const tensors, each = 256, int64(1) << 32
	opening := func(number protowire.Number, size int64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.BytesType), uint64(size))
	}
	start := func(i int) []byte {
		fields := append(header(fmt.Sprintf("w%03d", i), typeFloat, 1<<15, 1<<15), opening(9, each)...)
		return append(opening(5, int64(len(fields))+each), fields...)
	}
	nodes := bytes.Repeat(message(1, text(2, "y"), text(4, "Add")), 100_000)
	stride := int64(len(start(0))) + each
	file := &hollow{stretches: map[int64][]byte{0: append(opening(7, int64(len(nodes))+tensors*stride), nodes...)}}
	size := int64(len(file.stretches[0]))
	for i := range tensors {
		file.stretches[size] = start(i)
		size += stride
	}
	f := check.Must(onnx.OpenReaderAt(file, size))
	defer f.Close()
	check.Equal(t, check.Must(f.Tensor("w255")).String(), "float32[32768 32768]")
	if file.reads > tensors+8 || file.bytes > 8<<20 {
		t.Errorf("opening took %d reads of %d bytes in all", file.reads, file.bytes)
	}
}

package safety_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

// costlyInput makes a file whose cost grows with n. At the given n it is past the limit of the tests.
type costlyInput struct {
	name string
	n    int
	make func(n int) string
}

var costlyInputs = []costlyInput{
	{"rank64.pt", 300_000, manyTensors},
	{"dicts.pkl", 2_000_000, pickledList("", "}")},
	{"sets.pkl", 1_000_000, pickledList("", "\x8f(K\x01\x90")},
	{"intkeys.pkl", 1_000_000, pickledList("", "}K\x01K\x01s")},
	{"objects.pkl", 1_000_000, pickledList("cm\nC\n\x94", "h\x00)\x81")},
	{"numbers.pkl", 4_000_000, pickledList("", "M\x01\x01")},
	{"bytes.pkl", 20_000, pickledList(long('B', 100_000)+"\x94", "h\x00")},
	{"strings.pkl", 40_000, pickledList(long('X', 100_000)+"\x94", "h\x00")},
	{"padding.pkl", 40_000, pickledList(long('X', 100_000), "\x8c\x01a")},
	{"byteskeys.pkl", 4000, pickledList(long('B', 60_000)+"\x94", "}h\x00Ns")},
	{"longkeys.pkl", 4000, pickledList(long('X', 60_000)+"\x94", "}h\x00Ns")},
	{"rows.pkl", 8000, pickledList("]("+strings.Repeat("K\x01", 1000)+"e\x94", "h\x00")},
	{"doubled.pkl", 22, doubled("K\x01")},
	{"doubleddicts.pkl", 18, doubled("}")},
	{"deep.pkl", 100_000, func(n int) string {
		return underKey("](" + strings.Repeat("}", n) + "e" + strings.Repeat("\x85", 990))
	}},
	{"integer.pt", 4_000_000, func(n int) string { return checkpoint(underKey(long(0x8b, n))) }},
	{"dicts.joblib", 2_000_000, func(n int) string { return compressed(zlib.NewWriter, pickledList("", "}")(n)) }},
	{"layers.json.gz", 400_000, func(n int) string {
		return compressed(gzip.NewWriter, `{"layers":[`+strings.Repeat("{},", n)+"{}]}")
	}},
	{"keys.json", 1_000_000, func(n int) string { return "{" + numbered(n, `"k%d":0,`) + `"a":0}` }},
	{"lines.jsonl.gz", 2_000_000, func(n int) string { return compressed(gzip.NewWriter, strings.Repeat("[]\n", n)) }},
	{"blank.txt.gz", 100 << 20, func(n int) string { return compressed(gzip.NewWriter, strings.Repeat("\r", n)) }},
	{"aliases.yaml", 6, yamlAliases},
	{"keyalias.yaml", 10_000, func(n int) string { return "a: &a " + longHex + "\nb: [" + strings.Repeat("{*a : 1},", n) + "]" }},
	{"keymerge.yaml", 10_000, func(n int) string {
		return "a: &a\n  ? " + longHex + "\n  : 1\nb: [" + strings.Repeat("{<<: *a},", n) + "]"
	}},
	{"dotted.safetensors", 512, func(n int) string { return emptyTensors(n, strings.Repeat(".a", 990), "0") }},
	{"rank64.safetensors", 200_000, func(n int) string { return emptyTensors(n, "", strings.Repeat("1,", 63)+"0") }},
	{"tensors.gguf", 400_000, ggufTensors},
	{"tensors.onnx", 400_000, onnxTensors},
	{"rows.bvecs.gz", 20_000_000, func(n int) string { return compressed(gzip.NewWriter, strings.Repeat("\x01\x00\x00\x00w", n)) }},
	{"row.bvecs", 100 << 20, func(n int) string { return long(0, n)[1:] }},
	{"tensors.npz", 100_000, savedTensors("npz")},
	{"tensors.mat", 100_000, savedTensors("mat")},
	{"zeros.npy.zst", 200 << 20, func(n int) string { return saved(make([]byte, n), "npy.zst") }},
	{"zeros.tar.gz", 200 << 20, func(n int) string { return compressed(gzip.NewWriter, tarred(1, saved(make([]byte, n), "npy"))) }},
	{"members.tar.gz", 200_000, func(n int) string { return compressed(gzip.NewWriter, tarred(n, "")) }},
	{"sidefiles.tar", 1_000_000, oneSideFile},
	{"zeros.zip", 200 << 20, func(n int) string { return zipped("a.pkl", "\x80\x04"+long('B', n)+".") }},
	costlyFixture("links.h5"),
	costlyFixture("unwritten.h5"),
	costlyFixture("unwritten_text.h5"),
	costlyFixture("cells_v73.mat"),
}

var longHex = "0x" + strings.Repeat("7", 100_000)

func costlyFixture(name string) costlyInput {
	return costlyInput{name, 1, func(int) string { return string(check.Must(os.ReadFile(filepath.Join(testdata, "costly", name)))) }}
}

func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// long is a pickle's instruction with a length and that many bytes.
func long(opcode byte, n int) string {
	return string(binary.LittleEndian.AppendUint32([]byte{opcode}, uint32(n))) + strings.Repeat("w", n)
}

func underKey(value string) string { return "\x80\x04}\x8c\x06layers" + value + "s." }

func pickledList(first, each string) func(int) string {
	return func(n int) string { return underKey("](" + first + strings.Repeat(each, n) + "e") }
}

// doubled makes tuples, each of which holds the next one twice.
func doubled(leaf string) func(int) string {
	return func(n int) string { return underKey(leaf + strings.Repeat("2\x86", n)) }
}

func manyTensors(n int) string {
	ones := "(" + strings.Repeat("K\x01", 64) + "t"
	rebuild := "ctorch._utils\n_rebuild_tensor_v2\n\x94((Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x01tQK\x00" + ones + ones + "\x89}t\x94R"
	padding := strings.Repeat("N0", 12) // so that only Limits.Memory refuses it
	return checkpoint(pickledList(rebuild, padding+"h\x00h\x01R")(n))
}

func checkpoint(pickled string) string {
	return zipped("a/data.pkl", pickled, "a/version", "3\n", "a/data/0", "\x00\x00\x00\x00")
}

// zipped takes names and contents in turn.
func zipped(members ...string) string {
	var file strings.Builder
	w := zip.NewWriter(&file)
	for i := 0; i < len(members); i += 2 {
		check.Must(io.WriteString(check.Must(w.Create(members[i])), members[i+1]))
	}
	check.Must(0, w.Close())
	return file.String()
}

func tarred(n int, contents string) string {
	var file strings.Builder
	w := tar.NewWriter(&file)
	for i := range n {
		check.Must(0, w.WriteHeader(&tar.Header{Name: fmt.Sprintf("%d/a.npy", i), Size: int64(len(contents))}))
		check.Must(io.WriteString(w, contents))
	}
	check.Must(0, w.Close())
	return file.String()
}

func compressed[W io.WriteCloser](newWriter func(io.Writer) W, contents string) string {
	var file strings.Builder
	w := newWriter(&file)
	check.Must(io.WriteString(w, contents))
	check.Must(0, w.Close())
	return file.String()
}

func yamlAliases(levels int) string {
	text := "a0: &a0 [1,1,1,1,1,1,1,1,1,1]\n"
	for i := range levels {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return text
}

func emptyTensors(n int, suffix, shape string) string {
	header := "{" + strings.TrimSuffix(numbered(n, `"%d`+suffix+`":{"dtype":"F32","shape":[`+shape+`],"data_offsets":[0,0]},`), ",") + "}"
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header
}

// ggufTensors have one float each.
func ggufTensors(n int) string {
	const alignment = 32
	file := bytes.NewBufferString("GGUF")
	put := func(values ...any) {
		for _, v := range values {
			check.Must(0, binary.Write(file, binary.LittleEndian, v))
		}
	}
	put(uint32(3), uint64(n), uint64(0))
	for i := range n {
		put(uint64(8), fmt.Appendf(nil, "t%07d", i), uint32(1), uint64(1), uint32(0), uint64(i*alignment))
	}
	put(make([]byte, -file.Len()&(alignment-1)+n*alignment))
	return file.String()
}

// onnxTensors have 64 axes, and no element.
func onnxTensors(n int) string {
	const modelGraph, graphInitializer, tensorDims, tensorName = 7, 5, 1, 8
	const version, isFloat = "\x08\x08", "\x10\x01"
	field := func(to []byte, number protowire.Number, contents []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), contents)
	}
	dims := append(bytes.Repeat([]byte{1}, 63), 0)
	var graph []byte
	for i := range n {
		graph = field(graph, graphInitializer, field(field([]byte(isFloat), tensorDims, dims), tensorName, fmt.Append(nil, "t", i)))
	}
	return string(field([]byte(version), modelGraph, graph))
}

func saved(v any, format string) string { return string(check.Must(written(v, codec.Format(format)))) }

func savedTensors(format string) func(int) string {
	return func(n int) string {
		tensors := map[string]any{}
		for i := range n {
			tensors[fmt.Sprint("t", i)] = tensor.Scalar(float32(i))
		}
		return saved(tensors, format)
	}
}

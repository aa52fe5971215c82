package pickle_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/pickle/"

func load(name string, args ...any) any {
	return check.Must(pickle.Load(fixtures + fmt.Sprintf(name, args...) + ".pkl"))
}

func at[T any](tree any, path string) T { return check.Must(nested.Find(tree, path)).(T) }

// listing spells each leaf, and a tensor with its bytes.
func listing(tree any) string {
	var lines []string
	err := nested.Walk(tree, func(path string, leaf any) error {
		text := nested.Repr(leaf)
		if t, ok := leaf.(*tensor.Tensor); ok {
			text = fmt.Sprintf("%s %v %x", t.DType(), t.Shape(), check.Must(tensor.Bytes(t)))
		}
		lines = append(lines, path+": "+text)
		return nil
	})
	return check.Must(strings.Join(lines, "\n"), err)
}

func TestBuiltins(t *testing.T) {
	const want = `{'none': None, 'bools': (True, False), ` +
		`'ints': [0, 255, 256, 65536, -1, 2147483648, -9223372036854775808, 18446744073709551616, -1180591620717411303424], ` +
		`'floats': [1.5, -0.0, 1e+300, inf], 'text': 'é\\\n\x00€😀\ud800', 'bytes': [b'', b'\x00\xff', b'\x80'], 'complex': (1-2j), ` +
		`'tuples': [(), (1,), (1, 2, 3, 4)], 'sets': [{1}, frozenset({2}), set()], (1, 'a'): {None: 1, 2.5: 2, b'k': 3}}`
	for protocol := range 6 {
		check.Equal(t, nested.Repr(load("builtins%d", protocol)), want)
	}
}

func checkGraph(t *testing.T, tree any) {
	t.Helper()
	node, knot := at[*nested.Object](tree, "node"), at[nested.Tuple](tree, "knot")
	inner := knot[0].(*nested.List).Items[0].(nested.Tuple)
	check.Equal(t, []bool{
		at[*nested.List](tree, "a") == at[*nested.List](tree, "b"),
		at[*nested.Object](node, "me") == node,
		at[*nested.List](node, "array.0.owner") == at[*nested.List](node, "array"),
		&inner[0] == &knot[0],
	}, []bool{true, true, true, true})
}

func TestSharingAndCycles(t *testing.T) {
	for _, protocol := range []int{0, 2, 5} {
		checkGraph(t, load("graph%d", protocol))
	}
}

func TestStandardLibrary(t *testing.T) {
	const want = `ordered.b: 1
ordered.a: 2
default.k.0: 1
counter.a: 2
counter.b: 1
deque.0: 1
deque.1: 2
args.lr: 0.5
date: datetime.date(b'\x07\xe8\x01\x1f')
decimal: decimal.Decimal('1.5')
range: builtins.range(0, 3, 1)
settings.k: 1
steps.0: 1
steps.1: 2`
	for _, protocol := range []int{0, 2, 5} {
		tree := load("library%d", protocol)
		check.Equal(t, listing(tree), want)
		check.Equal(t, at[*nested.Object](tree, "args").Class.String(), "argparse.Namespace")
		check.Equal(t, nested.Repr(at[*nested.List](tree, "deque").Origin), "collections.deque((), 5)")
	}
}

func TestArrays(t *testing.T) {
	const want = `c: int16 [2 3] 000001000200030004000500
fortran: int16 [2 3] 000001000200030004000500
permuted: uint8 [3 2 2] 0006010702080309040a050b
big: float64 [2 3] 0000000000000000000000000000f03f0000000000000040000000000000084000000000000010400000000000001440
scalar: float32 [] 00002040
empty: bool [0 2] 
text: U2 [2] 6100000000000000e9000000ac200000
dates: datetime64[25s] [1] `
	for _, name := range []string{"arrays0", "arrays2", "arrays5", "numpy1"} {
		tree := load("%s", name)
		got, _, _ := strings.Cut(listing(tree), "\nrecords")
		check.Equal(t, got[:len(got)-16], want)
		check.Equal(t, check.Must(tensor.Times(at[*tensor.Tensor](tree, "dates")))[0].Format("2006-01-02"), "2024-01-31")
		records := at[*tensor.Tensor](tree, "records")
		check.Equal(t, check.Must(tensor.Values[int](check.Must(records.Field("id")))), []int{258})
		check.Equal(t, check.Must(tensor.Values[int](check.Must(records.Field("xy")))), []int{1, 2})
		check.Equal(t, check.Must(tensor.Strings(check.Must(records.Field("tag")))), []string{"x"})
	}
}

func TestOtherNumPyValues(t *testing.T) {
	check.Equal(t, listing(load("others")), `scalars.0: True
scalars.1: -3
scalars.2: 18446744073709551615
scalars.3: 0.5
scalars.4: 1.5
scalars.5: 1j
scalars.6: 'é'
scalars.7: ''
scalars.8: b'ab'
scalars.9: datetime64[D] [] 294d000000000000
ragged.0.0: int8 [2] 0001
ragged.1.0: 'x'
item.k: 1
strings.0: 'a'
strings.1: 'bc'
mixed.0.0: 1
mixed.0.1: 'a'
masked.data: int8 [2] 0102
masked.mask: bool [2] 0001
masked.fill_value: None
matrix: int8 [1 2] 0102
bfloat16: bfloat16 [1] c03f
int4: numpy._core.multiarray._reconstruct(numpy.ndarray, (0,), b'b')`)
}

func TestSmallFixtures(t *testing.T) {
	for name, want := range map[string]string{
		"python2":    "0: " + nested.Repr("a\xff\nA'\\") + "\n1: " + nested.Repr("\xc3(") + "\n2: 5\n3: True\n4.k: 1\n5.x: 2\n6: uint8 [2] c3a9",
		"torch":      "t: float32 [2 2] 00000000000000400000803f00004040\np: float32 [2] 000000000000803f",
		"classes":    "0: __main__.Outer.Inner()\n1.x: 1\n2: __main__.Keyed(1)\n3: __main__.Outer",
		"persistent": "0: ('elsewhere')",
	} {
		check.Equal(t, listing(load("%s", name)), want)
	}
	check.Equal(t, nested.Repr(at[*nested.Object](load("classes"), "2").Keywords), "{'k': 2}")
}

func TestStreamIsNotReadPastTheEnd(t *testing.T) {
	data := check.Must(os.ReadFile(fixtures + "several.pkl"))
	for _, r := range []io.Reader{bytes.NewReader(data), iotest.OneByteReader(bytes.NewReader(data)), bufio.NewReader(bytes.NewReader(data))} {
		for protocol := range 6 {
			check.Equal(t, nested.Repr(check.Must(pickle.Read(r))), fmt.Sprintf("[%d]", protocol))
		}
		_, err := pickle.Read(r)
		check.Fails(t, err, io.EOF)
	}
	var errs []error
	for _, err := range pickle.All(bytes.NewReader(data[:len(data)-1])) {
		errs = append(errs, err)
	}
	check.Equal(t, len(errs), 6)
	check.Fails(t, errors.Join(errs...), codec.ErrTruncated)
}

func TestLargeValues(t *testing.T) {
	values := make([]uint8, 3<<20)
	for i := range values {
		values[i] = uint8(i * 7)
	}
	tree := map[string]any{"a": check.Must(tensor.New(values)), "b": values[:1<<17], "c": strings.Repeat("é", 1<<16)}
	for protocol := 2; protocol <= 5; protocol++ {
		data := save(tree, pickle.Protocol(protocol))
		input := &check.CountingReader{ReaderAt: bytes.NewReader(data)}
		f := check.Must(pickle.OpenReaderAt(input, int64(len(data)), codec.Workers(1)))
		if protocol > 2 && input.Bytes() > 1<<20 {
			t.Errorf("Open read %d bytes", input.Bytes())
		}
		for _, got := range []any{f.Root(), check.Must(pickle.LoadBytes(data)), check.Must(pickle.Read(bytes.NewReader(data)))} {
			check.Equal(t, check.Must(tensor.Values[uint8](at[*tensor.Tensor](got, "a"))), values)
			check.Equal(t, at[[]byte](got, "b"), values[:1<<17])
			check.Same(t, at[string](got, "c"), tree["c"])
		}
		check.OK(t, f.Close())
	}
}

const bytesType = "cnumpy\ndtype\n(Vu1\ntR(K\x03V|\nNNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"

func TestRefusals(t *testing.T) {
	array := "cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n)tR"
	objectType := strings.Replace(bytesType, "u1", "O8", 1)
	bigType := "cnumpy\ndtype\n(Vi4\nI00\nI01\ntR(I3\nV>\nNNNI-1\nI-1\nI0\ntb"
	union := "cnumpy\ndtype\n(VV4\nI00\nI01\ntR(I3\nV|\nN(Va\nVb\nt(Va\n(" + bytesType + "I0\ntVb\n(" + bigType + "I0\ntdI4\nI1\nI16\ntb"
	for _, c := range []struct {
		data string
		kind error
		text string
	}{
		{array + "(I1\n(I1\nt" + union + "I00\nC\x04\x01\x00\x00\x00tb.", errors.ErrUnsupported, "fields that overlap"},
		{"\x80\x04\x8e\x00\x00\x00\x00\x00\x01\x00\x00", codec.ErrTruncated, "1099511627776"},
		{"\x80\x02\xff", codec.ErrDamaged, "at byte 2: 0xff is not an opcode"},
		{"h\x07.", codec.ErrDamaged, "memo has no entry 7"},
		{"K\x01", codec.ErrTruncated, "truncated"},
		{".", codec.ErrDamaged, "stack"},
		{"K\x01(\x85.", codec.ErrDamaged, "stack"},
		{"t.", codec.ErrDamaged, "mark"},
		{"}]Ns.", codec.ErrDamaged, "[] cannot be a key"},
		{"}(Nu.", codec.ErrDamaged, "no value"},
		{"NNa.", codec.ErrDamaged, "None cannot be appended to"},
		{"K\x01)R.", codec.ErrDamaged, "1 cannot be called"},
		{"ca\nb\nNR.", codec.ErrDamaged, "tuple of arguments"},
		{"ca\nb\n}b.", codec.ErrDamaged, "cannot be given a state"},
		{"\x8c\x01\xff.", codec.ErrDamaged, "UTF-8"},
		{"T\xff\xff\xff\xff.", codec.ErrDamaged, "negative"},
		{"V\\u12\n.", codec.ErrDamaged, "escape"},
		{"S'a\n.", codec.ErrDamaged, "quotes"},
		{"I1x\n.", codec.ErrDamaged, "integer"},
		{"\x80\x06N.", errors.ErrUnsupported, "protocol 6"},
		{"\x82\x01.", errors.ErrUnsupported, "extension"},
		{"cjoblib.numpy_pickle\nNDArrayWrapper\n)\x81}Vfilename\nVx.npy\nsb.", errors.ErrUnsupported, "by its path"},
		{array + "(K\x01K\x03\x85" + bytesType + "\x89C\x02abtb.", codec.ErrDamaged, "needs 3 bytes, but has 2"},
		{array + "(K\x01J\xff\xff\xff\x7fK\x00\x86" + objectType + "\x89]tb.", codec.ErrLimit, "SharedValues"},
		{"}" + array + "\x85Ns.", codec.ErrDamaged, "cannot be a key"},
		{strings.Repeat("]", 1001) + strings.Repeat("a", 1000) + ".", codec.ErrLimit, "Depth"},
		{"cnumpy.core.numeric\n_frombuffer\nq\x00(C\x00" + bytesType + "K\x00\x85VC\ntq\x01" + strings.Repeat("h\x00h\x01R", 50_000) + ".", codec.ErrLimit, "SharedValues"},
		{"ctorch._utils\n_rebuild_parameter\nq\x00(cnumpy.core.numeric\n_frombuffer\n(C\x00" + bytesType + "K\x00\x85VC\ntR\x89Ntq\x01" + strings.Repeat("h\x00h\x01R", 100_000) + ".", codec.ErrLimit, "SharedValues"},
		{"cnumpy.core.multiarray\n_reconstruct\nq\x00(cnumpy\nndarray\n)tq\x01(K\x01K\x00\x85" + bytesType + "\x89C\x00tq\x02" + strings.Repeat("h\x00h\x01Rh\x02b", 50_000) + ".", codec.ErrLimit, "SharedValues"},
		{"}N" + strings.Repeat("2\x86", 100) + "Ns.", codec.ErrLimit, "SharedValues"},
		{"c_codecs\nencode\nq\x00(V" + strings.Repeat("x", 50_000) + "\nVlatin1\ntq\x01" + strings.Repeat("h\x00h\x01R", 5000) + ".", codec.ErrLimit, "SharedValues"},
	} {
		_, err := pickle.LoadBytes([]byte(c.data))
		check.Fails(t, err, c.kind, c.text)
		_, err = pickle.Read(strings.NewReader(c.data))
		check.Fails(t, err, c.kind, c.text)
	}
	for name, text := range map[string]string{"bad_buffers.pkl": "out-of-band", "bad_zlib.pkl": "joblib"} {
		_, err := pickle.Load(fixtures + name)
		check.Fails(t, err, errors.ErrUnsupported, name, text)
	}
	_, err := pickle.LoadBytes([]byte(strings.Repeat("]", 1000) + strings.Repeat("a", 999) + "."))
	check.OK(t, err)
	_, err = pickle.LoadBytes([]byte("(NNNNl."), codec.WithLimits(codec.Limits{Values: 3}))
	check.Fails(t, err, codec.ErrLimit, "Values")
}

// Python shares the bytes of equal one-byte scalars, so each takes little of the file.
func TestManyScalarsAreNotTakenForArrays(t *testing.T) {
	const n = 100_000
	first := "cnumpy.core.multiarray\nscalar\nq\x00" + bytesType + "q\x01C\x01\x07q\x02\x86R"
	v := check.Must(pickle.LoadBytes([]byte("(" + first + strings.Repeat("h\x00h\x01h\x02\x86R", n-1) + "l.")))
	items, _ := nested.Items(v)
	check.Equal(t, len(items), n)
	check.Equal(t, items[n-1], any(int64(7)))
}

func TestSparseMemo(t *testing.T) {
	tree := check.Must(pickle.LoadBytes([]byte("(K\x01r\xff\xff\xff\xffK\x02q\x01K\x03q\x01K\x04\x94j\xff\xff\xff\xffh\x01h\x02l.")))
	check.Equal(t, nested.Repr(tree), "[1, 2, 3, 4, 1, 3, 4]")
}

func TestGlobalsAreHeardAtAnyDepth(t *testing.T) {
	var heard []string
	hear := codec.OnGlobal(func(g nested.Global, understood bool) error {
		heard = append(heard, fmt.Sprint(g, " ", understood))
		return nil
	})
	check.Must(pickle.Load(fixtures+"torch.pkl", hear))
	check.Equal(t, heard, []string{
		"torch._utils._rebuild_tensor_v2 true", "torch.storage._load_from_bytes true", "torch.FloatStorage true",
		"collections.OrderedDict true", "torch._utils._rebuild_parameter true",
	})
	_, err := pickle.LoadBytes([]byte("c__builtin__\neval\n(V1\ntR."), codec.KnownGlobalsOnly())
	check.Fails(t, err, errors.ErrUnsupported, "builtins.eval")
	_, err = pickle.LoadBytes([]byte("N.N.cposix\nsystem\n."), codec.KnownGlobalsOnly())
	check.Fails(t, err, errors.ErrUnsupported, "posix.system")
	_, err = pickle.LoadBytes([]byte("N.\xff"), codec.KnownGlobalsOnly())
	check.OK(t, err)
	_, err = pickle.Load(fixtures+"arrays5.pkl", codec.KnownGlobalsOnly())
	check.OK(t, err)
}

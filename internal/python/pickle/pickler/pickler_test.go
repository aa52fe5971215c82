package pickler

import (
	"bytes"
	"io"
	"math/big"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func keep(any) (any, error) { return nil, nil }

func dump(v any, protocol int) (string, error) {
	var b strings.Builder
	err := New(&b, protocol, scope.Default, keep).Dump(v)
	return b.String(), err
}

// writes checks the instructions between PROTO and STOP.
func writes(t *testing.T, v any, protocol int, want string) {
	t.Helper()
	got, err := dump(v, protocol)
	check.OK(t, err)
	if want = "\x80" + string(rune(protocol)) + want + "."; got != want {
		t.Errorf("got %.200q for %.100s, want %.200q", got, nested.Repr(v), want)
	}
}

func entry(key, value any) *nested.Dict { return nested.NewDict(nested.Entry{Key: key, Value: value}) }

func TestScalarsAreAsPythonWritesThem(t *testing.T) {
	huge := new(big.Int).Lsh(big.NewInt(1), 70)
	for want, v := range map[string]any{
		"N":                 nil,
		"\x88":              true,
		"K\xff":             int64(255),
		"M\x00\x01":         int64(256),
		"J\x00\x00\x01\x00": int64(65536),
		"J\xff\xff\xff\xff": int64(-1),

		"\x8a\t\x00\x00\x00\x00\x00\x00\x00\x00@":    huge,
		"\x8a\t\x00\x00\x00\x00\x00\x00\x00\x00\xc0": new(big.Int).Neg(huge),
		"G?\xf8\x00\x00\x00\x00\x00\x00":             1.5,
		"X\x02\x00\x00\x00éq\x00":                    "é",
		"C\x01\xff":                                  []byte{0xff},
	} {
		writes(t, v, 3, want)
	}
}

func TestProtocol2WritesBytesAsLatin1(t *testing.T) {
	const first = "c_codecs\nencode\nq\x00X\x02\x00\x00\x00ÿX\x06\x00\x00\x00latin1q\x01\x86R"
	long := bytes.Repeat([]byte{'a', 0xe9}, frameSize)
	second := "h\x00X\x00\x00\x03\x00" + strings.Repeat("aé", frameSize) + "h\x01\x86Rq\x02"
	writes(t, nested.Tuple{[]byte{0xff}, long}, 2, first+second+"\x86q\x03")
}

func TestSharedValuesAndCyclesUseTheMemo(t *testing.T) {
	list := nested.NewList("a", "a", nil)
	list.Items[2] = list
	writes(t, list, 3, "]q\x00(X\x01\x00\x00\x00aq\x01h\x01h\x00e")

	// The tuple is built inside its own list, so the outer copy is popped.
	tuple := nested.Tuple{nested.NewList(nil)}
	tuple[0].(*nested.List).Items[0] = tuple
	writes(t, tuple, 3, "]q\x00(h\x00\x85q\x01e\x850h\x01")
}

func TestObjects(t *testing.T) {
	writes(t, Call("m", "f", int64(1)), 3, "cm\nf\nq\x00K\x01\x85Rq\x01")
	o := &nested.Object{Class: nested.Global{Module: "m", Name: "C"}, Construction: nested.Allocated, State: entry(nil, true)}
	writes(t, o, 3, "cm\nC\nq\x00)\x81q\x01}q\x02(N\x88ub")
}

func TestLargeValuesLieBetweenFrames(t *testing.T) {
	large := strings.Repeat("x", frameSize)
	const before, after = "\x95\x04\x00\x00\x00\x00\x00\x00\x00K\x01K\x02", "\x95\x04\x00\x00\x00\x00\x00\x00\x00\x94\x87\x94"
	writes(t, nested.Tuple{int64(1), int64(2), large}, 4, before+"X\x00\x00\x01\x00"+large+after)
}

func TestReducerReplacesATensorOnce(t *testing.T) {
	var b strings.Builder
	w := tensor.Scalar(float32(1))
	p := New(&b, 3, scope.Default, func(any) (any, error) { return Call("m", "f"), nil })
	check.OK(t, p.Dump(nested.Tuple{w, w}))
	check.Equal(t, b.String(), "\x80\x03cm\nf\nq\x00)Rq\x01h\x01\x86q\x02.")
}

func TestRefusalsGiveThePath(t *testing.T) {
	for cause, v := range map[string]any{
		"cannot hold a tensor": tensor.Scalar(float32(1)),
		"as a key":             entry(nested.Tuple{nested.NewList()}, nil),
		"no module and name":   Name("os\nsystem", "x"),
		"MATLAB object":        Call("MATLAB", "table"),
	} {
		_, err := dump(entry("a", nested.NewList(nil, v)), 2)
		check.Fails(t, err, fault.ErrType, `"a.1"`, cause)
	}
}

func TestFailingWriter(t *testing.T) {
	r, w := io.Pipe()
	check.OK(t, r.Close())
	check.Fails(t, New(w, 2, scope.Default, keep).Dump(nil), io.ErrClosedPipe)
}

package unpickle_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
)

// decoder runs a function with a loader that knows only the given classes.
type decoder struct {
	classes map[string]*unpickle.Class
	run     func(*unpickle.Loader) (any, error)
}

func (decoder) Name() string         { return "test" }
func (decoder) Extensions() []string { return nil }

func (d decoder) Decode(src *codec.Source) (any, error) {
	return d.run(unpickle.NewLoader((*source.Source)(src), func(*unpickle.Loader) unpickle.Resolver {
		return func(g nested.Global) *unpickle.Class { return d.classes[g.String()] }
	}))
}

// decode gives the source a dummy file, since each test makes its own input.
func (d decoder) decode(opts ...codec.Option) (any, error) {
	return codec.LoadBytes(d, []byte("."), opts...)
}

func input(l *unpickle.Loader, pickle string) *unpickle.Input {
	return l.FromReader(strings.NewReader(pickle), int64(len(pickle)))
}

func load(pickle string, classes map[string]*unpickle.Class, opts ...codec.Option) (any, error) {
	return decoder{classes, func(l *unpickle.Loader) (any, error) { return run(l, input(l, pickle), nil) }}.decode(opts...)
}

func run(l *unpickle.Loader, in *unpickle.Input, persistent func(any) (any, error)) (any, error) {
	v, err := l.Run(in, persistent)
	if err != nil {
		return nil, err
	}
	return l.Finalize(v)
}

func TestScalars(t *testing.T) {
	for pickle, want := range map[string]any{
		"N.":                 nil,
		"I01\n.":             true,
		"I00\n.":             false,
		"\x88.":              true,
		"I-12\n.":            int64(-12),
		"K\xff.":             int64(255),
		"M\xff\xff.":         int64(65535),
		"J\xfe\xff\xff\xff.": int64(-2),
		"L7L\n.":             int64(7),
		"\x8a\x00.":          int64(0),
		"\x8a\x02\x00\x80.":  int64(-32768),
		"\x8a\x08\x00\x00\x00\x00\x00\x00\x00\x80.":     int64(math.MinInt64),
		"\x8a\x09\x00\x00\x00\x00\x00\x00\x00\x80\x00.": new(big.Int).Lsh(big.NewInt(1), 63),
		"F-1.5\n.":                           -1.5,
		"Finf\n.":                            math.Inf(1),
		"G\x3f\xd0\x00\x00\x00\x00\x00\x00.": 0.25,
		"S'a\\n\\x41'\n.":                    "a\nA",
		"V\xe9\\u20ac\n.":                    "é€",
		"X\x02\x00\x00\x00\xc3\xa9.":         "é",
		"\x8c\x02hi.":                        "hi",
		"C\x02\x00\xff.":                     []byte{0, 255},
	} {
		t.Run(fault.Quote(pickle), func(t *testing.T) { check.Equal(t, check.Must(load(pickle, nil)), want) })
	}
}

func TestContainersAndTheStack(t *testing.T) {
	for pickle, want := range map[string]string{
		").":                         "()",
		"K\x01\x85.":                 "(1,)",
		"K\x01K\x02K\x03\x87.":       "(1, 2, 3)",
		"(K\x01K\x02t.":              "(1, 2)",
		"(K\x01lK\x02a(K\x03e.":      "[1, 2, 3]",
		"(K\x02Nd(K\x01NK\x02\x88u.": "{2: True, 1: None}",
		"}K\x01K\x02\x86]s.":         "{(1, 2): []}",
		"\x8f(K\x01K\x02K\x01\x90.":  "{1, 2}",
		"K\x012\x86.":                "(1, 1)",
		"K\x01K\x020.":               "1",
		"K\x01(K\x02K\x031.":         "1",
		"K\x05p900\n0g900\n.":        "5",
		"\x80\x04\x95\x07\x00\x00\x00\x00\x00\x00\x00K\x07\x94h\x00\x86.": "(7, 7)",
	} {
		t.Run(fault.Quote(pickle), func(t *testing.T) { check.Equal(t, nested.Repr(check.Must(load(pickle, nil))), want) })
	}
}

func TestMemoKeepsIdentity(t *testing.T) {
	// A list that holds one dict twice, and then itself.
	list := check.Must(load("]q\x00(}q\x01h\x01h\x00e.", nil)).(*nested.List)
	check.Equal(t, len(list.Items), 3)
	check.Same(t, list.Items[0], list.Items[1])
	check.Same(t, list.Items[2], any(list))
}

func TestLargeBytes(t *testing.T) {
	data := bytes.Repeat([]byte("0123456"), 100_000)
	pickle := "B" + string(binary.LittleEndian.AppendUint32(nil, uint32(len(data)))) + string(data) + "K\x01\x86."
	pair := check.Must(load(pickle, nil)).(nested.Tuple)
	check.Equal(t, pair[0].([]byte), data)
	check.Equal(t, pair[1], any(int64(1)))
}

func TestUnknownClassIsInert(t *testing.T) {
	for pickle, how := range map[string]nested.Construction{
		"cm\nC\nK\x01\x85RK\x02b.":                   nested.Called,
		"(K\x01im\nC\nK\x02b.":                       nested.Called,
		"\x8c\x01m\x8c\x01C\x93K\x01\x85\x81K\x02b.": nested.Allocated,
	} {
		o := check.Must(load(pickle, nil)).(*nested.Object)
		check.Equal(t, o.Class, nested.Global{Module: "m", Name: "C"})
		check.Equal(t, o.Construction, how)
		check.Equal(t, o.Args, nested.Tuple{int64(1)})
		check.Equal(t, o.State, any(int64(2)))
	}
}

func TestPython2NamesEndWithProtocol2(t *testing.T) {
	for protocol, want := range map[string]string{"\x02": "builtins.range", "\x03": "__builtin__.xrange"} {
		g, _ := unpickle.NameOf(check.Must(load("\x80"+protocol+"c__builtin__\nxrange\n.", nil)))
		check.Equal(t, g.String(), want)
	}
}

func TestClassCall(t *testing.T) {
	classes := map[string]*unpickle.Class{
		"m.double": {Call: func(args nested.Tuple) (any, error) {
			if len(args) != 1 {
				return nil, unpickle.ErrArguments
			}
			if n, ok := args[0].(int64); ok {
				return 2 * n, nil
			}
			return nil, unpickle.ErrInert
		}},
	}
	check.Equal(t, check.Must(load("cm\ndouble\nK\x04\x85R.", classes)), any(int64(8)))
	check.Equal(t, check.Must(load("cm\ndouble\nN\x85R.", classes)).(*nested.Object).Args, nested.Tuple{nil})
	_, err := load("cm\ndouble\n)R.", classes)
	check.Fails(t, err, fault.ErrDamaged, "m.double")
}

func TestClassBuildReplacesEarlierReferences(t *testing.T) {
	classes := map[string]*unpickle.Class{"m.C": {Build: func(_ *nested.Object, state any) (any, error) { return state, nil }}}
	// The instance goes into a list before it gets the state 9.
	got := check.Must(load("]cm\nC\n)Rq\x00ah\x00K\x09bh\x00\x87.", classes))
	check.Equal(t, nested.Repr(got), "([9], 9, 9)")
}

func TestPersistentID(t *testing.T) {
	const pickle = "Pa\n\x8c\x01bQ\x86."
	resolved, err := decoder{run: func(l *unpickle.Loader) (any, error) {
		return run(l, input(l, pickle), func(id any) (any, error) { return id.(string) + "!", nil })
	}}.decode()
	check.OK(t, err)
	check.Equal(t, resolved, any(nested.Tuple{"a!", "b!"}))

	inert := check.Must(load(pickle, nil)).(nested.Tuple)[1].(*nested.Object)
	check.Equal(t, inert.Construction, nested.Persistent)
	check.Equal(t, inert.Args, nested.Tuple{"b"})
}

func TestExactStreamStopsAtTheEndOfThePickle(t *testing.T) {
	for _, pickle := range []string{"I7\n.", "\x80\x04\x95\x03\x00\x00\x00\x00\x00\x00\x00K\x07."} {
		r := strings.NewReader(pickle + "rest")
		got, err := decoder{run: func(l *unpickle.Loader) (any, error) { return run(l, l.FromStream(r, true), nil) }}.decode()
		check.OK(t, err)
		check.Equal(t, got, any(int64(7)))
		check.Equal(t, string(check.Must(io.ReadAll(r))), "rest")
	}
}

func TestDamagedPickles(t *testing.T) {
	for name, pickle := range map[string]string{
		"empty stack":         ".",
		"unknown opcode":      "N\xff.",
		"no mark":             "Nt.",
		"pop below a mark":    "N(\x85.",
		"missing memo entry":  "h\x05.",
		"key without a value": "}(Nu.",
		"append to a number":  "K\x01Na.",
		"call of a number":    "K\x01)R.",
		"state of a number":   "K\x01Nb.",
		"not a number":        "Ix\n.",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(pickle, nil)
			check.Fails(t, err, fault.ErrDamaged)
		})
	}
}

func TestEveryPrefixIsTruncated(t *testing.T) {
	const pickle = "\x80\x02}q\x00(X\x01\x00\x00\x00acm\nC\n)RI12\nG\x3f\xd0\x00\x00\x00\x00\x00\x00u."
	check.Equal(t, check.Must(load(pickle, nil)).(*nested.Dict).Len(), 2)
	for n := 1; n < len(pickle); n++ {
		_, err := load(pickle[:n], nil)
		check.Fails(t, err, fault.ErrTruncated)
	}
	_, err := load("\x8e\x00\x00\x00\x00\x00\x01\x00\x00abc.", nil) // claims a terabyte
	check.Fails(t, err, fault.ErrTruncated)
}

func TestLimits(t *testing.T) {
	tuples := func(depth int) string { return "N" + strings.Repeat("\x85", depth) + "." }
	shallow := codec.WithLimits(codec.Limits{Depth: 10})
	_, err := load(tuples(5), nil, shallow)
	check.OK(t, err)
	_, err = load(tuples(50), nil, shallow)
	check.Fails(t, err, fault.ErrLimit, "Depth")

	// Every five bytes of pickle ask for a long name to be looked up again.
	name := "\x8c\xff" + strings.Repeat("a", 255) + "\x940"
	repeated := "\x80\x04" + name + strings.Repeat("h\x002\x930", 1000) + "N."
	_, err = load(repeated, nil)
	check.OK(t, err)
	_, err = load(repeated, nil, codec.WithLimits(codec.Limits{SharedValues: 1000}))
	check.Fails(t, err, fault.ErrLimit, "SharedValues")
}

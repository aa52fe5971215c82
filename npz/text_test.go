package npz_test

import (
	"bytes"
	"io"
	"net/netip"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

type label string

func TestStringsAreOneArray(t *testing.T) {
	row := []string{"a", "bc"}
	for want, v := range map[string]any{
		"{'ids': U2[2]}":                   row,
		"{'ids': U3[1]}":                   [1]label{"日本語"},
		"{'ids': U2[2 2]}":                 [][]string{row, row},
		"{'ids': U1[3]}":                   nested.Tuple{"", "", ""},
		"{'ids': U1[1 1]}":                 &nested.List{Items: []any{[]string{"x"}}, Origin: &nested.Object{Construction: nested.Named}},
		"{'ids.0': U2[2], 'ids.1': U1[1]}": [][]string{row, {"d"}},
		"{'ids.0': U1[], 'ids.1': bool[]}": []any{"a", true},
		`{'ids': ['a\x00']}`:               []string{"a\x00"},
	} {
		check.Equal(t, nested.Repr(check.Must(npz.LoadBytes(written(t, map[string]any{"ids": v})))), want)
	}
	var alone bytes.Buffer
	check.OK(t, npy.Write(&alone, check.Must(tensor.FromStrings(row))))
	check.Equal(t, check.Must(io.ReadAll(check.Must(unzip(written(t, row)).Open("arr_0.npy")))), alone.Bytes())
}

func TestStringsLoadBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npz")
	for _, v := range []any{
		[]string{"a", "", "größe"}, []string{}, [2]label{"x", "y"}, [][]label{{"a"}, {"b"}}, [][]string{{"a"}, {}, {"b", "c"}},
		[]netip.Addr{netip.IPv6Loopback()}, map[string][]string{"k": {"a"}}, []any{"a", "b"}, []*string{new("a")}, [][]any{{"a", "b"}, {"c", "d"}},
	} {
		holder := reflect.StructOf([]reflect.StructField{{Name: "Names", Type: reflect.TypeOf(v)}})
		saved, loaded := reflect.New(holder), reflect.New(holder)
		saved.Elem().Field(0).Set(reflect.ValueOf(v))
		check.OK(t, record.Save(path, saved.Interface()))
		if err := record.Load(path, loaded.Interface()); err != nil {
			t.Errorf("%T: %v", v, err)
		}
		check.Equal(t, loaded.Interface(), saved.Interface())
	}
	var numbered struct{ Names []string }
	check.OK(t, npz.Save(path, map[string]string{"names.0": "a", "names.1": "b"}))
	check.OK(t, record.Load(path, &numbered))
	check.Equal(t, numbered.Names, []string{"a", "b"})
}

func TestTextIsStreamed(t *testing.T) {
	const size = 4 << 20
	long := strings.Repeat("aé日", size/6)
	lines := strings.SplitAfter(strings.Repeat(long[:6000]+"\n", size/6000), "\n")
	for _, write := range []func(io.Writer, any, ...codec.Option) error{npy.Write, npz.Write} {
		for _, v := range []any{long, lines} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			check.OK(t, write(io.Discard, v))
			runtime.ReadMemStats(&after)
			if got := after.TotalAlloc - before.TotalAlloc; got > size/2 {
				t.Errorf("saving a %T allocated %d bytes, want at most %d", v, got, size/2)
			}
		}
	}
	for _, want := range [][]string{{long[:600_000]}, lines[len(lines)-100:]} {
		loaded := check.Must(nested.Find(check.Must(npz.LoadBytes(written(t, want))), "arr_0"))
		check.Equal(t, check.Must(tensor.Strings(loaded.(*tensor.Tensor))), want)
	}
}

func TestPaddingIsBoundedOverAllMembers(t *testing.T) {
	lists := make([][][]string, 8)
	for i := range lists {
		lists[i] = [][]string{append(slices.Repeat([]string{""}, 5000+i), strings.Repeat("a", 5000))}
	}
	check.Fails(t, npz.Write(io.Discard, lists), codec.ErrLimit, "SharedValues")
}

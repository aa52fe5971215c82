package tensortest_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensortest"
)

// recorder is a test that only notes its failure.
type recorder struct {
	testing.TB
	err error
}

func (r *recorder) Errorf(format string, args ...any) { r.err = fmt.Errorf(format, args...) }

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf("fatal: "+format, args...)
	runtime.Goexit()
}

func failure(t *testing.T, test func(tensortest.TB)) error {
	r := &recorder{TB: t}
	done := make(chan struct{})
	go func() {
		defer close(done)
		test(r)
	}()
	<-done
	return r.err
}

func TestFailuresNameTheCause(t *testing.T) {
	const fixture = "../testdata/tensortest/softmax.npz"
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.Load(t, "absent.npy", "") }), nil, "fatal", "absent.npy")
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.Load(t, fixture, "z") }), nil, "fatal", `"z"`, `"x", "y"`)
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.Values[int](t, fixture, "y") }), nil, "fatal", fixture, `"y"`)
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.New(t, []int{1}, 2) }), nil, "fatal")
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertClose(t, vector(1), vector(2)) }), nil, "1 of 1 elements")
}

func TestUpdateOnlyWhenAsked(t *testing.T) {
	for name, key := range map[string]string{"one.npy": "", "many.npz": "y"} {
		path := filepath.Join(t.TempDir(), "new", name)
		assert := func(value int, update bool) error {
			return failure(t, func(t tensortest.TB) { tensortest.AssertFile(t, vector(value), path, key, tensortest.Update(update)) })
		}
		check.Fails(t, assert(1, false), nil, name)
		_, err := os.Stat(path)
		check.Fails(t, err, fs.ErrNotExist)
		check.OK(t, assert(1, true))
		check.Fails(t, assert(2, false), nil, "got 2, want 1")
		check.OK(t, assert(2, true))
		check.OK(t, assert(2, false))
	}
}

func TestUpdateKeepsTheRest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fixture.pt")
	check.OK(t, registry.Save(path, map[string]any{"epoch": 3, "out": []any{vector(1), vector(2)}}))
	tensortest.AssertFile(t, vector(5), path, "out.1", tensortest.Update(true))
	check.Equal(t, tensortest.Values[int](t, path, "out.0"), []int{1})
	check.Equal(t, get[int64](check.Must(registry.Load(path)), "epoch"), 3)
	err := failure(t, func(t tensortest.TB) { tensortest.AssertFile(t, vector(5), path, "out", tensortest.Update(true)) })
	check.Fails(t, err, nil, "would lose")
}

func TestRegistersNoFlag(t *testing.T) {
	flag.VisitAll(func(f *flag.Flag) { check.Equal(t, strings.Split(f.Name, ".")[0], "test") })
}

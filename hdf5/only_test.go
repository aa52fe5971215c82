package hdf5_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensortest"
)

func TestOneFarDatasetOfAThousand(t *testing.T) {
	data := check.Must(io.ReadAll(check.Must(gzip.NewReader(bytes.NewReader(contents("../large/many.h5.gz"))))))
	sent, requests := &check.CountingReader{ReaderAt: bytes.NewReader(data)}, 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests++
		http.ServeContent(w, r, "", time.Unix(1, 0), io.NewSectionReader(sent, 0, int64(len(data))))
	}))
	defer server.Close()
	folder := record.With(codec.FS(check.Must(httpfs.New(server.URL, server.Client()))), codec.Workers(1))
	for key, want := range map[string]float32{"d0": 0, "d637": 637, "d999": 999} {
		before := sent.Bytes()
		requests = 0
		var values []float32
		check.OK(t, record.Load("many.h5", &values, record.TopLevelKey(key), folder))
		check.Equal(t, values[0], want)
		check.AtMost(t, requests, 20)
		check.AtMost(t, sent.Bytes()-before, int64(len(data)/20))
	}
	requests = 0
	var one struct{ D637 []float32 }
	check.OK(t, record.Load("many.h5", &one, record.Keep("d637"), record.With(codec.Only("d637")), folder))
	check.AtMost(t, requests, 20)
	var parts struct{ A, B, C []int }
	check.OK(t, record.Load("many.h5", &parts, record.TopLevelKey("d5x"), folder)) // a group, and two names with dots
	check.Equal(t, parts, struct{ A, B, C []int }{[]int{1}, []int{2}, []int{3}})
	check.Fails(t, record.Load("many.h5", &parts, record.TopLevelKey("missing"), folder), codec.ErrNotFound, `"d0"`)
}

// Each value must be what it is in the whole file, also with links, references and conventions.
func TestOnlyChangesNoValue(t *testing.T) {
	for _, name := range []string{
		"latest_links.h5", "earliest_links.h5", "references_a.h5", "../datafile/fixed.h5", "../datafile/netcdf4.nc", "../datafile/cells.h5ad",
	} {
		data := contents(name)
		open := func(only string) *codec.File {
			f := check.Must(registry.OpenReaderAt(&check.CountingReader{ReaderAt: bytes.NewReader(data)}, int64(len(data)), codec.Only(only)))
			t.Cleanup(func() { f.Close() })
			return f
		}
		check.OK(t, open("").Walk(func(path string, want any) error {
			got := check.Must(nested.Find(open(path).Root(), path))
			if o, ok := want.(*nested.Object); !ok || !o.Opaque {
				tensortest.AssertTree(t, got, want, tensortest.EqualNaN())
			}
			return nil
		}))
	}
}

package hdf5_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// variable has 16 MB in long.text, 5 MB in long.images, 100,000 strings in many, and the small x and labels.
var variable = sync.OnceValue(func() []byte {
	return check.Must(io.ReadAll(check.Must(gzip.NewReader(bytes.NewReader(contents("../large/variable.h5.gz"))))))
})

const variableName = "variable.h5"

func textAt(i int) string { return fmt.Sprintf("%-16000d", i) }

func inFS(data []byte) codec.Option { return codec.FS(fstest.MapFS{variableName: {Data: data}}) }

// served returns the option for a server of the file, and what counts the bytes that it sends and its requests.
func served(t *testing.T) (folder codec.Option, sent *check.CountingReader, requests *atomic.Int64) {
	sent = &check.CountingReader{ReaderAt: bytes.NewReader(variable())}
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.ServeContent(w, r, "", time.Unix(1, 0), io.NewSectionReader(sent, 0, int64(len(variable()))))
	}))
	t.Cleanup(server.Close)
	return codec.FS(check.Must(httpfs.New(server.URL, server.Client()))), sent, requests
}

func TestLargeListsAreFetchedWhenAskedFor(t *testing.T) {
	folder, sent, requests := served(t)
	f := opened(t, variableName, folder)
	check.Equal(t, check.Must(valuesAt(f, "x")), []int{1, 2, 3})
	check.Equal(t, check.Must(nested.Find(f.Root(), "labels.1")), any("dog"))
	_, err := nested.Find(f.Root(), "long.missing")
	check.Fails(t, err, codec.ErrNotFound, `"images", "text"`)
	check.AtMost(t, requests.Load(), 6)
	check.AtMost(t, sent.Bytes(), 256<<10)

	for range 2 {
		text := check.Must(nested.Find(f.Root(), "long.text")).(*nested.List)
		check.Equal(t, len(text.Items), 1000)
		check.Equal(t, text.Items[999], any(textAt(999)))
	}
	check.AtMost(t, requests.Load(), 24)
	check.AtMost(t, sent.Bytes(), 18<<20)
}

func TestOpenLeavesLargeListsOutOfMemory(t *testing.T) {
	folder := inFS(variable())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f := opened(t, variableName, folder, codec.WithLimits(codec.Limits{Memory: 1 << 20}))
	runtime.ReadMemStats(&after)
	check.AtMost(t, after.TotalAlloc-before.TotalAlloc, 1<<20)

	for _, path := range []string{"long.text", "long.text.5"} {
		_, err := nested.Find(f.Root(), path)
		check.Fails(t, err, codec.ErrLimit, variableName, "long.text", "Memory")
	}
	check.Equal(t, check.Must(valuesAt(f, "x")), []int{1, 2, 3})
}

func TestLargeListsAreWhatALoadGives(t *testing.T) {
	want := check.Must(registry.LoadBytes(variable()))
	f := opened(t, variableName, inFS(variable()))
	var running sync.WaitGroup
	for _, path := range []string{"many", "many", "long.text", "long.images.49"} {
		running.Go(func() {
			check.Equal(t, nested.Repr(check.Must(nested.Find(f.Root(), path))), nested.Repr(check.Must(nested.Find(want, path))))
		})
	}
	running.Wait()

	var saved, wantSaved bytes.Buffer
	check.OK(t, registry.Write(&saved, opened(t, variableName, inFS(variable())).Root(), codec.Format("pickle")))
	check.OK(t, registry.Write(&wantSaved, want, codec.Format("pickle")))
	check.Equal(t, bytes.Compare(saved.Bytes(), wantSaved.Bytes()), 0)
}

func TestLargeListAfterClose(t *testing.T) {
	f := opened(t, variableName, inFS(variable()))
	check.Must(nested.Find(f.Root(), "many"))
	check.OK(t, f.Close())
	check.Equal(t, check.Must(nested.Find(f.Root(), "many.7")), any("seven"))
	check.Equal(t, check.Must(nested.Find(f.Root(), "labels.0")), any("cat"))
	_, err := nested.Find(f.Root(), "long.text")
	check.Fails(t, err, fs.ErrClosed, variableName, "long.text")
}

func TestDamagedLargeList(t *testing.T) {
	data := bytes.Clone(variable())
	data[bytes.LastIndex(data[:len(data)/2], []byte("GCOL"))] ^= 1
	f := opened(t, variableName, inFS(data))
	text, _ := check.Must(nested.Find(f.Root(), "long")).(*nested.Dict).Get("text")
	var field struct{ Long struct{ Text []string } }
	var whole struct{ Long any }
	for _, err := range []error{
		text.(*tensor.Tensor).Err(),
		record.Load(variableName, &field, record.With(inFS(data)), record.AllowUnused()),
		record.Load(variableName, &whole, record.With(inFS(data)), record.AllowUnused()),
		record.Load(variableName, new([]string), record.With(inFS(data)), record.TopLevelKey("long.text")),
		registry.Write(io.Discard, f.Root(), codec.Format("pickle")),
		registry.Write(io.Discard, f.Root(), codec.Format("json")),
	} {
		check.Fails(t, err, codec.ErrDamaged, variableName, "long.text", "global heap")
	}
}

func TestRecordReadsOnlyTheListsThatItTakes(t *testing.T) {
	folder, sent, _ := served(t)
	var small struct {
		X    []int
		Long struct{}
		Item string `tensor:"many.7,optional"`
	}
	check.Fails(t, record.Load(variableName, &small, record.With(folder)), record.ErrUnused, "long.images")
	check.OK(t, record.Load(variableName, &small, record.With(folder), record.AllowUnused()))
	check.Equal(t, fmt.Sprint(small), "{[1 2 3] {} seven}")
	check.AtMost(t, sent.Bytes(), 4<<20)

	var images struct{ Images [][]byte } // strings that no field takes are no error
	check.OK(t, record.Load(variableName, &images, record.With(folder), record.TopLevelKey("long")))
	check.Equal(t, images.Images[49], bytes.Repeat([]byte{49}, 100_049))
	check.AtMost(t, sent.Bytes(), 12<<20)
}

func TestFiltersLeaveLargeListsUnread(t *testing.T) {
	folder, sent, _ := served(t)
	f := opened(t, variableName, folder)
	for _, filter := range []record.Option{record.Keep(`^x$`), record.Drop(`^(long|many|labels)\.`), record.Drop(`l|many`)} {
		check.Equal(t, spell(t, check.Must(record.Select(f, filter))), map[string]string{"x": "int64[3] [1 2 3]"})
	}
	check.AtMost(t, sent.Bytes(), 256<<10)

	for _, pattern := range []string{`^long\.text\.3$`, `t\.3$`, `^x{2}|^long.text.3$`, `(?i)^LONG.TEXT.3$`} {
		selected := check.Must(record.Select(opened(t, variableName, inFS(variable())), record.Keep(pattern), record.Drop(`text\.$`)))
		check.Equal(t, check.Must(nested.Find(selected, "long.text.3")), any(textAt(3)))
	}
}

func TestRecordTakesLargeLists(t *testing.T) {
	folder := inFS(variable())
	var whole struct{ Long any }
	check.OK(t, record.Load(variableName, &whole, record.With(folder), record.AllowUnused()))
	check.Equal(t, check.Must(nested.Find(whole.Long, "text.3")), any(textAt(3)))

	var flat map[string]*tensor.Tensor
	check.OK(t, record.Load(variableName, &flat, record.With(folder)))
	check.Equal(t, check.Must(tensor.Values[int](flat["long.images.2"]))[0], 2)

	var renamed struct{ Third string }
	check.OK(t, record.Load(variableName, &renamed, record.With(folder), record.Remap(`^long\.text\.3$`, "third"), record.AllowUnused()))
	check.Equal(t, renamed.Third, textAt(3))
}

package main

import (
	"archive/zip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestConvertVerifiesWhatItTakesAPartOf(t *testing.T) {
	needCommand(t)
	w := check.Must(tensor.New([]byte("adam"+strings.Repeat(".", 1<<20)), 1<<20+4))
	var views, archive strings.Builder
	shared := map[string]any{"kept": check.Must(w.Slice(0, 0, 4)), "rest": w}
	check.OK(t, registry.Write(&views, shared, codec.Format("pth")))

	// The kept value is no tensor, and the tensor beside it stays unread.
	z := zip.NewWriter(&archive)
	member := check.Must(z.CreateHeader(&zip.FileHeader{Name: "state.pkl"}))
	check.OK(t, registry.Write(member, map[string]any{"kept": "adam", "rest": make([]float32, 1<<18)}, codec.Format("pkl")))
	check.OK(t, z.Close())

	for name, file := range map[string]string{"views.pt": views.String(), "stored.zip": archive.String()} {
		folder := upload{name: file, "bad-" + name: strings.Replace(file, "adam", "edam", 1)}.folder(t)
		out := filepath.Join(folder, "out.json")
		prints(t, 0, "", "convert", "--keep", "kept", filepath.Join(folder, name), out)
		prints(t, 1, "checksum mismatch", "convert", "--keep", "kept", filepath.Join(folder, "bad-"+name), out)
	}
}

package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/internal/test/check"
)

// callsSystem is what pickle.dumps makes, with protocol 0, of an object that reduces to os.system.
const callsSystem = "cposix\nsystem\np0\n(Vtrue\np1\ntp2\nRp3\n."

// upload maps the names of a folder's files to their contents.
type upload map[string]string

func fixture(name string) string { return string(check.Must(os.ReadFile(fixtures + "/" + name))) }

func (u upload) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, data := range u {
		fsys[name] = &fstest.MapFile{Data: []byte(data)}
	}
	return fsys
}

func (u upload) zip() string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	check.Must(0, errors.Join(w.AddFS(u.fs()), w.Close()))
	return b.String()
}

func (u upload) tarGz() string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	w := tar.NewWriter(z)
	check.Must(0, errors.Join(w.AddFS(u.fs()), w.Close(), z.Close()))
	return b.String()
}

func (u upload) folder(t *testing.T) string {
	folder := t.TempDir()
	check.OK(t, os.CopyFS(folder, u.fs()))
	return folder
}

// verifies checks u as a folder and as two kinds of archive.
func (u upload) verifies(t *testing.T, status int, text string) {
	t.Helper()
	archives := upload{"m.zip": u.zip(), "m.tar.gz": u.tarGz()}.folder(t)
	for _, path := range []string{u.folder(t), filepath.Join(archives, "m.zip"), filepath.Join(archives, "m.tar.gz")} {
		prints(t, status, text, "verify", "--known-globals-only", path)
	}
}

func TestVerifyCoversEveryFileThatPythonMightLoad(t *testing.T) {
	needCommand(t)
	weights, hasNamespace := fixture("safetensors/model-00001-of-00002.safetensors"), fixture("command/tiny.ckpt")
	for name, c := range map[string]struct{ contents, says string }{
		"pytorch_model.bin":      {hasNamespace, "unknown  argparse.Namespace"},
		"training_args.bin":      {hasNamespace, "unknown  argparse.Namespace"},
		"a/.b/weights.th":        {hasNamespace, "unknown  argparse.Namespace"},
		"notes.txt":              {"\x80\x02" + callsSystem, "unknown  posix.system"},
		"scaler.sav":             {callsSystem, "unknown  posix.system"},
		"broken.bin":             {callsSystem[:len(callsSystem)-1], "unknown  posix.system"},
		"hparams.yaml":           {"a: !!python/object/apply:posix.system [x]", "unknown  posix.system"},
		"more.zip":               {upload{"x.pkl": callsSystem, "y.pt": fixture("pth/linear.pt")}.zip(), "unknown  posix.system"},
		"arrays.zip":             {upload{"x.npy": fixture("command/grid.npy"), "y.pkl": callsSystem}.zip(), "unknown  posix.system"},
		"optimizer.pt":           {hasNamespace[:1000], "optimizer.pt"},
		"pytorch_model.fp16.bin": {"garbage", "pytorch_model.fp16.bin"},
	} {
		t.Run(name, func(t *testing.T) {
			upload{"model.safetensors": weights, name: c.contents}.verifies(t, 1, c.says)
		})
	}
	upload{"refs/main": "a", "snapshots/a/model.safetensors": weights, "snapshots/b/x.pkl": callsSystem}.verifies(t, 1, "posix.system")

	server := httptest.NewServer(http.FileServerFS(upload{"m/model.safetensors": weights, "m/pytorch_model.bin": hasNamespace}.fs()))
	defer server.Close()
	prints(t, 1, "argparse.Namespace", "verify", "--known-globals-only", server.URL+"/m/")
}

func TestVerifyPassesAnOrdinaryFolder(t *testing.T) {
	needCommand(t)
	weights, linear := fixture("safetensors/model-00001-of-00002.safetensors"), fixture("pth/linear.pt")
	upload{
		"model.safetensors": weights, "pytorch_model.bin": linear, "modeling.py": "import os\nimport sys\n", "vocab.txt": "cat\ndog\npig\n",
		"openvino/openvino_model.bin": "\x00\x01raw", "index.html": "<html>", "empty": "", "pictures.zip": upload{"a.png": "?"}.zip(),
		"pytorch_model.bin.index.json": `{"weight_map": {"w": "absent.bin"}}`, "two.yaml": "a: 1\n---\nb: 2\n",
	}.verifies(t, 0, "also checked: pytorch_model.bin\n  not checked: ")
	upload{"unet/diffusion_pytorch_model.bin": linear, "vae/diffusion_pytorch_model.bin": linear}.verifies(t, 0, "ok, 4 tensors")
	prints(t, 1, "no file of tensors", "verify", upload{"README.md": "text"}.folder(t))
	for _, folder := range []string{"gguf_split", "folders/ranks", "folders/uncoordinated"} {
		nested := t.TempDir()
		check.OK(t, os.CopyFS(filepath.Join(nested, "sub"), os.DirFS(fixtures+"/"+folder)))
		prints(t, 0, "also checked: sub", "verify", nested)
	}

	looped := upload{"model.safetensors": weights}.folder(t)
	if os.Symlink(".", filepath.Join(looped, "again")) == nil {
		prints(t, 0, "ok", "verify", looped)
	}
}

func TestVerifySeesEveryPickleOfAnExportedProgram(t *testing.T) {
	needCommand(t)
	exported := check.Must(zip.OpenReader(fixtures + "/folders/net.pt2"))
	defer exported.Close()
	members := upload{}
	for _, member := range exported.File {
		members[member.Name] = string(check.Must(fs.ReadFile(exported, member.Name)))
	}
	prints(t, 0, "ok", "verify", "--known-globals-only", fixtures+"/folders/net.pt2")
	members["net/data/sample_inputs/model.pt"] = fixture("command/tiny.ckpt")
	members["net/data/constants/opaque_obj_0"] = callsSystem
	path := filepath.Join(upload{"net.pt2": members.zip()}.folder(t), "net.pt2")
	prints(t, 1, "argparse.Namespace", "verify", "--known-globals-only", path)
	prints(t, 1, "posix.system", "verify", "--known-globals-only", path)
}

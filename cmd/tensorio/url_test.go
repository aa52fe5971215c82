package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

const tokenHeader = "X-Token: SECRET"

// hub is a server that wants a token and redirects to a store, as model hubs do.
type hub struct {
	url      string // of the folder, with a secret in each place that can have one
	store    string
	requests atomic.Int64
}

func newHub(t *testing.T, folder string) *hub {
	needCommand(t)
	h := new(hub)
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		for name := range r.Header {
			if name == "X-Token" || name == "Authorization" || name == "Referer" {
				t.Errorf("the store was sent %s", name)
			}
		}
		if info, err := os.Stat(filepath.Join(folder, r.URL.Path)); err != nil || info.IsDir() {
			http.NotFound(w, r)
			return
		}
		http.ServeFile(w, r, filepath.Join(folder, r.URL.Path))
	}))
	t.Cleanup(store.Close)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		if r.Header.Get("X-Token") != "SECRET" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, r, store.URL+strings.TrimPrefix(r.URL.EscapedPath(), "/SECRET")+"?signed=SECRET", http.StatusFound)
	}))
	t.Cleanup(front.Close)
	h.url = strings.Replace(front.URL, "//", "//me:SECRET@", 1) + "/SECRET/"
	h.store = store.URL + "/"
	return h
}

// prints runs the command, and wants the exit status, the text, and no secret.
func prints(t *testing.T, status int, text string, args ...string) {
	t.Helper()
	cmd := exec.Command("tensorio", args...)
	out, _ := cmd.CombinedOutput() // the status says it
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), text) || strings.Contains(string(out), "SECRET") {
		t.Errorf("%q: want status %d, %q and no secret; got %v and\n%s", args, status, text, cmd.ProcessState, out)
	}
}

func TestListingAURLTakesFewRequests(t *testing.T) {
	folder := t.TempDir()
	tensors := map[string][]float32{}
	for i := range 3000 { // a header of 250 KB
		tensors["model.layers."+strconv.Itoa(i)+".weight"] = make([]float32, 2048)
	}
	check.OK(t, registry.Save(filepath.Join(folder, "a b+c.safetensors"), tensors))
	h := newHub(t, folder)
	prints(t, 0, "3,000 tensors", "ls", h.url+"a%20b+c.safetensors?key=SECRET", "--header", tokenHeader)
	if n := h.requests.Load(); n > 4 {
		t.Errorf("%d requests, want at most 4", n)
	}
	t.Log(h.requests.Load(), "requests")
}

func TestEveryVerbTakesAURL(t *testing.T) {
	const llama = "../../examples/llama/"
	h := newHub(t, llama)
	out := filepath.Join(t.TempDir(), "out.pt")
	for _, url := range []string{h.url + "model", h.url + "model/?key=SECRET"} {
		prints(t, 0, "29 tensors", "ls", url, "--header", tokenHeader)
		prints(t, 0, "head_dim = 8", "show", url, "head_dim", "--metadata", "--header", tokenHeader)
		prints(t, 0, "29 equal", "diff", url, llama+"model", "--keep", "weight", "--header", tokenHeader)
		prints(t, 0, "its config is left behind", "convert", url, out, "--header", tokenHeader)
	}
	prints(t, 0, "/.../reference.npz: ok, 2 tensors, 4.6 KiB, 2 zip checksums", "verify", h.url+"model/reference.npz", "--header", tokenHeader)
	prints(t, 0, "httpfs.New(folderURL", "gen", h.url+"model", "--header", tokenHeader)

	program := filepath.Join(t.TempDir(), "main.go")
	check.OK(t, os.WriteFile(program, output(t, "tensorio", "gen", h.store+"model"), 0o666))
	check.Contains(t, string(output(t, "go", "run", program, h.store)), "bfloat16[96 32]")
}

func TestErrorsOfURLsShowNoSecret(t *testing.T) {
	h := newHub(t, t.TempDir())
	file := h.url + "model.pt?key=SECRET"
	prints(t, 1, "token", "ls", file)
	prints(t, 1, "/.../model.pt: ", "verify", file, "--json", "--header", tokenHeader)
	prints(t, 1, "the flag is --member", "ls", h.url, "--header", tokenHeader)
	prints(t, 1, "not valid", "ls", h.url+"%zz")
	prints(t, 2, "--header takes", "ls", file, "--header", "Bearer SECRET")
	prints(t, 2, "one server", "diff", file, h.store+"model.pt", "--header", tokenHeader)
	prints(t, 2, "OUT cannot be a URL", "convert", "in.pt", file)
	prints(t, 2, "unknown command", file)
	const local = "../../examples/llama/model"
	prints(t, 1, "/.../model.pt", "show", local, file)
	prints(t, 2, "--member", "ls", h.url, "--member", file)
	prints(t, 1, "/.../model.pt", "gen", local, "--top-level-key", file)
	prints(t, 2, "--png", "show", local, "--png", file)
	prints(t, 1, "ftp://127.0.0.1/.../a.pt", "verify", "ftp://me:SECRET@127.0.0.1/a.pt", "--json")
	prints(t, 1, "s3://bucket/.../a.pt", "ls", "s3://bucket/a.pt?signature=SECRET")
	prints(t, 1, "s3://bucket/.../a b.pt", "ls", "s3://bucket/a b.pt?signature=SECRET")
	prints(t, 1, "s3://bucket/.../a.pt", "ls", "s3://bucket/.../a.pt#SECRET")
	prints(t, 1, "git+ssh://127.0.0.1/.../a.pt", "verify", "git+ssh://me:SECRET@127.0.0.1/a.pt", "--json")
	prints(t, 1, "/.../a", "show", local, "https://127.0.0.1/.../a?key=SECRET")
}

// storeOf serves one file of weights under the escaped path, and gives the status for all else.
func storeOf(t *testing.T, path string, status int) string {
	needCommand(t)
	weights := filepath.Join(t.TempDir(), "w"+filepath.Ext(path))
	check.OK(t, registry.Save(weights, map[string][]float32{"w": {1}}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.EscapedPath() != path {
			w.WriteHeader(status)
			return
		}
		http.ServeFile(w, r, weights)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRefusalsInAFolder(t *testing.T) {
	forbidding := storeOf(t, "/m/pytorch_model.bin", http.StatusForbidden) + "/m"
	for _, url := range []string{forbidding, forbidding + "/"} {
		prints(t, 0, "1 tensor", "ls", url)
		prints(t, 1, "config.json: 127.0.0.1", "ls", url, "--metadata")
		prints(t, 0, "403", "verify", url)
		prints(t, 1, "403", "ls", url, "--variant", "fp16")
		prints(t, 1, "a.pt: 127.0.0.1", "ls", url, "--member", "a.pt")
	}
	prints(t, 1, "model.safetensors: 127.0.0.1", "ls", storeOf(t, "/pytorch_model.bin", http.StatusUnauthorized))
	prints(t, 1, "401", "show", storeOf(t, "/model.safetensors", http.StatusUnauthorized), "--metadata")
}

func TestAMissingVariantIsNamed(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden} {
		url := storeOf(t, "/m/model.safetensors", status)
		prints(t, 1, `variant "fp16"`, "ls", url+"/m", "--variant", "fp16")
		prints(t, 1, `variant "fp16"`, "ls", url+"/m/", "--variant", "fp16")
	}
}

func TestAnEscapedSlashIsSentAsItCame(t *testing.T) {
	url := storeOf(t, "/o/a%2Fb%2Fmodel.safetensors", http.StatusNotFound)
	prints(t, 0, "1 tensor", "ls", url+"/o/a%2Fb%2Fmodel.safetensors")
	prints(t, 0, "1 tensor", "ls", url+"/o/a%2Fb%2F")
}

package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	mock "github.com/tensorio/tensorio/internal/test/hub"
)

func TestNamesOnTheHub(t *testing.T) {
	t.Setenv("HF_ENDPOINT", "http://127.0.0.1:1/")
	for name, want := range map[string]string{
		"hf://org/model":                       "/org/model/resolve/main/",
		"hf://org/model@v1.0/unet/":            "/org/model/resolve/v1.0/unet/",
		"hf://org/model@refs/pr/7/a b#1.npy":   "/org/model/resolve/refs%2Fpr%2F7/a%20b%231.npy",
		"hf://datasets/org/set@my%2Fbranch/x=": "/datasets/org/set/resolve/my%2Fbranch/x=",
	} {
		check.Equal(t, check.Must(expandHub(name)), "http://127.0.0.1:1"+want)
	}
	_, err := expandHub("hf://model")
	check.Fails(t, err, nil, "ORG/MODEL")
	needCommand(t)
	prints(t, 1, "ORG/MODEL[@REVISION][/FILE]", "ls", "hf://model")
}

func TestTheTokenGoesOnlyToTheHub(t *testing.T) {
	needCommand(t)
	h := mock.New(t, os.DirFS(fixtures+"/safetensors"))
	h.Token = "SECRET"
	t.Setenv("HF_ENDPOINT", h.URL)
	t.Setenv("HF_TOKEN", "")
	prints(t, 1, "wants a token", "ls", "hf://org/model")
	prints(t, 1, "HF_TOKEN", "ls", "hf://org/model")

	t.Setenv("HF_TOKEN", h.Token)
	prints(t, 0, "head.weight", "ls", "hf://org/model/model.safetensors.index.json")
	prints(t, 0, "head.weight", "ls", h.URL+"/org/model/resolve/main/model.safetensors.index.json")
	h.Limited.Store(1)
	prints(t, 0, "429 Too Many Requests; waiting 1s", "ls", "hf://org/model@main/model.safetensors.index.json")

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		check.Equal(t, r.Header.Get("Authorization"), "")
		check.Equal(t, r.RequestURI, "/org/model/resolve/main/k=1+2.json")
		_, _ = w.Write([]byte(`{"found": 1}`))
	}))
	defer other.Close()
	prints(t, 0, "found", "ls", other.URL+"/org/model/resolve/main/k=1+2.json")
}

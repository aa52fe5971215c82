package httpfs_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/registry"
)

// bearer adds a token to each request.
type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(req)
}

// Unwrap gives the transport for other hosts, which must not get the token.
func (b bearer) Unwrap() http.RoundTripper { return b.next }

func Example() {
	server := httptest.NewServer(http.FileServer(http.Dir("../testdata/safetensors")))
	defer server.Close()
	folderURL, token := server.URL, "secret"

	folder, err := httpfs.New(folderURL, &http.Client{Transport: bearer{token, httpfs.Transport()}})
	if err != nil {
		log.Fatal(err)
	}
	f, err := registry.Open("model.safetensors.index.json", codec.FS(folder))
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	fmt.Println(f.Root())
	// Output: {'embed.weight': float32[3 2], 'head.bias': float32[3], 'head.weight': float32[3 2]}
}

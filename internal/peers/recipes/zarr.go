package recipes

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/minio/minio-go/v7"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

// ZarrRows reads one worker's share of the rows of a Zarr array, such as "data.zarr/embeddings".
func ZarrRows(store fs.FS, array string, worker, workers int) ([]float32, error) {
	f, err := zarr.Open(array, codec.FS(store))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t, err := f.Tensor("")
	if err != nil {
		return nil, err
	}
	rows := t.Shape()[0]
	if t, err = t.Slice(0, rows*worker/workers, rows*(worker+1)/workers); err != nil {
		return nil, err
	}
	return tensor.Values[float32](t)
}

// ReadFileAt lets the library fetch a chunk with one GET, where Open would send a HEAD first.
func (b Bucket) ReadFileAt(ctx context.Context, name string, p []byte, offset int64) (int, fs.FileInfo, error) {
	var opts minio.GetObjectOptions
	first, last := offset, offset+int64(len(p))-1
	if offset < 0 {
		first, last = 0, offset
	}
	if err := opts.SetRange(first, last); err != nil {
		return 0, nil, err
	}
	body, info, header, err := minio.Core{Client: b.Client}.GetObject(ctx, b.Name, name, opts)
	if err != nil {
		return 0, nil, missing(err)
	}
	defer body.Close()
	if _, err := fmt.Sscanf(header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &info.Size); err != nil {
		return 0, nil, fmt.Errorf("the reply for %s has no range: %w", name, err)
	}
	n, err := io.ReadFull(body, p[:min(int64(len(p)), info.Size-first)])
	return n, object{info: info}, err
}

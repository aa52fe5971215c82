package recipes

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// Bucket is an fs.FS of an S3 bucket. Each ReadAt of a file is one range request.
type Bucket struct {
	Context context.Context
	Client  *minio.Client
	Name    string
}

// Open implements fs.FS.
func (b Bucket) Open(name string) (fs.File, error) {
	o, err := b.Client.GetObject(b.Context, b.Name, name, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	info, err := o.Stat()
	if err != nil {
		return nil, errors.Join(missing(err), o.Close())
	}
	return object{o, b, info}, nil
}

// missing makes the error for an absent object match fs.ErrNotExist.
func missing(err error) error {
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return fs.ErrNotExist
	}
	return err
}

type object struct {
	*minio.Object
	bucket Bucket
	info   minio.ObjectInfo
}

// ReadAt replaces the client's own, which lets only one request run at a time.
func (o object) ReadAt(b []byte, offset int64) (int, error) {
	size := min(int64(len(b)), o.info.Size-offset)
	if size <= 0 {
		return 0, io.EOF
	}
	var opts minio.GetObjectOptions
	if err := errors.Join(opts.SetRange(offset, offset+size-1), opts.SetMatchETag(o.info.ETag)); err != nil {
		return 0, err
	}
	body, _, _, err := minio.Core{Client: o.bucket.Client}.GetObject(o.bucket.Context, o.bucket.Name, o.info.Key, opts)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := io.ReadFull(body, b[:size])
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (o object) Stat() (fs.FileInfo, error) { return o, nil }
func (o object) Name() string               { return path.Base(o.info.Key) }
func (o object) Size() int64                { return o.info.Size }
func (o object) ModTime() time.Time         { return o.info.LastModified }
func (o object) Mode() fs.FileMode          { return 0o444 }
func (o object) IsDir() bool                { return false }
func (o object) Sys() any                   { return nil }

// ETag lets the library tell two versions of a file apart without reading it.
func (o object) ETag() string { return o.info.ETag }

// LoadRows reads one worker's share of the rows of each tensor of a checkpoint.
func LoadRows(store fs.FS, index string, worker, workers int) (map[string][]float32, error) {
	f, err := registry.Open(index, codec.FS(store))
	if err != nil {
		return nil, err
	}
	defer f.Close()

	weights := map[string][]float32{}
	return weights, f.Walk(func(name string, leaf any) (err error) {
		t, ok := leaf.(*tensor.Tensor)
		if !ok {
			return nil
		}
		if shape := t.Shape(); len(shape) > 0 {
			if t, err = t.Slice(0, shape[0]*worker/workers, shape[0]*(worker+1)/workers); err != nil {
				return err
			}
		}
		weights[name], err = tensor.Values[float32](t)
		return err
	})
}

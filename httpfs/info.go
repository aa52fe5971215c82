package httpfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"
)

// info describes a file or a folder.
type info struct {
	name     string
	size     int64
	mode     fs.FileMode
	modified time.Time
	etag     string
}

func (i info) Name() string       { return path.Base(i.name) }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return i.modified }
func (i info) IsDir() bool        { return i.mode.IsDir() }
func (i info) Sys() any           { return nil }

// ETag lets a load tell whether a file was replaced. It is empty if the server sends none.
func (i info) ETag() string { return i.etag }

var errIsFolder = errors.New("this is a folder")

// folder is the name of an open folder. Files in it can be asked for, but HTTP cannot list them.
type folder string

func (f folder) Close() error { return nil }

func (f folder) Stat() (fs.FileInfo, error) {
	return info{name: string(f), mode: fs.ModeDir | 0o555}, nil
}

func (f folder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: string(f), Err: errIsFolder}
}

func (f folder) ReadDir(int) ([]fs.DirEntry, error) {
	err := fmt.Errorf("%w: a folder cannot be listed over HTTP", errors.ErrUnsupported)
	return nil, &fs.PathError{Op: "readdir", Path: string(f), Err: err}
}

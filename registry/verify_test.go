package registry_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

const checkpointToVerify = "../testdata/command/tiny.ckpt"

func TestVerify(t *testing.T) {
	var done, total int64
	v := check.Must(registry.Verify(checkpointToVerify, codec.Progress(func(d, all int64) { done, total = d, all })))
	check.Equal(t, []int64{v.Tensors, v.Tied, v.Bytes, v.Checksums}, []int64{16, 1, 420, 22})
	check.Equal(t, v.Globals, map[nested.Global]bool{
		{Module: "argparse", Name: "Namespace"}:              false,
		{Module: "collections", Name: "OrderedDict"}:         true,
		{Module: "torch", Name: "FloatStorage"}:              true,
		{Module: "torch._utils", Name: "_rebuild_tensor_v2"}: true,
	})
	if done != total || total <= v.Bytes {
		t.Errorf("the progress ended at %d of %d, want the tensors' %d bytes and the members'", done, total, v.Bytes)
	}

	_, err := registry.Verify(checkpointToVerify, codec.KnownGlobalsOnly())
	check.Fails(t, err, errors.ErrUnsupported, "argparse.Namespace")
	ctx, cancel := context.WithCancel(t.Context())
	_, err = registry.Verify(checkpointToVerify, codec.Context(ctx), codec.Progress(func(_, _ int64) { cancel() }))
	check.Fails(t, err, context.Canceled)
}

func TestVerifyFindsDamageThatNoTensorCovers(t *testing.T) {
	damaged := bytes.Replace(check.Must(os.ReadFile("../testdata/command/part.pt")), []byte("HIDDEN"), []byte("hidden"), 1)
	_, err := registry.VerifyReaderAt(bytes.NewReader(damaged), int64(len(damaged)))
	check.Fails(t, err, codec.ErrDamaged, "part/data/0", "checksum")

	v, err := registry.Verify("m", codec.FS(fstest.MapFS{
		"m/pytorch_model.bin": {Data: check.Must(os.ReadFile(checkpointToVerify))},
		"m/optimizer.pt":      {Data: damaged},
		"m/model.py":          {Data: []byte("import os")},
	}))
	check.Fails(t, err, codec.ErrDamaged, "optimizer.pt")
	check.Equal(t, len(v.Errors), 1)
	check.Equal(t, v.OtherFiles, []string{"m/optimizer.pt"})
	check.Equal(t, v.Unchecked, []string{"m/model.py"})
}

func TestVerifyFailsADownloadThatBrokeOff(t *testing.T) {
	shard := &fstest.MapFile{Data: check.Must(os.ReadFile(checkpointToVerify))}
	folder := fstest.MapFS{
		"m/pytorch_model-00001-of-00003.bin": shard,
		"m/pytorch_model-00003-of-00003.bin": shard,
	}
	_, err := registry.Verify("m", codec.FS(folder))
	check.Fails(t, err, codec.ErrNotFound, "one of 3 shards", "only 2 of them")

	folder["m/pytorch_model-00002-of-00003.bin"] = shard
	check.Equal(t, len(check.Must(registry.Verify("m", codec.FS(folder))).OtherFiles), 3)
}

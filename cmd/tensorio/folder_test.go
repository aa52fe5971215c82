package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

func TestADamagedConfig(t *testing.T) {
	needCommand(t)
	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("m/model.safetensors", map[string][]float32{"w": {1}}))
	check.OK(t, os.WriteFile("m/config.json", []byte("{"), 0o600))
	prints(t, 0, "1 tensor", "ls", "m")
	prints(t, 0, "config.json", "convert", "m", "m.pt")
	for _, args := range [][]string{{"ls", "m", "--metadata"}, {"show", "m", "--metadata"}, {"verify", "m"}, {"diff", "m", "m"}} {
		prints(t, 1, "config.json", args...)
	}
}

func TestMergingInPlaceRemovesTheShards(t *testing.T) {
	needCommand(t)
	t.Chdir(t.TempDir())
	for index, single := range map[string]string{"a.pt.index.json": "a.pt", "a.pt.index.fp16.json": "a.fp16.pt"} {
		check.OK(t, registry.Save(index, map[string][]float32{"w": {1}}))
		prints(t, 0, "", "convert", index, single)
		check.Equal(t, check.Must(filepath.Glob("*")), []string{single})
		check.OK(t, os.Remove(single))
	}
}

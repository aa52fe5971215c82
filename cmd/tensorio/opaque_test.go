package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

func TestDiffNeverCallsEqualWhatItCannotCompare(t *testing.T) {
	needCommand(t)
	a, b := fixtures+"/hdf5/references_a.h5", fixtures+"/hdf5/references_b.h5"
	prints(t, 1, "regions.0", "diff", a, b, "--keep", "regions")
	prints(t, 1, "(metadata) region", "diff", a, b, "--keep", "region")
	prints(t, 1, "type", "diff", a, b, "--keep", "type")
	prints(t, 1, "cannot be compared", "diff", a, b, "--keep", "unnamed")
	prints(t, 0, "equal", "diff", a, a, "--drop", "unnamed")
	prints(t, 1, "matches no key", "diff", a, a, "--keep", "grid", "--keep", "mistyped")
	objects, unsupported := fixtures+"/matfile/objects_v73.mat", fixtures+"/hdf5/bad_unsupported.h5"
	prints(t, 1, "cannot be compared", "diff", objects, objects)
	prints(t, 1, `"status":"error"`, "diff", objects, objects, "--json")
	prints(t, 1, "1 equal, 4 unreadable", "diff", unsupported, unsupported)
}

func TestAConvertedFileEqualsItsSource(t *testing.T) {
	needCommand(t)
	folder := t.TempDir()
	at := func(name string) string { return filepath.Join(folder, name) }
	keras := fixtures + "/hdf5/model.keras"
	prints(t, 0, "", "convert", keras, at("a.safetensors"))
	prints(t, 0, "4 equal", "diff", keras, at("a.safetensors"))

	check.OK(t, os.WriteFile(at("a.json"), []byte(`{"ids": ["a", "bc"]}`), 0o600))
	check.OK(t, os.WriteFile(at("b.json"), []byte(`{"ids": ["a", "b"]}`), 0o600))
	prints(t, 0, "", "convert", at("a.json"), at("a.npz"))
	prints(t, 0, "1 equal", "diff", at("a.json"), at("a.npz"))
	prints(t, 1, "1 of 2 elements", "diff", at("b.json"), at("a.npz"))
}

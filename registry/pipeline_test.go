package registry_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensortest"
)

const pipelines = "../testdata/pipelines/"

// filesOf returns a folder of fixtures, less the files whose names start with a prefix.
func filesOf(name string, without ...string) files {
	f, fsys := files{}, os.DirFS(pipelines+name)
	check.Must(0, fs.WalkDir(fsys, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			f[path] = string(check.Must(fs.ReadFile(fsys, path)))
		}
		for _, prefix := range without {
			if strings.HasPrefix(path, prefix) {
				delete(f, path)
			}
		}
		return err
	}))
	return f
}

func (f files) with(name string, contents any) files {
	f[name] = contents
	return f
}

// under moves the files into a subfolder.
func (f files) under(folder string) files {
	moved := files{}
	for name, contents := range f {
		moved[folder+"/"+name] = contents
	}
	return moved
}

// unlistedToo is everyWay, and also loads the files from a store that cannot be listed.
func unlistedToo(t *testing.T, f files, opts ...codec.Option) ([]any, []error) {
	trees, errs := everyWay(t, f, opts...)
	tree, err := registry.Load("m", append(opts, codec.FS(namesOnly{f.under("m").fs()}))...)
	return append(trees, tree), append(errs, err)
}

func sumsOf(tree any) map[string]float64 {
	sums := map[string]float64{}
	for key, value := range tree.(*nested.Dict).All() {
		for path, values := range tensorsOf(nested.NewDict(nested.Entry{Key: key, Value: value})) {
			for _, v := range values {
				sums[path] += float64(v)
			}
		}
	}
	return sums
}

func TestPipelinesOpenAsTheirToolsReadThem(t *testing.T) {
	var expected map[string]map[string]float64
	check.OK(t, json.Unmarshal(check.Must(os.ReadFile(pipelines+"expected.json")), &expected))
	check.Equal(t, len(expected), 3)
	configs := map[string]map[string]any{
		"diffusion": {"_class_name": "LDMPipeline", "unet.sample_size": int64(4), "scheduler.num_train_timesteps": int64(1000)},
		"sentences": {"hidden_size": int64(4), "1_Pooling.pooling_mode_mean_tokens": true, "2_Dense.out_features": int64(3)},
	}
	for name, want := range expected {
		t.Run(name, func(t *testing.T) {
			folder, variant, _ := strings.Cut(name, " ")
			var option codec.Option
			if variant != "" {
				option = codec.Variant(variant)
			}
			for _, f := range []files{filesOf(folder), filesOf(folder).under("snapshots/a").with("refs/main", "a")} {
				trees, errs := unlistedToo(t, f, option)
				check.OK(t, errors.Join(errs...))
				for _, tree := range trees {
					check.Equal(t, sumsOf(tree), want)
					for path, value := range configs[folder] {
						check.Equal(t, check.Must(nested.Find(codec.Metadata(tree), path)), value)
					}
				}
			}
		})
	}
}

func TestAPartIsWhatItsMemberIs(t *testing.T) {
	whole := check.Must(registry.Load(pipelines + "diffusion"))
	part := check.Must(nested.Find(whole, "unet"))
	alone := check.Must(registry.Load(pipelines+"diffusion", codec.Member("unet")))
	check.Equal(t, tensorsOf(part), tensorsOf(alone))
	check.Equal(t, codec.Metadata(part).String(), codec.Metadata(alone).String())
	_, err := registry.Load(pipelines+"diffusion", codec.Member("vqvae"), codec.Variant("fp16"))
	check.Fails(t, err, codec.ErrNotFound, "fp16")
}

const (
	diffusersFile  = "diffusion_pytorch_model.safetensors"
	diffusersIndex = diffusersFile + ".index.json"
	olderIndex     = diffusersFile + ".fp16.index.json"
	olderShard     = "diffusion_pytorch_model-00001-of-00001.fp16.safetensors"
	unetAlone      = `{"_class_name": ["a", "B"], "unet": ["diffusers", "UNet2DModel"], "vae": [null, null], "scheduler": ["diffusers", "DDPMScheduler"]}`
)

func naming(weights string) string { return `{"transformers_weights": "` + weights + `"}` }

func TestFilesThatToolsPrefer(t *testing.T) {
	for name, c := range map[string]struct {
		files  files
		option codec.Option
	}{
		"diffusers' index":         {files: files{diffusersFile: 2, diffusersIndex: indexOf("a.safetensors"), "a.safetensors": 1}},
		"its older variant":        {files{"diffusion_pytorch_model.fp16.safetensors": 2, olderIndex: indexOf(olderShard), olderShard: 1}, codec.Variant("fp16")},
		"a pipeline of no folders": {files: files{"model_index.json": unetAlone, diffusersFile: 1, "config.json": "{}"}},
		"a named file":             {files: files{"config.json": naming("sub/a.safetensors"), "sub/a.safetensors": 1, "model.safetensors": 2}},
		"a named index":            {files: files{"config.json": naming("a.safetensors.index.json"), "a.safetensors.index.json": indexOf("b.pt"), "b.pt": 1, "model.safetensors": 2}},
		"a variant beside a name":  {files{"config.json": naming("a.safetensors"), "a.safetensors": 2, "model.fp16.safetensors": 1}, codec.Variant("fp16")},
		"another modules.json":     {files: files{"modules.json": `["a"]`, "model_index.json": "{}", "model.safetensors": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			trees, errs := unlistedToo(t, c.files, c.option)
			check.OK(t, errors.Join(errs...))
			for _, tree := range trees {
				check.Equal(t, tensorsOf(tree), map[string][]float32{"w": {1}})
			}
		})
	}
}

func TestACacheEntryWithNoRefs(t *testing.T) {
	two := files{"snapshots/a/model.safetensors": 1, "snapshots/b/model.safetensors": 2, "blobs/1": ""}
	for _, c := range []struct {
		files  files
		option codec.Option
	}{
		{files{"snapshots/a/model.safetensors": 1, "blobs/1": "", ".no_exist/a/x": ""}, nil},
		{files{"snapshots/a/x.pt": 1, "snapshots/a/y.pt": 2, "refs/v1": "a"}, codec.Member("x.pt")},
		{files{"snapshots/a/model.safetensors": 2, "last.pt": 1}, nil},
		{two, codec.Member("snapshots/a/")},
	} {
		trees, errs := everyWay(t, c.files, c.option)
		check.OK(t, errors.Join(errs...))
		for _, tree := range trees {
			check.Equal(t, tensorsOf(tree), map[string][]float32{"w": {1}})
		}
	}
	_, errs := everyWay(t, two)
	for _, err := range errs {
		check.Fails(t, err, codec.ErrAmbiguous, `"a/", "b/"`, "codec.Member")
	}
}

func TestPipelinesThatDoNotOpen(t *testing.T) {
	module := func(path string) string { return `[{"path": "` + path + `", "type": "a.Dense"}]` }
	var many string
	for i := range 1001 {
		many += fmt.Sprintf(`"%d": ["a", "Scheduler"],`, i)
	}
	for name, c := range map[string]struct {
		files  files
		option codec.Option
		kind   error
		text   string
	}{
		"a missing module":   {filesOf("sentences", "2_Dense/"), nil, nil, "2_Dense"},
		"a missing route":    {filesOf("sentences", "3_Router/query_0_Dense/model"), nil, nil, "query_0_Dense"},
		"a missing router":   {filesOf("sentences", "3_Router/"), nil, codec.ErrNotFound, "3_Router"},
		"a missing model":    {filesOf("diffusion", "vqvae/diffusion"), nil, nil, `lists the part "vqvae"`},
		"a missing folder":   {filesOf("diffusion", "vqvae/"), nil, nil, `lists the part "vqvae"`},
		"no such variant":    {filesOf("diffusion"), codec.Variant("bf16"), codec.ErrNotFound, "bf16"},
		"a cut manifest":     {filesOf("sentences").with("modules.json", `[{"path": `), nil, nil, "modules.json"},
		"a module outside":   {files{"modules.json": module("../a"), "a": ""}, nil, codec.ErrDamaged, "outside"},
		"an absolute module": {files{"modules.json": module("/a"), "a": ""}, nil, codec.ErrDamaged, "outside"},
		"a part outside":     {files{"model_index.json": `{"../a": ["diffusers", "A"]}`, "a": ""}, nil, codec.ErrDamaged, "outside"},
		"a route outside":    {filesOf("sentences").with("3_Router/router_config.json", `{"types": {"../../a": "a.Dense"}}`), nil, codec.ErrDamaged, "outside"},
		"weights outside":    {files{"config.json": naming("../a.safetensors"), "model.safetensors": 1}, nil, codec.ErrDamaged, "outside"},
		"a named pickle":     {files{"config.json": naming("a.pt"), "a.pt": 1}, nil, codec.ErrDamaged, "transformers_weights"},
		"a name of no file":  {files{"config.json": naming("a.safetensors"), "model.safetensors": 1}, nil, fs.ErrNotExist, "transformers_weights"},
		"no weights":         {files{"model_index.json": `{"a": ["diffusers", "Scheduler"]}`, "a/config.json": "{}"}, nil, codec.ErrNotFound, "has weights"},
		"too many parts":     {files{"model_index.json": "{" + many + `"": 0}`, "a": ""}, nil, errors.ErrUnsupported, "1000 parts"},
		"a part named as a weight": {
			files{"modules.json": `[{"path": "", "type": "a.B"}, {"path": "w", "type": "a.B"}]`, "model.safetensors": 1, "w/model.safetensors": 2},
			nil, codec.ErrAmbiguous, `"w"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, errs := unlistedToo(t, c.files, c.option)
			_, verifyErr := registry.Verify(c.files.onDisk(t), c.option)
			for _, err := range append(errs, verifyErr) {
				check.Fails(t, err, c.kind, c.text)
			}
		})
	}
}

// failures keeps what an assertion reports.
type failures struct {
	testing.TB
	text string
}

func (*failures) Helper() {}

func (f *failures) Errorf(format string, args ...any) { f.text += fmt.Sprintf(format, args...) }

func TestALaterModuleIsComparedAndVerified(t *testing.T) {
	const dense = "2_Dense/model.safetensors"
	original := filesOf("sentences")
	weights := original[dense].(string)
	v := check.Must(registry.Verify(pipelines + "sentences"))
	check.Equal(t, len(v.OtherFiles), 0)

	changed := filesOf("sentences").with(dense, weights[:len(weights)-1]+"\x01")
	var report failures
	check.Equal(t, tensortest.AssertFiles(&report, changed.onDisk(t), pipelines+"sentences"), false)
	check.Contains(t, report.text, "2_Dense.linear.weight")

	for _, name := range []string{dense, "1_Pooling/config.json"} {
		cut := filesOf("sentences").with(name, original[name].(string)[:100])
		_, err := registry.Verify(cut.onDisk(t))
		check.Fails(t, err, nil, filepath.FromSlash(name))
	}
}

func TestAnUnlistedPartsPickleIsVerified(t *testing.T) {
	f := filesOf("diffusion").with("vqvae/diffusion_pytorch_model.bin", "\x80\x02cos\nsystem\n.")
	_, err := registry.Load("m", codec.FS(namesOnly{f.under("m").fs()}), codec.KnownGlobalsOnly())
	check.Fails(t, err, nil, "os.system")
}

func TestDistributedCheckpointsInSafetensors(t *testing.T) {
	want := map[string][]float32{"rows": {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, "columns": {0, 1, 2, 3, 4, 5, 6, 7}, "scalar": {7}}
	for name, load := range map[string]func(*testing.T, files, ...codec.Option) ([]any, []error){"distcp": unlistedToo, "ranks": unlistedToo, "ranks_split": everyWay} {
		trees, errs := load(t, filesOf(name))
		check.OK(t, errors.Join(errs...))
		for _, tree := range trees {
			if name == "distcp" {
				check.Equal(t, check.Must(nested.Find(tree, "step")), any(int64(3)))
				tree = check.Must(nested.Find(tree, "model"))
			}
			check.Equal(t, tensorsOf(tree), want)
		}
		v := check.Must(registry.Verify(pipelines + name))
		check.Equal(t, len(v.OtherFiles)+len(v.Unchecked), 0)
	}
}

func TestMissingRanksAndOverlappingChunks(t *testing.T) {
	const second = "shard-00002-model-00001-of-00001.safetensors"
	moved := func(offsets string) files {
		data := []byte(filesOf("ranks")[second].(string))
		return filesOf("ranks").with(second, string(bytes.Replace(data, []byte("[2, 0]"), []byte(offsets), 1)))
	}
	for _, c := range []struct {
		files files
		text  string
	}{
		{filesOf("distcp", "__1_0"), "__1_0.distcp"},
		{filesOf("ranks", "shard-00001"), "shard-00001"},
		{filesOf("ranks", "shard-00002"), "shard-00002"},
		{filesOf("ranks_split", "shard-00002-model-00001"), "leave a gap"},
		{filesOf("ranks_split", "shard-00001-model-00002", "shard-00002-model-00002", "shard-00003-model-00002"), "model-00002-of-00002"},
		{filesOf("ranks_split").with(second, filesOf("ranks")[second]), "different saves"},
		{filesOf("ranks").with("shard-00004-model-00001-of-00001.safetensors", filesOf("ranks")[second]), "overlap"},
		{filesOf("ranks").with(second, 1), "DCP_SHARDING_INFO"},
		{moved("[1, 0]"), "overlap"},
		{moved("[2]   "), "does not fit"},
		{moved("[-2,0]"), "rows"},
	} {
		_, errs := everyWay(t, c.files)
		_, verifyErr := registry.Verify(c.files.onDisk(t))
		for _, err := range append(errs, verifyErr) {
			check.Fails(t, err, nil, c.text)
		}
	}
}

func TestASaveAgreesWithWhatAFolderOpensAs(t *testing.T) {
	for _, c := range []struct {
		files        files
		path, reason string // no reason means that the save is made
		option       codec.Option
	}{
		{files: files{"config.json": naming("a.safetensors"), "a.safetensors": 2}, path: "model.safetensors", reason: "a.safetensors"},
		{files: files{"config.json": naming("a.safetensors"), "a.safetensors": 2}, path: "a.safetensors"},
		{files: files{"config.json": naming("a.safetensors"), "a.safetensors": 2}, path: "a.safetensors.index.json", reason: "a.safetensors"},
		{files: files{"config.json": naming("a.safetensors.index.json"), "a.safetensors.index.json": indexOf("a-1-of-1.safetensors"), "a-1-of-1.safetensors": 2}, path: "a.safetensors", reason: "a.safetensors.index.json"},
		{files: files{"model_index.json": unetAlone, "unet/config.json": "{}"}, path: "model.safetensors", reason: "model_index.json"},
		{files: files{"model_index.json": unetAlone, diffusersFile: 2}, path: diffusersFile},
		{files: files{"modules.json": `[{"path": "0", "type": "a.Transformer"}]`}, path: "model.safetensors", reason: "modules.json"},
		{files: files{"modules.json": `[{"path": "", "type": "a.Transformer"}]`}, path: "model.safetensors"},
		{files: files{diffusersFile: 2}, path: diffusersIndex},
		{files: files{diffusersIndex: indexOf("a.safetensors"), "a.safetensors": 2}, path: diffusersFile},
		{files: files{diffusersIndex: "{"}, path: diffusersFile, reason: diffusersIndex},
		{files: files{olderIndex: indexOf(olderShard), olderShard: 2}, path: "diffusion_pytorch_model.fp16.safetensors", option: codec.Variant("fp16")},
		{files: files{olderIndex: indexOf(olderShard), olderShard: 2}, path: diffusersFile + ".index.fp16.json", option: codec.Variant("fp16")},
		{files: files{olderIndex: indexOf("a.safetensors"), "a.safetensors": 2}, path: "diffusion_pytorch_model.fp16.safetensors", reason: olderIndex},
		{files: files{"snapshots/a/model.safetensors": 2}, path: "x.safetensors"},
	} {
		t.Chdir(c.files.onDisk(t))
		saved := map[string][]float32{"w": {1}}
		save := func() error { return registry.Save(c.path, saved, codec.NoSync()) }
		if c.reason != "" {
			refused(t, save, c.reason)
			continue
		}
		check.OK(t, save())
		check.Equal(t, tensorsOf(check.Must(registry.Load(".", c.option))), saved)
	}
}

func TestAPipelineIsNotFlattenedOverItsOwnPart(t *testing.T) {
	t.Chdir(filesOf("sentences").onDisk(t))
	tree := check.Must(registry.Load("."))
	refused(t, func() error { return registry.Save("model.safetensors", tree) }, "folders")
}

// askedFS notes the names that are opened, and cannot be listed.
type askedFS struct {
	fs.FS
	names sync.Map
}

func (a *askedFS) Open(name string) (fs.File, error) {
	a.names.Store(name, true)
	return a.FS.Open(name)
}

func TestAPlainModelCostsNoListing(t *testing.T) {
	asked := &askedFS{FS: namesOnly{files{"m/model.safetensors": 1, "m/config.json": "{}"}.fs()}}
	check.Must(registry.Load("m", codec.FS(asked)))
	_, listed := asked.names.Load("m/snapshots")
	check.Equal(t, listed, false)
}

// Opening a named pipe would never end.
func TestASpecialFileIsNoManifest(t *testing.T) {
	skipOnWindows(t)
	folder := files{"model.safetensors": 1}.onDisk(t)
	symlink(t, os.DevNull, folder+"modules.json")
	check.Equal(t, tensorsOf(check.Must(registry.Load(folder))), map[string][]float32{"w": {1}})
}

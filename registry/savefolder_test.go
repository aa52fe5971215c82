package registry_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

const int4Model = "../examples/llama/int4"

// onDisk writes the files to a new folder, and returns its path with a separator.
func (f files) onDisk(t *testing.T) string {
	folder := t.TempDir() + "/model/"
	check.OK(t, os.CopyFS(folder, f.fs()))
	return folder
}

// contentsOf returns all the files below a folder.
func contentsOf(folder string) map[string]string {
	contents := map[string]string{}
	check.Must(0, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(folder + name) // a link may lead to a folder
			contents[name] = string(data)
		}
		return err
	}))
	return contents
}

func namesIn(folder string) string {
	return strings.Join(slices.Sorted(maps.Keys(contentsOf(folder))), " ")
}

// copyModel does what the command does, and returns what was left out.
func copyModel(from, to string, open codec.Option, opts ...codec.Option) (leftOut []string, err error) {
	f, err := registry.Open(from, open)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	copyFiles := registry.CopyFiles(f, func(names []string, _ string) { leftOut = append(leftOut, names...) })
	err = registry.Save(to, f.Root(), append(opts, copyFiles, codec.NoSync())...)
	return leftOut, err
}

func saveNumbered(folder string, n int, opts ...codec.Option) error {
	return registry.Save(folder, version(float32(n)), append(opts, codec.WithMetadata(map[string]int{"n": n}), codec.NoSync())...)
}

// numbersIn returns the number in a folder's config and those in its weights.
func numbersIn(folder string) (string, error) {
	tree, err := registry.Load(folder)
	if err != nil {
		return "", err
	}
	n, _ := codec.Metadata(tree).Get("n")
	numbers := fmt.Sprint(n)
	for _, v := range tree.(*nested.Dict).All() {
		numbers += fmt.Sprint(check.Must(tensor.Values[int](v.(*tensor.Tensor))))
	}
	return numbers, nil
}

func TestAConfigStaysAsPythonWroteItButForTheDType(t *testing.T) {
	const config = `{
  "z": null,
  "torch_dtype": "float32",
  "eps": 1e-05,
  "theta": 10000.0,
  "limit": [
    NaN,
    Infinity
  ],
  "name": "\u00e9",
  "text_config": {
    "dtype": "float32"
  },
  "vision_config": {
    "dtype": null
  },
  "model_type": "x"
}
`
	folder := files{"config.json": config, "model.safetensors": 1}.onDisk(t)
	out := t.TempDir() + "/"
	tree := check.Must(registry.Load(folder))
	check.OK(t, registry.Save(out, tree, codec.CastFloats(tensor.BF16)))
	check.Equal(t, contentsOf(out)["config.json"], strings.ReplaceAll(config, "float32", "bfloat16"))
	check.Equal(t, safetensors.Metadata(check.Must(registry.Load(out+"model.safetensors"))), map[string]string{"format": "pt"})

	check.OK(t, registry.Save(out, version(1), codec.WithMetadata(codec.Metadata(tree))))
	check.Equal(t, contentsOf(out)["config.json"], config)
	check.Equal(t, namesIn(out), "config.json model.safetensors")
}

func TestQuantizationFollowsTheWeights(t *testing.T) {
	source := t.TempDir() + "/"
	check.OK(t, os.CopyFS(source, os.DirFS(int4Model)))
	putFile(t, source+"quantize_config.json", []byte("{}"))
	for name, c := range map[string]struct {
		open, save codec.Option
		dtype      string // empty if it stays quantized
	}{
		"as it is":  {},
		"resharded": {save: registry.ShardSize(9000)},
		"stored":    {open: codec.Stored()},
		"densified": {save: codec.Densify(), dtype: "float32"},
		"cast":      {save: codec.CastFloats(tensor.Float16), dtype: "float16"},
	} {
		inPlace := t.TempDir() + "/"
		check.OK(t, os.CopyFS(inPlace, os.DirFS(source)))
		for from, to := range map[string]string{source: t.TempDir() + "/", inPlace: inPlace} {
			t.Run(name, func(t *testing.T) {
				for range 2 { // the second save meets the files of the first
					check.Must(copyModel(from, to, c.open, c.save))
				}
				saved := contentsOf(to)
				_, hasSettings := saved["quantize_config.json"]
				check.Equal(t, hasSettings, c.dtype == "")
				if c.dtype == "" {
					check.Equal(t, saved["config.json"], contentsOf(source)["config.json"])
				} else {
					check.Lacks(t, saved["config.json"], "quant")
					check.Contains(t, saved["config.json"], `"dtype": "`+c.dtype)
				}
				check.Equal(t, check.Must(registry.Load(to)).(*nested.Dict).Len(), 29)
			})
		}
	}

	// Tensors in memory no longer know their codes, and a map has none of the tree's notes.
	for _, open := range []codec.Option{nil, codec.Stored()} {
		tree, out := check.Must(registry.Load(source, open)).(*nested.Dict), t.TempDir()+"/"
		check.OK(t, registry.Save(out, maps.Collect(tree.All()), codec.WithMetadata(codec.Metadata(tree))))
		check.Equal(t, strings.Contains(contentsOf(out)["config.json"], "quantization_config"), open != nil)
	}
}

func TestAHeadThatDiffersIsNotTied(t *testing.T) {
	for head, want := range map[float32]string{1: "true", 2: "false"} {
		out := t.TempDir() + "/"
		weights := map[string][][]float32{"model.embed_tokens.weight": {{1}, {1}}, "lm_head.weight": {{1}, {head}}}
		check.OK(t, registry.Save(out, weights, codec.WithMetadata(map[string]bool{"tie_word_embeddings": true})))
		check.Contains(t, contentsOf(out)["config.json"], want)
	}
}

func TestAFolderHasTheNamesOfItsLibrary(t *testing.T) {
	for key, want := range map[string]string{
		"model_type":  "config.json model.safetensors",
		"_class_name": "config.json diffusion_pytorch_model.safetensors",
		"peft_type":   "adapter_config.json adapter_model.safetensors",
	} {
		out := t.TempDir() + "/new/folder/"
		check.OK(t, registry.Save(out, version(1), codec.WithMetadata(map[string]string{key: "X"})))
		check.Equal(t, namesIn(out), want)
	}
	out := t.TempDir() + "/"
	check.OK(t, registry.Save(out, version(1), codec.WithMetadata(map[string]string{"model_type": "X", "peft_type": "X"})))
	check.Equal(t, namesIn(out), "config.json model.safetensors")
}

func TestAFolderLosesItsOlderModelAndNothingElse(t *testing.T) {
	folder := files{
		"config.json": `{"transformers_weights": "named.safetensors"}`, "named.safetensors": 1,
		"model.safetensors": 1, "model.fp16.safetensors": 1, "pytorch_model.bin": 1, "tf_model.h5": "", "quant_config.json": "{}",
		"model-00001-of-00003.safetensors": 1, "model.safetensors.bak": "", "optimizer.pt": 1, "notes/a.txt": "mine",
	}.onDisk(t)
	before := check.Must(os.Stat(folder))
	t.Chdir(folder)
	check.OK(t, saveNumbered("./", 2, registry.ShardSize(4)))
	check.Equal(t, namesIn("./"), "config.json model-00001-of-00002.safetensors model-00002-of-00002.safetensors "+
		"model.safetensors.bak model.safetensors.index.json notes/a.txt optimizer.pt")
	check.Equal(t, check.Must(numbersIn(folder)), "2[2][2]")
	if !os.SameFile(before, check.Must(os.Stat(folder))) {
		t.Error("the folder was replaced by another")
	}
	check.Equal(t, len(check.Must(os.ReadDir(".."))), 1)
}

func TestRefusedFolderSavesChangeNothing(t *testing.T) {
	for name, contents := range map[string]any{
		"adapter_config.json": "{}", "model.ema.safetensors": 1, "modules.json": "[]", ".metadata": "", "refs/main": "x",
	} {
		folder := files{name: contents, "config.json": "{}", "model.safetensors": 1}.onDisk(t)
		before := contentsOf(folder)
		check.Fails(t, saveNumbered(folder, 2), fs.ErrExist, name)
		check.Equal(t, contentsOf(folder), before)
	}
	folder := files{"config.json": "{}", "model.safetensors": 1, "model.fp16.safetensors": 2}.onDisk(t)
	before := contentsOf(folder)
	check.Fails(t, registry.Save(folder, version(2)), fs.ErrExist, "no config", "codec.WithMetadata")
	check.Fails(t, saveNumbered(folder, 2, codec.Format("npz")), errors.ErrUnsupported, "safetensors")
	check.Fails(t, saveNumbered(folder, 2, codec.Compress()), errors.ErrUnsupported, "codec.Compress")
	check.Fails(t, saveNumbered(folder+"config.json/", 2), nil)
	check.Fails(t, registry.Save(folder, map[string]any{}), codec.ErrType, "no tensor")
	_, err := copyModel(folder, folder, codec.Variant("fp16"))
	check.Fails(t, err, fs.ErrExist, "not read", "model.safetensors")
	_, err = copyModel(folder, folder+"x.npz", nil)
	check.Fails(t, err, errors.ErrUnsupported, "registry.CopyFiles")
	_, err = copyModel(files{"config.json": "{", "model.safetensors": 1}.onDisk(t), folder, nil)
	check.Fails(t, err, nil, "config cannot be read")
	check.Equal(t, contentsOf(folder), before)
}

// Each rename is a moment at which a save may be killed, or fail.
func TestEveryStepOfAFolderSaveLeavesOneModel(t *testing.T) {
	move, exchange := atomicfile.Move, atomicfile.Exchange
	defer func() { atomicfile.Move, atomicfile.Exchange = move, exchange }()
	exchanges := exchange(t.TempDir(), t.TempDir()) == nil
	for _, c := range []struct {
		exchanges        bool
		oldSize, newSize int64
	}{{exchanges, 8, 8}, {exchanges, 4, 8}, {exchanges, 8, 4}, {exchanges, 4, 4}, {false, 8, 4}, {false, 4, 8}, {false, 4, 4}} {
		for failing := 1; ; failing++ {
			atomicfile.Move, atomicfile.Exchange = move, exchange
			folder := files{"notes/mine.txt": "mine"}.onDisk(t)
			check.OK(t, saveNumbered(folder, 1, registry.ShardSize(c.oldSize)))
			before, steps := contentsOf(folder), 0
			look := func(err error) error {
				numbers, loadErr := numbersIn(folder)
				if numbers != "1[1][1]" && numbers != "2[2][2]" && (c.exchanges || loadErr == nil) {
					t.Errorf("%+v: after %d steps the folder has %q, and the error %v", c, steps, numbers, loadErr)
				}
				check.Equal(t, contentsOf(folder)["notes/mine.txt"], "mine")
				return err
			}
			atomicfile.Move = func(from, to string) error {
				if steps++; steps == failing {
					return errors.New("the disk is gone")
				}
				return look(move(from, to))
			}
			atomicfile.Exchange = func(a, b string) error {
				if !c.exchanges {
					return errors.ErrUnsupported
				}
				return look(exchange(a, b))
			}
			err := saveNumbered(folder, 2, registry.ShardSize(c.newSize))
			check.Equal(t, len(check.Must(os.ReadDir(folder+".."))), 1)
			if steps < failing {
				check.OK(t, err)
				check.Equal(t, check.Must(numbersIn(folder)), "2[2][2]")
				break
			}
			check.Fails(t, err, nil, "the disk is gone")
			check.Equal(t, contentsOf(folder), before)
		}
	}
}

func TestNewWeightsUnderTheSameConfigNeedNoExchange(t *testing.T) {
	move, exchange := atomicfile.Move, atomicfile.Exchange
	defer func() { atomicfile.Move, atomicfile.Exchange = move, exchange }()
	folder := t.TempDir() + "/"
	check.OK(t, saveNumbered(folder, 0))
	atomicfile.Exchange = func(_, _ string) error { return errors.ErrUnsupported }
	for i, size := range []int64{8, 4, 4, 8} {
		atomicfile.Move = func(from, to string) error {
			defer func() {
				if numbers := check.Must(numbersIn(folder)); numbers != fmt.Sprintf("0[%d][%d]", i, i) {
					check.Equal(t, numbers, fmt.Sprintf("0[%d][%d]", i+1, i+1))
				}
			}()
			return move(from, to)
		}
		check.OK(t, registry.Save(folder, version(float32(i+1)), codec.WithMetadata(map[string]int{"n": 0}), registry.ShardSize(size)))
	}
	check.Equal(t, namesIn(folder), "config.json model.safetensors")
}

func TestAFileThatAppearsDuringTheCommitStays(t *testing.T) {
	move := atomicfile.Move
	defer func() { atomicfile.Move = move }()
	folder := t.TempDir() + "/"
	check.OK(t, saveNumbered(folder, 1))
	atomicfile.Move = func(from, to string) error {
		if filepath.Base(to) == "config.json" {
			putFile(t, folder+"log.txt", []byte("step 5"))
		}
		return move(from, to)
	}
	check.OK(t, saveNumbered(folder, 2))
	check.Equal(t, contentsOf(folder)["log.txt"], "step 5")
}

func TestOfSeveralFolderSavesOneWins(t *testing.T) {
	folder := t.TempDir() + "/model/"
	var saves sync.WaitGroup
	errs := make([]error, 8)
	for n := range errs {
		saves.Go(func() { errs[n] = saveNumbered(folder, n, registry.ShardSize(int64(4+n%2*4))) })
	}
	saves.Wait()
	check.OK(t, errors.Join(errs...))
	numbers := check.Must(numbersIn(folder))
	check.Equal(t, numbers, fmt.Sprintf("%[1]c[%[1]c][%[1]c]", numbers[0]))
}

var download = files{
	"config.json": "{}", "model.safetensors": 1, "tokenizer.json": "tokens", "modeling_x.py": "code", "README.md": "theirs", "templates/a.jinja": "a",
	"pytorch_model.bin": 1, "model.fp16.safetensors": 1, "rust_model.ot": "", "adapter_config.json": "{}", "adapter_model.safetensors": 1,
	"original/params.json": "{}", "original/consolidated.pth": 1, ".git/HEAD": "", ".env": "key",
}

func TestOtherFilesAreCopied(t *testing.T) {
	const want = "README.md config.json model.safetensors modeling_x.py templates/a.jinja tokenizer.json"
	archives := t.TempDir()
	putFile(t, archives+"/stored.zip", zipped(download.fs(), zip.Store))
	putFile(t, archives+"/deflated.zip", zipped(download.fs(), zip.Deflate))
	for from, open := range map[string]codec.Option{
		download.onDisk(t): nil, archives + "/stored.zip": nil, archives + "/deflated.zip": nil, ".": codec.FS(download.fs()),
	} {
		out := files{"README.md": "mine", "tokenizer.json": "old", "model.safetensors": 2}.onDisk(t)
		leftOut := check.Must(copyModel(from, out, open))
		check.Equal(t, namesIn(out), want)
		check.Equal(t, contentsOf(out)["README.md"]+contentsOf(out)["tokenizer.json"], "minetokens")
		check.Equal(t, strings.Join(leftOut, " "),
			"adapter_model.safetensors model.fp16.safetensors original pytorch_model.bin rust_model.ot adapter_config.json .env .git README.md")
	}

	from := download.onDisk(t)
	for range 2 {
		check.Must(copyModel(from, from+"inner/", nil))
		check.Equal(t, namesIn(from+"inner/"), want)
	}

	out := t.TempDir() + "/"
	check.Equal(t, slices.Contains(check.Must(copyModel(".", out, codec.FS(namesOnly{download.fs()}))), "*"), true)
	check.Equal(t, namesIn(out), "config.json model.safetensors tokenizer.json")

	putFile(t, archives+"/spoiled.zip", bytes.Replace(zipped(download.fs(), zip.Store), []byte("tokens"), []byte("broken"), 1))
	_, err := copyModel(archives+"/spoiled.zip", out, nil)
	check.Fails(t, err, codec.ErrDamaged, "tokenizer.json")
}

func TestCopiesFollowTheCachesLinksAndKeepTheirPrivacy(t *testing.T) {
	skipOnWindows(t)
	entry := files{
		"refs/main": "abc", "blobs/1": "tokens", "secret": "key", "snapshots/abc/config.json": "{}", "snapshots/abc/model.safetensors": 1,
		"snapshots/abc/private/a.txt": "a",
	}.onDisk(t)
	snapshot := entry + "snapshots/abc/"
	symlink(t, "../../blobs/1", snapshot+"tokenizer.json")
	symlink(t, "../../secret", snapshot+"vocab.txt")
	symlink(t, ".", snapshot+"loop")
	check.OK(t, errors.Join(os.Chmod(entry+"blobs/1", 0o600), os.Chmod(snapshot+"private", 0o700)))
	out := t.TempDir() + "/"
	check.Equal(t, check.Must(copyModel(entry, out, nil)), []string{"loop", "vocab.txt"})
	for _, name := range []string{"tokenizer.json", "private/a.txt"} {
		check.Equal(t, check.Must(os.Lstat(out+name)).Mode(), 0o600)
	}
	check.Equal(t, check.Must(os.Stat(out+"model.safetensors")).Mode(), check.Must(os.Stat(snapshot+"model.safetensors")).Mode()&^0o111)
}

func TestAPipelineIsSavedAsOne(t *testing.T) {
	for _, pipeline := range []files{{
		"model_index.json": `{"_class_name": "XPipeline", "unet": ["diffusers", "U"], "safety_checker": ["stable_diffusion", "T"], "scheduler": ["diffusers", "XScheduler"]}`,
		"unet/config.json": "{\n  \"_class_name\": \"U\"\n}\n", "unet/diffusion_pytorch_model.safetensors": 1,
		"safety_checker/config.json": "{\n  \"model_type\": \"t\"\n}\n", "safety_checker/model.safetensors": 2,
		"scheduler/scheduler_config.json": "{}",
	}, {
		"modules.json": `[{"path": "", "type": "a.Transformer"}, {"path": "1_Pooling", "type": "a.Pooling"}, {"path": "2_Dense", "type": "a.Dense"},
			{"path": "3_Normalize", "type": "a.Normalize"}]`,
		"config.json": "{\n  \"model_type\": \"t\"\n}\n", "model.safetensors": 1, "tokenizer.json": "{}",
		"1_Pooling/config.json": "{}", "2_Dense/config.json": "{\n  \"bias\": true\n}\n", "2_Dense/model.safetensors": 2,
	}} {
		from, out := pipeline.onDisk(t), t.TempDir()+"/"
		before := contentsOf(from)
		check.Fails(t, registry.Save(out, check.Must(registry.Load(from))), errors.ErrUnsupported, "registry.CopyFiles")
		for _, to := range []string{out, out, from} {
			check.Must(copyModel(from, to, nil))
			after := contentsOf(to)
			check.Equal(t, len(after), len(before))
			for name, contents := range pipeline {
				if n, isWeights := contents.(int); isWeights {
					check.Equal(t, check.Must(numbersIn(to + name))[len("<nil>"):], fmt.Sprint([]int{n}))
				} else {
					check.Equal(t, after[name], before[name])
				}
			}
		}
	}
}

func TestACopyNeitherLosesNorMixesTheTargetsFiles(t *testing.T) {
	from := download.onDisk(t)
	for name, target := range map[string]files{
		"modeling_x.py":          {"modeling_x.py": "mine"},
		"config.json":            {"config.json": `{"port": 80}`},
		"tokenizer.model":        {"tokenizer.model": "older"},
		"generation_config.json": {"generation_config.json": "{}", "model.safetensors": 2},
	} {
		out := target.onDisk(t)
		before := contentsOf(out)
		_, err := copyModel(from, out, nil)
		check.Fails(t, err, fs.ErrExist, name)
		check.Equal(t, contentsOf(out), before)
	}
	check.Must(copyModel(from, files{"tokenizer.json": "tokens", "generation_config.json": "{}"}.onDisk(t), nil))
}

func TestNoLinkCopiesASecret(t *testing.T) {
	skipOnWindows(t)
	entry := files{"refs/main": "a", "snapshots/a/model.safetensors": 1, "snapshots/a/.git/config": "key"}.onDisk(t)
	symlink(t, files{"id": "key"}.onDisk(t), entry+"blobs")
	symlink(t, "../../blobs/id", entry+"snapshots/a/vocab.txt")
	symlink(t, ".git/config", entry+"snapshots/a/merges.txt")
	out := t.TempDir() + "/"
	check.Must(copyModel(entry, out, nil))
	check.Equal(t, namesIn(out), "model.safetensors")
}

func TestACopyOfAPrivateFolderIsPrivate(t *testing.T) {
	skipOnWindows(t)
	from, out := download.onDisk(t), t.TempDir()+"/"
	check.OK(t, os.Chmod(from, 0o700))
	check.Must(copyModel(from, out, nil))
	for name := range contentsOf(out) {
		check.Equal(t, check.Must(os.Stat(out+name)).Mode(), 0o600)
	}
}

func TestCodesWithNoConfigMakeNoFolder(t *testing.T) {
	_, err := copyModel(int4Model+"/model.safetensors", t.TempDir()+"/", nil)
	check.Fails(t, err, errors.ErrUnsupported, "codes", "config")
}

func TestALoadNeverMixesTwoSaves(t *testing.T) {
	folder := t.TempDir() + "/model/"
	check.OK(t, saveNumbered(folder, 0))
	done := make(chan error, 1)
	go func() {
		var err error
		for n := 1; n < 300 && err == nil; n++ {
			err = saveNumbered(folder, n%10)
		}
		done <- err
	}()
	for len(done) == 0 {
		if numbers, err := numbersIn(folder); err == nil && numbers != fmt.Sprintf("%[1]c[%[1]c][%[1]c]", numbers[0]) {
			t.Errorf("the config and the weights have %s", numbers)
		}
	}
	check.OK(t, <-done)
}

func TestFilesAreCopiedAfterAChangeOfFolder(t *testing.T) {
	t.Chdir(files{"model.safetensors": 1, "tokenizer.json": "tokens"}.onDisk(t))
	f := check.Must(registry.Open("."))
	defer f.Close()
	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("./", f.Root(), registry.CopyFiles(f, nil)))
	check.Equal(t, namesIn("./"), "model.safetensors tokenizer.json")
}

//go:build linux

package main

// work is one job that every side does.
type work struct {
	key, title string
	file       string
	sides      []side // ours first
	bulk       bool   // also measured with a cold cache, and with no huge pages
	saves      bool   // each side writes a file, which Python then reads
	repeat     int    // for work too short to time once; the first time is not counted
	mebibytes  int    // of the result
	chart      string // its label, if the chart shows it
}

// side is one way to do a work. With no function, peers.py has it.
type side struct {
	name   string
	target float64 // for its time over ours, or for ours over the limit's
	run    job
	slow   bool
}

const (
	ours  = "tensorio"
	limit = "limit"
)

func halfPrecision(name string) work {
	return work{
		key: name, title: "The same model in " + name + " into `[]float32`", file: name + ".pt", bulk: true, mebibytes: 512,
		chart: name + " .pt to float32",
		sides: []side{
			{name: ours, run: loadModel}, {name: "torch", target: 3}, {name: "torch mmap", target: 1.1},
			{name: "gopickle", target: 12, run: gopickleModel, slow: true},
		},
	}
}

func blocks(name string, overLibggml float64) work {
	return work{
		key: name, title: "The same model as " + name + " blocks in GGUF, into `[]float32`", file: name + ".gguf", mebibytes: 512,
		sides: []side{{name: ours, run: loadModel}, {name: "libggml", target: overLibggml}, {name: "gguf", target: 15}},
	}
}

func saveDeflated(key, title, source string) work {
	return work{
		key: key, title: title, file: source, saves: true,
		sides: []side{{name: ours, run: saveAs(".npz")}, {name: "NumPy", target: 8}},
	}
}

var works = []work{
	{
		key: "pt", title: "512 MiB float32 .pt into a struct, checksums verified", file: "float32.pt", bulk: true, mebibytes: 512,
		chart: "512 MiB .pt",
		sides: []side{
			{name: ours, run: loadModel}, {name: "torch", target: 1.6},
			{name: "gopickle", target: 9, run: gopickleModel, slow: true}, {name: limit, target: 1.15, run: readLimit(true)},
		},
	},
	halfPrecision("bfloat16"),
	halfPrecision("float16"),
	blocks("q8_0", 1),
	blocks("q4_k", 1),
	blocks("q6_k", 2),
	{
		key: "npy", title: "512 MiB .npy", file: "plain.npy", bulk: true, mebibytes: 512, chart: "512 MiB .npy",
		sides: []side{
			{name: ours, run: loadTensors}, {name: "NumPy", target: 1.05},
			{name: "npyio", target: 25, run: npyioArray, slow: true}, {name: limit, run: readLimit(false)},
		},
	},
	{
		key: "big", title: "The same, big-endian to native", file: "big.npy", mebibytes: 512, chart: "big-endian .npy",
		sides: []side{{name: ours, run: loadTensors}, {name: "NumPy", target: 1.7}},
	},
	{
		key: "fortran", title: "The same, Fortran order to row-major", file: "fortran.npy", mebibytes: 512, chart: "Fortran-order .npy",
		sides: []side{{name: ours, run: loadTensors}, {name: "NumPy", target: 8}},
	},
	{
		key: "into", title: "The same, row-major, with `ReadInto`", file: "plain.npy",
		sides: []side{{name: ours, run: readInto}, {name: "NumPy"}},
	},
	{
		key: "npz", title: "128 MiB deflated .npz, 32 members", file: "rounded.npz", mebibytes: 128, chart: "deflated .npz",
		sides: []side{{name: ours, run: loadTensors}, {name: "NumPy", target: 3}, {name: "npyio", run: npyioArchive, slow: true}},
	},
	{
		key: "npz-noise", title: "The same, of noise", file: "noise.npz", mebibytes: 128,
		sides: []side{{name: ours, run: loadTensors}, {name: "NumPy", target: 3}},
	},
	{
		key: "mat", title: "128 MiB compressed .mat, 32 variables", file: "rounded.mat", mebibytes: 128, chart: "compressed .mat",
		sides: []side{{name: ours, run: loadTensors}, {name: "SciPy", target: 2.8}},
	},
	{
		key: "safetensors", title: "512 MiB safetensors into owned memory", file: "float32.safetensors", bulk: true, mebibytes: 512,
		chart: "512 MiB safetensors",
		sides: []side{{name: ours, run: loadTensors}, {name: "safetensors", target: 1.6}},
	},
	contiguousHDF5,
	compressedHDF5,
	{
		key: "tiny", title: "Checkpoint of 20,000 tiny tensors", file: "tiny.pt", chart: "20,000 tiny tensors",
		sides: []side{{name: ours, run: loadTensors}, {name: "torch", target: 20}, {name: "gopickle", run: gopickleModel, slow: true}},
	},
	{
		key: "dicts", title: "Pickle of 500,000 small dicts", file: "dicts.pkl", chart: "pickle of 500,000 dicts",
		sides: []side{{name: ours, run: loadDicts}, {name: "CPython", target: 1.5}, {name: "gopickle", run: gopickleDicts, slow: true}},
	},
	{
		key: "open", title: "Open 512 MiB of safetensors and list its tensors", file: "float32.safetensors", repeat: 500,
		sides: []side{{name: ours, run: list}, {name: "safetensors", target: 1}},
	},
	{
		key: "open-pt", title: "The same for .pt", file: "float32.pt", repeat: 500,
		sides: []side{{name: ours, run: list}, {name: "safetensors", target: 1}, {name: "torch mmap"}},
	},
	{
		key: "small", title: "1 KB .npy", file: "small.npy", repeat: 5000,
		sides: []side{{name: ours, run: loadTensors}, {name: "npyio", target: 1, run: npyioArray}, {name: "NumPy"}},
	},
	{
		key: "save-pt", title: "Save 512 MiB as .pt, with `NoSync`", file: "float32.pt", saves: true, chart: "save 512 MiB .pt",
		sides: []side{{name: ours, run: saveAs(".pt")}, {name: "torch", target: 1.5}},
	},
	{
		key: "save-npy", title: "Save 512 MiB as .npy, with `NoSync`", file: "plain.npy", saves: true, chart: "save 512 MiB .npy",
		sides: []side{{name: ours, run: saveAs(".npy")}, {name: "NumPy", target: 1}},
	},
	saveDeflated("save-npz", "Save 128 MiB as deflated .npz", "rounded.npz"),
	saveDeflated("save-noise", "The same, of noise", "noise.npz"),
}

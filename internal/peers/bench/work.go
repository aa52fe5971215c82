//go:build linux

package main

import "github.com/tensorio/tensorio/codec"

// work is one job that every side does.
type work struct {
	key, title string
	file       string
	adapter    string // a second file that the sides read
	like       string // the key of a work with the same values, which Python reads as a check
	sides      []side // ours first
	bulk       bool   // also measured with a cold cache, and with no huge pages
	chunked    bool   // chunked.py makes the file, and has Python's side
	saves      bool   // each side writes a file, which Python then reads
	repeat     int    // for work too short to time once; the first time is not counted
	mebibytes  int    // of the result
}

// side is one way to do a work. With no function, peers.py has it.
type side struct {
	name string
	run  job
	slow bool
}

const (
	ours       = "tensorio"
	limit      = "limit"
	otherBuild = "other build" // our side, as the program of -against runs it
)

func halfPrecision(name string) work {
	return work{
		key: name, title: "The 512 MiB model as " + name + " .pt, into `[]float32`", file: name + ".pt", bulk: true, mebibytes: 512,
		sides: []side{
			{name: ours, run: loadModel}, {name: "torch"}, {name: "torch mmap"},
			{name: "gopickle", run: gopickleModel, slow: true},
		},
	}
}

func blocks(name string) work {
	return work{
		key: name, title: "The same model as " + name + " blocks in GGUF, into `[]float32`", file: name + ".gguf", mebibytes: 512,
		sides: []side{{name: ours, run: loadModel}, {name: "libggml"}, {name: "gguf"}},
	}
}

func quantized(key, title string, mebibytes int) work {
	return work{
		key: key, title: title, file: key + "/model.safetensors", mebibytes: mebibytes,
		sides: []side{{name: ours, run: loading(readFolder)}, {name: "torch"}},
	}
}

func zarrArray(key, title string) work {
	return work{
		key: "zarr-" + key, title: title, file: key + ".zarr/zarr.json", chunked: true, mebibytes: 256,
		sides: []side{{name: ours, run: loading(readStore)}, {name: "TensorStore"}},
	}
}

const adapterFile = "adapter/adapter_model.safetensors"

func saveDeflated(key, title, source string) work {
	return work{
		key: key, title: title, file: source, saves: true,
		sides: []side{{name: ours, run: saveAs(".npz", codec.Compress())}, {name: "NumPy"}},
	}
}

var works = []work{
	{
		key: "pt", title: "512 MiB float32 .pt into a struct, checksums verified", file: "float32.pt", bulk: true, mebibytes: 512,
		sides: []side{
			{name: ours, run: loadModel}, {name: "torch"},
			{name: "gopickle", run: gopickleModel, slow: true}, {name: limit, run: readLimit(true)},
		},
	},
	halfPrecision("bfloat16"),
	halfPrecision("float16"),
	blocks("q8_0"),
	blocks("q4_k"),
	blocks("q6_k"),
	quantized("fp8", "The same model as an FP8 folder, into `[]float32`", 512),
	quantized("gptq", "The same as 4-bit GPTQ", 512),
	quantized("gptq-order", "The same, in activation order", 512),
	quantized("awq", "The same as AWQ", 512),
	quantized("gptq-large", "Weights of 14336 × 4096 and 4096 × 14336, as GPTQ in activation order", 448),
	quantized("awq-large", "The same as AWQ", 448),
	{
		key: "npy", title: "512 MiB .npy", file: "plain.npy", bulk: true, mebibytes: 512,
		sides: []side{
			{name: ours, run: loadTensors}, {name: "NumPy"},
			{name: "npyio", run: npyioArray, slow: true}, {name: limit, run: readLimit(false)},
		},
	},
	{
		key: "big", title: "The same, big-endian to native", file: "big.npy", mebibytes: 512,
		sides: []side{{name: ours, run: loadTensors}, {name: "NumPy"}},
	},
	{
		key: "fortran", title: "The same, Fortran order to row-major", file: "fortran.npy", mebibytes: 512,
		sides: []side{{name: ours, run: loadTensors}, {name: "NumPy"}},
	},
	{
		key: "into", title: "The same, row-major, with `ReadInto`", file: "plain.npy",
		sides: []side{{name: ours, run: readInto}, {name: "NumPy"}},
	},
	{
		key: "npz", title: "128 MiB deflated .npz, 32 members", file: "rounded.npz", mebibytes: 128,
		sides: []side{{name: ours, run: loadTensors}, {name: "NumPy"}, {name: "npyio", run: npyioArchive, slow: true}},
	},
	{
		key: "npz-noise", title: "The same, of noise", file: "noise.npz", mebibytes: 128,
		sides: []side{{name: ours, run: loadTensors}, {name: "NumPy"}},
	},
	{
		key: "mat", title: "128 MiB compressed .mat, 32 variables", file: "rounded.mat", mebibytes: 128,
		sides: []side{{name: ours, run: loadTensors}, {name: "SciPy"}},
	},
	{
		key: "hdf5", title: "512 MiB contiguous HDF5", file: "plain.h5", bulk: true, mebibytes: 512,
		sides: []side{{name: ours, run: loadTensors}, {name: "h5py"}},
	},
	{
		key: "hdf5-gzip", title: "128 MiB HDF5 with shuffle and gzip, in h5py's chunks", file: "shuffled.h5", mebibytes: 128,
		sides: []side{{name: ours, run: loadTensors}, {name: "h5py"}},
	},
	{
		key: "hdf5-blosc", title: "256 MiB HDF5 with Blosc, in chunks of 2 MiB", file: "blosc.h5", chunked: true, mebibytes: 256,
		sides: []side{{name: ours, run: loadTensors}, {name: "h5py"}},
	},
	zarrArray("blosc", "The same as Zarr"),
	zarrArray("zstd", "The same with zstd"),
	zarrArray("sharded", "The same in 4 shards"),
	{
		key: "safetensors", title: "512 MiB safetensors into owned memory", file: "float32.safetensors", bulk: true, mebibytes: 512,
		sides: []side{{name: ours, run: loadTensors}, {name: "safetensors"}},
	},
	{
		key: "stream", title: "256 MiB .pt from a plain stream", file: "bfloat16.pt", mebibytes: 256,
		sides: []side{{name: ours, run: loadStream}, {name: "torch"}},
	},
	{
		key: "tiny", title: "Checkpoint of 20,000 tiny tensors", file: "tiny.pt",
		sides: []side{{name: ours, run: loadTensors}, {name: "torch"}, {name: "gopickle", run: gopickleModel, slow: true}},
	},
	{
		key: "dicts", title: "Pickle of 500,000 small dicts", file: "dicts.pkl",
		sides: []side{{name: ours, run: loadDicts}, {name: "CPython"}, {name: "gopickle", run: gopickleDicts, slow: true}},
	},
	{
		key: "open", title: "Open 512 MiB of safetensors and list its tensors", file: "float32.safetensors", repeat: 500,
		sides: []side{{name: ours, run: list}, {name: "safetensors"}},
	},
	{
		key: "open-pt", title: "The same for .pt", file: "float32.pt", like: "open", repeat: 500,
		sides: []side{{name: ours, run: list}, {name: "safetensors"}, {name: "torch mmap"}},
	},
	{
		key: "small", title: "1 KB .npy", file: "small.npy", repeat: 5000,
		sides: []side{{name: ours, run: loadTensors}, {name: "npyio", run: npyioArray}, {name: "NumPy"}},
	},
	{
		key: "save-pt", title: "Save 512 MiB as .pt, with `NoSync`", file: "float32.pt", saves: true,
		sides: []side{{name: ours, run: saveAs(".pt")}, {name: "torch"}},
	},
	{
		key: "save-npy", title: "Save 512 MiB as .npy, with `NoSync`", file: "plain.npy", saves: true,
		sides: []side{{name: ours, run: saveAs(".npy")}, {name: "NumPy"}},
	},
	{
		key: "save-lora", title: "Merge an adapter of rank 16 into 512 MiB of safetensors and save that, with `NoSync`",
		file: "float32.safetensors", adapter: adapterFile, saves: true,
		sides: []side{{name: ours, run: mergeAndSave}, {name: "torch"}},
	},
	{
		key: "take", title: "`Take` of 256 shuffled rows of 4 KiB from a mapped .npy, with `ReadInto`", file: "rows.npy", repeat: 500,
		sides: []side{{name: ours, run: takeMappedInto}, {name: "np.memmap"}, {name: limit, run: copyMapped}},
	},
	{
		key: "take-new", title: "The same with `Values`, which allocates each batch", file: "rows.npy", repeat: 500,
		sides: []side{{name: ours, run: takeMapped}, {name: "np.memmap"}},
	},
	{
		key: "batches", title: "128 MiB of gzip HDF5, in batches of 256 rows", file: "batches.h5",
		sides: []side{{name: ours, run: readBatches}, {name: "h5py"}},
	},
	besideLoad("take-fortran", "`Take` of 4,096 shuffled rows of a 16 MiB Fortran .npy", "columns.npy", 4096),
	besideLoad("take-vector", "`Take` of 50,000 elements of a 16 MiB vector", "vector.npy", 50_000),
	besideLoad("take-all", "`Take` of all 4 million of them, shuffled", "vector.npy", 4<<20),
	besideLoad("take-gzip", "`Take` of 4,096 shuffled rows of that gzip HDF5", "batches.h5", 4096),
	scaling("take-join", "`Take` of every row of a join of 30,000 pieces", 30_000, takeFromJoin),
	scaling("concat", "`Concat` in a loop, 10,000 times, and a read", 10_000, concatInLoop),
	saveDeflated("save-npz", "Save 128 MiB as deflated .npz", "rounded.npz"),
	saveDeflated("save-noise", "The same, of noise", "noise.npz"),
}

// bypassWorks are measured only with a cold cache.
var bypassWorks = []work{
	{
		key: "pt-bypass", title: "512 MiB .pt with `BypassCache`, checksums verified", file: "float32.pt", mebibytes: 512,
		sides: []side{{name: ours, run: loading(readModel, codec.BypassCache())}, {name: "torch"}, {name: limit, run: directLimit(true)}},
	},
	{
		key: "npy-bypass", title: "512 MiB .npy with `BypassCache`", file: "plain.npy", mebibytes: 512,
		sides: []side{{name: ours, run: loading(readTensors, codec.BypassCache())}, {name: "NumPy"}, {name: limit, run: directLimit(false)}},
	},
}

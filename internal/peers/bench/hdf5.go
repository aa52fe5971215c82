//go:build linux

package main

var contiguousHDF5 = work{
	key: "hdf5", title: "512 MiB contiguous HDF5", file: "plain.h5", bulk: true, mebibytes: 512, chart: "512 MiB HDF5",
	sides: []side{{name: ours, run: loadTensors}, {name: "h5py", target: 1.5}},
}

var compressedHDF5 = work{
	key: "hdf5-gzip", title: "128 MiB HDF5 with shuffle and gzip, in h5py's chunks", file: "shuffled.h5", mebibytes: 128,
	chart: "compressed HDF5",
	sides: []side{{name: ours, run: loadTensors}, {name: "h5py", target: 3}},
}

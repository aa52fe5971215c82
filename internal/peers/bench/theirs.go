//go:build linux

package main

import (
	"bufio"
	"os"
	"strings"

	"codeberg.org/sbinet/npyio"
	"codeberg.org/sbinet/npyio/npz"
	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/pytorch"
	"github.com/nlpodyssey/gopickle/types"
)

var gopickleModel = unprepared(func(path string) digester {
	state := must(pytorch.Load(path)).(*types.OrderedDict)
	return func() (sum uint32) {
		for key, entry := range state.Map {
			switch storage := entry.Value.(*pytorch.Tensor).Source.(type) { // each holds float32
			case *pytorch.FloatStorage:
				sum += sumOf(key.(string), storage.Data)
			case *pytorch.HalfStorage:
				sum += sumOf(key.(string), storage.Data)
			case *pytorch.BFloat16Storage:
				sum += sumOf(key.(string), storage.Data)
			}
		}
		return sum
	}
})

var gopickleDicts = unprepared(func(path string) digester {
	list := must(pickle.Load(path)).(*types.List)
	return func() (sum uint32) {
		for _, item := range *list {
			var fields []any
			for _, entry := range *item.(*types.Dict) {
				fields = append(fields, entry.Value)
			}
			sum += sumOfText(dictFormat, fields...)
		}
		return sum
	}
})

// npyioArray reads through a buffer, without which npyio makes a system call for each element.
var npyioArray = unprepared(func(path string) digester {
	f := must(os.Open(path))
	var values []float32
	must(0, npyio.Read(bufio.NewReader(f), &values))
	return must(func() uint32 { return sumOf("", values) }, f.Close())
})

var npyioArchive = unprepared(func(path string) digester {
	archive, arrays := must(npz.Open(path)), map[string][]float32{}
	for _, key := range archive.Keys() {
		var values []float32
		must(0, archive.Read(key, &values))
		arrays[key] = values
	}
	return must(func() (sum uint32) {
		for key, values := range arrays {
			sum += sumOf(strings.TrimSuffix(key, ".npy"), values)
		}
		return sum
	}, archive.Close())
})

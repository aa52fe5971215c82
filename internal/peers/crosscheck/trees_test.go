package crosscheck

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// A generator makes a seeded random tree of what a format can hold, as trees.py does.
type generator struct {
	profile
	*rand.Rand
	turn       int // the dtypes take turns, so that none is left out
	containers []any
	tensors    []*tensor.Tensor
}

const rootDepth = 3

func randomTree(p profile, seed int) any {
	g := &generator{profile: p, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), turn: seed}
	root := g.make(p.Root, rootDepth)
	if dict, ok := root.(*nested.Dict); ok {
		for i := range p.DTypes {
			dict.Set(fmt.Sprint("t", i), g.tensor())
		}
	}
	return root
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) value(depth int) any {
	for {
		kind := pick(g, g.Values...)
		if depth > 0 || !slices.Contains([]string{"dict", "list", "tuple"}, kind) {
			return g.make(kind, depth)
		}
	}
}

func (g *generator) key() any { return g.make(pick(g, g.Keys...), 0) }

func (g *generator) make(kind string, depth int) any {
	switch kind {
	case "dict", "list", "tuple", "set", "frozenset":
		return g.container(kind, depth)
	case "shared":
		return pick(g, g.containers...)
	case "tensor":
		return g.tensor()
	case "tied":
		return g.earlier()
	case "view":
		return g.keep(g.view(g.earlier()))
	case "sparse":
		return g.sparse()
	case "quantized":
		return g.quantized()
	}
	return g.scalar(kind)
}

func (g *generator) container(kind string, depth int) any {
	size := g.IntN(5)
	if depth == rootDepth {
		size = 6 + g.IntN(7)
	}
	items := func() (items []any) {
		for range size {
			items = append(items, g.value(depth-1))
		}
		return items
	}
	switch kind {
	case "dict":
		dict := nested.NewDict()
		g.containers = append(g.containers, dict)
		for _, item := range items() {
			dict.Set(g.key(), item)
		}
		return dict
	case "list":
		list := nested.NewList()
		g.containers = append(g.containers, list)
		list.Items = items()
		return list
	case "tuple":
		return nested.Tuple(items())
	}
	set := &nested.Set{Frozen: kind == "frozenset"}
	for range size {
		set.Add(g.key())
	}
	return set
}

func (g *generator) scalar(kind string) any {
	switch kind {
	case "none":
		return nil
	case "bool":
		return pick(g, false, true)
	case "int":
		n := new(big.Int).Lsh(big.NewInt(pick[int64](g, -1, 1)), pick[uint](g, 0, 7, 8, 16, 31, 32, 63, 64, 200))
		if n.Add(n, big.NewInt(g.Int64N(3)-1)).IsInt64() {
			return n.Int64()
		}
		return n
	case "float":
		return g.float()
	case "fraction":
		return float64(g.IntN(200)) - 99.5
	case "complex":
		return complex(g.float(), g.float())
	case "str":
		return g.text()
	case "name":
		name := pick(g, "a", "b", "X", "Y")
		for range g.IntN(21) {
			name += pick(g, "a", "z", "_", "0", "9")
		}
		return name
	case "bytes":
		return g.bytes(pick(g, 0, 1, 5, 300), 256)
	case "pair":
		return nested.Tuple{g.scalar("int"), g.text()}
	}
	panic("no such kind of value: " + kind)
}

func (g *generator) float() float64 {
	edge := pick(g, 0, math.Copysign(0, -1), 1, 1e-5, 1e16, 1e22, 5e-324, math.Inf(1), math.Inf(-1), math.NaN())
	return pick(g, edge, math.Float64frombits(g.Uint64()))
}

func (g *generator) text() (text string) {
	for range pick(g, 1, 1, 2, 3) {
		text += pick(g, g.Words...)
	}
	return text
}

func (g *generator) bytes(n, below int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(g.IntN(below))
	}
	return data
}

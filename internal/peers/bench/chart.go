//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
)

// bars names a row that the chart shows beside its second side.
type bars struct{ row, label string }

var panels = []struct {
	title string
	bars  []bars
}{
	{"Warm cache, beside Python's own tool (shorter is faster)", []bars{
		{"warm/pt", "512 MiB .pt"},
		{"warm/bfloat16", "bfloat16 .pt to float32"},
		{"warm/safetensors", "512 MiB safetensors"},
		{"warm/q4_k", "q4_k GGUF to float32"},
		{"warm/gptq", "GPTQ folder to float32"},
		{"warm/npy", "512 MiB .npy"},
		{"warm/npz", "deflated .npz"},
		{"warm/hdf5-gzip", "compressed HDF5"},
		{"warm/tiny", "20,000 tiny tensors"},
		{"warm/dicts", "pickle of 500,000 dicts"},
		{"warm/save-pt", "save 512 MiB .pt"},
	}},
	{"Cold disk", []bars{
		{"cold/pt", "512 MiB .pt"},
		{"cold/safetensors", "512 MiB safetensors"},
		{"cold/npy", "512 MiB .npy"},
	}},
	{"Far store (30 ms, 100 MiB/s a request), beside fetching the bytes with 16 requests at a time", []bars{
		{"far/safetensors", "512 MiB safetensors"},
		{"far/pt", "512 MiB .pt"},
		{"far/sharded", "20 shards"},
		{"far/q8_0", "q8_0 GGUF to float32"},
	}},
}

const (
	chartWidth  = 760
	barLeft     = 190
	barLength   = 380
	barHeight   = 13
	pairHeight  = 36
	titleHeight = 40
)

// chart draws our time beside that of Python's own tool, or of the limit.
func chart(results []result) string {
	var b strings.Builder
	y := 0
	for _, panel := range panels {
		title := panel.title
		for _, pair := range panel.bars {
			i := slices.IndexFunc(results, func(r result) bool { return r.name() == pair.row })
			if i < 0 {
				continue
			}
			if title != "" {
				fmt.Fprintf(&b, `<text x="12" y="%d" font-size="14" font-weight="bold">%s</text>`+"\n", y+24, title)
				y += titleHeight
				title = ""
			}
			drawPair(&b, y, pair.label, results[i])
			y += pairHeight
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#24292f">
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`, chartWidth, y, &b)
}

func drawPair(b *strings.Builder, y int, label string, r result) {
	mine, theirs := r.Sides[ours].Seconds, r.Sides[r.sides[1].name].Seconds
	fmt.Fprintf(b, `<text x="%d" y="%d" text-anchor="end" font-size="13">%s</text>`+"\n", barLeft-10, y+barHeight+5, label)
	for i, colour := range []string{"#0969da", "#afb8c1"} {
		name := r.sides[i].name
		length := barLength * r.Sides[name].Seconds / max(mine, theirs)
		text := name + " " + milliseconds(r.Sides[name]) + " ms"
		if name == ours {
			text += fmt.Sprintf(`, <tspan font-weight="bold">%.1fx</tspan>`, theirs/mine)
		}
		top := y + i*(barHeight+1)
		fmt.Fprintf(b, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n",
			barLeft, top, length, barHeight, colour, barLeft+length+6, top+barHeight-2, text)
	}
}

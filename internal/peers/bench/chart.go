//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
)

// chart draws, for each work, our time as a share of the time of Python's own tool.
func chart(results []result) string {
	const width, left, full, top, step, bar = 760, 190, 380, 44, 38, 13
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.chart == "" })
	height := top + step*len(results)
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#24292f">`+"\n", width, height)
	b.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	b.WriteString(`<text x="12" y="24" font-size="15" font-weight="bold">Time beside Python's own tool (shorter is faster)</text>` + "\n")
	for i, r := range results {
		y, longest := top+step*i, max(r.medians[0].Seconds, r.medians[1].Seconds)
		fmt.Fprintf(&b, `<text x="%d" y="%d" text-anchor="end" font-size="13">%s</text>`+"\n", left-10, y+bar+5, r.chart)
		for side, colour := range []string{"#0969da", "#afb8c1"} {
			length, label := full*r.medians[side].Seconds/longest, r.sides[side].name+" "+milliseconds(r.medians[side])+" ms"
			if side == 0 {
				label += fmt.Sprintf(`, <tspan font-weight="bold">%.1fx</tspan>`, r.medians[1].Seconds/r.medians[0].Seconds)
			}
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n",
				left, y+side*(bar+1), length, bar, colour, left+length+6, y+side*(bar+1)+bar-2, label)
		}
	}
	return b.String() + "</svg>\n"
}

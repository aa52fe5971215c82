// Package heatmap draws a tensor as a picture, in bounded memory.
package heatmap

import (
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/stats"
	"github.com/tensorio/tensorio/tensor"
)

const (
	maxCells     = 1024 // along a side
	targetPixels = 512  // pixels along the longer side, to which a small tensor is enlarged
	minPixels    = 32   // pixels along the shorter
)

var (
	diverging  = []color.RGBA{{20, 50, 130, 255}, {90, 155, 210, 255}, {250, 250, 250, 255}, {235, 125, 90, 255}, {145, 15, 35, 255}}
	sequential = []color.RGBA{{25, 15, 75, 255}, {50, 90, 145, 255}, {35, 150, 140, 255}, {120, 205, 85, 255}, {250, 235, 60, 255}}
	notFinite  = color.RGBA{255, 0, 255, 255}
)

// Draw returns the picture of a tensor whose finite numbers run from least to
// most, and a line that says how to read it.
func Draw(t *tensor.Tensor, least, most float64) (picture image.Image, legend string, err error) {
	g := newGrid(t)
	if err := stats.Scan(t, g.add); err != nil {
		return nil, "", err
	}
	colours := sequential
	legendFormat := "dark blue is %.4g, yellow is %.4g"
	if least < 0 && most > 0 {
		most = max(most, -least)
		least = -most
		colours = diverging
		legendFormat = "blue is %.4g, white is 0, red is %.4g"
	}
	zoom := max(targetPixels/max(g.width, g.height), 1)
	zoomX, zoomY := max(zoom, minPixels/g.width), max(zoom, minPixels/g.height)
	canvas := image.NewRGBA(image.Rect(0, 0, g.width*zoomX, g.height*zoomY))
	for y := range g.height * zoomY {
		for x := range g.width * zoomX {
			canvas.SetRGBA(x, y, shade(colours, g.cells[y/zoomY*g.width+x/zoomX], least, most))
		}
	}
	return canvas, fmt.Sprintf("%d x %d; "+legendFormat+", magenta is not finite", g.rows, g.columns, least, most), nil
}

func shade(colours []color.RGBA, v, least, most float64) color.RGBA {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return notFinite
	}
	place := 0.0
	if span := most/2 - least/2; span > 0 { // halves cannot overflow
		place = min(max((v/2-least/2)/span, 0), 1) * float64(len(colours)-1)
	}
	i := min(int(place), len(colours)-2)
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (float64(b)-float64(a))*(place-float64(i)) + 0.5) }
	a, b := colours[i], colours[i+1]
	return color.RGBA{mix(a.R, b.R), mix(a.G, b.G), mix(a.B, b.B), 255}
}

// grid shrinks a matrix. A cell keeps the largest in magnitude of its elements,
// since a mean would hide the outliers that one looks for.
type grid struct {
	rows, columns int64 // of the matrix
	down, across  int64 // the elements in a cell
	width, height int
	cells         []float64
	row, column   int64 // of the next element
}

// newGrid splits t's axes into rows and columns where that is nearest to a square.
func newGrid(t *tensor.Tensor) *grid {
	g := &grid{rows: 1, columns: t.Len()}
	rows := int64(1)
	for _, length := range t.Shape() {
		rows *= int64(length)
		if max(rows, t.Len()/rows) < max(g.rows, g.columns) {
			g.rows, g.columns = rows, t.Len()/rows
		}
	}
	if shape := t.Shape(); len(shape) == 2 {
		g.rows, g.columns = int64(shape[0]), int64(shape[1])
	}
	g.down, g.across = (g.rows-1)/maxCells+1, (g.columns-1)/maxCells+1
	g.height, g.width = int((g.rows-1)/g.down+1), int((g.columns-1)/g.across+1)
	g.cells = make([]float64, g.width*g.height)
	return g
}

func (g *grid) add(piece []float64) {
	for len(piece) > 0 {
		n := min(int64(len(piece)), g.across-g.column%g.across, g.columns-g.column)
		cell := &g.cells[g.row/g.down*int64(g.width)+g.column/g.across]
		for _, v := range piece[:n] {
			if math.Abs(v) > math.Abs(*cell) || math.IsNaN(v) {
				*cell = v
			}
		}
		piece = piece[n:]
		g.column += n
		if g.column == g.columns {
			g.row++
			g.column = 0
		}
	}
}

package array

import (
	"cmp"
	"math/bits"
	"slices"
)

// gatherPlan groups some of the indexes into runs of rows that are each read at once.
type gatherPlan struct {
	first    int   // of the indexes
	order    []int // their positions from first on, by cluster
	clusters []cluster
}

type cluster struct {
	from, to   int64 // the rows
	start, end int   // in order
}

// plan sorts the indexes into buckets by counting. It sorts no further where a bucket is dense enough to be read whole.
func (g *gatherer) plan(first, count int) *gatherPlan {
	const minDense = 64
	indexes := g.indexes[first:][:count]
	least, most := slices.Min(indexes), slices.Max(indexes)
	shift := max(bits.Len64(uint64(g.maxRows))-1, bits.Len(uint((most-least)/count)))
	ends := make([]int, (most-least)>>shift+2)
	for _, index := range indexes {
		ends[(index-least)>>shift+1]++
	}
	for i := range ends[1:] {
		ends[i+1] += ends[i]
	}
	p := &gatherPlan{first: first, order: make([]int, count)}
	for position, index := range indexes {
		end := &ends[(index-least)>>shift]
		p.order[*end] = position
		*end++
	}
	start := 0
	for bucket, end := range ends[:len(ends)-1] {
		from, width := int64(least+bucket<<shift), int64(1)<<shift
		if n := int64(end - start); n >= minDense && width <= g.maxRows && width/n <= g.maxGap/4 && g.maxGap > 0 {
			p.clusters = append(p.clusters, cluster{from, min(from+width, int64(most)+1), start, end})
		} else {
			g.addSorted(p, indexes, start, end)
		}
		start = end
	}
	return p
}

func (g *gatherer) addSorted(p *gatherPlan, indexes []int, start, end int) {
	slices.SortFunc(p.order[start:end], func(a, b int) int { return cmp.Compare(indexes[a], indexes[b]) })
	for i := start; i < end; i++ {
		row := int64(indexes[p.order[i]])
		if last := len(p.clusters) - 1; last >= 0 && g.reaches(p.clusters[last].from, p.clusters[last].to, row, row+1) {
			p.clusters[last].to, p.clusters[last].end = row+1, i+1
		} else {
			p.clusters = append(p.clusters, cluster{row, row + 1, i, i + 1})
		}
	}
}

// reaches reports whether a read of the rows [from, to) should go on to those of [next, end).
func (g *gatherer) reaches(from, to, next, end int64) bool {
	return next-to <= g.maxGap && (end-from <= g.maxRows || end == to)
}

package array

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math/big"
	"sync"

	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// A grid whose chunks are in many files does not know its stored size, which the limit on
// expansion needs. Only a read of gigabytes asks, and then a few of the files are enough.

// lookupCost is the least that a chunk of such a grid counts as, since even an absent one takes time.
const lookupCost = 1000

// gridFiles is what has been learnt about those files.
type gridFiles struct {
	mu     sync.Mutex
	seen   map[string]bool
	bytes  int64 // of the files that have been seen
	probes int64
	next   int64 // the chunk to look at
}

// gridOfFiles returns j's grid if its stored size must be measured, or else nil. j may be nil.
func (j *joined) gridOfFiles() *chunkGrid {
	if j != nil {
		if c, ok := j.pieceSet.(*chunkGrid); ok && c.grid.InFiles {
			return c
		}
	}
	return nil
}

// expanded returns what a read of a counts as in the limit on expansion.
func (a *Array) expanded() int64 {
	if c := a.joined().gridOfFiles(); c != nil {
		return max(a.Size(), saturate.Mul(min(a.viewedSize()/c.chunkSize, c.chunks), lookupCost))
	}
	return a.Size()
}

// checkExpansion is Limits.CheckExpansion, but adds to stored the arrays' unopened pieces and the files of their grids, as far as need be.
func checkExpansion(limits *limit.Limits, made, stored int64, arrays ...*Array) error {
	if limits.CheckExpansion(made, stored) == nil {
		return nil
	}
	sources, failed := openedSources(arrays)
	stored = max(stored, storedIn(sources))
	for _, s := range sources {
		j, _ := s.Backing().(*joined)
		if c := j.gridOfFiles(); c != nil {
			found, err := c.measure(s.Scope().During(arrays[0].call).Context, made/limits.ExpansionRatio+1-stored, limits.ExpansionRatio)
			if err != nil {
				return c.WrapErr(err)
			}
			stored = saturate.Add(stored, found)
		}
	}
	if err := limits.CheckExpansion(made, stored); err != nil {
		return cmp.Or(failed, err)
	}
	return nil
}

// measure adds up the files of chunks from all over the grid, until they have the wanted
// bytes. It gives up once a fair sample expands by more than the ratio.
func (c *chunkGrid) measure(ctx context.Context, wanted, ratio int64) (int64, error) {
	const fairSample = 1024
	f := &c.files
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen == nil {
		f.seen = map[string]bool{}
	}
	step := scatteringStep(c.chunks)
	for f.bytes < wanted && f.probes < c.chunks {
		if f.probes >= fairSample && saturate.Mul(f.probes, max(c.chunkSize, lookupCost))/ratio > f.bytes {
			break
		}
		name, size, err := c.fileOf(ctx, f.next)
		if err != nil {
			return 0, err
		}
		if !f.seen[name] {
			f.seen[name] = true
			f.bytes = saturate.Add(f.bytes, size)
		}
		f.probes++
		f.next = int64((uint64(f.next) + uint64(step)) % uint64(c.chunks))
	}
	return f.bytes, nil
}

// scatteringStep returns a step that visits each of n places once, and spreads any number of visits evenly.
func scatteringStep(n int64) int64 {
	const goldenRatio = 0.6180339887
	step := max(1, int64(float64(n)*goldenRatio))
	for new(big.Int).GCD(nil, nil, big.NewInt(step), big.NewInt(n)).Int64() != 1 {
		step++
	}
	return step
}

// fileOf returns the name and the size of the file that holds a chunk, or zeros if it is absent.
func (c *chunkGrid) fileOf(ctx context.Context, number int64) (name string, size int64, err error) {
	place, err := c.grid.Find(ctx, number)
	switch {
	case err != nil || place.Absent > 0:
		return "", 0, err
	case place.Whole == nil:
		return place.File.Name(), place.File.Size(), nil
	}
	size, err = place.Whole.ReadStart(ctx, make([]byte, 1))
	if errors.Is(err, fs.ErrNotExist) {
		return "", 0, nil
	}
	return place.Whole.Name(), size, err
}

package record

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// readAndOwn runs the fills. It also reads into memory each tensor that the caller gets, since the file will be closed.
func (c *committer) readAndOwn() error {
	whole, apart := c.chooseReads()
	holders := map[*array.Array]int{}
	for _, to := range c.assignments {
		if f, ok := apart[to.array]; ok {
			if f.node == nil {
				f.site = to.site
				c.fills = append(c.fills, f)
			}
			holders[to.array]++
		} else if to.array.Storage() == nil { // it has no data, which Finish reports
			whole = append(whole, to.array)
		}
	}
	for _, a := range whole {
		if err := a.Broken(); err != nil {
			return err
		}
	}
	reads, err := c.batch()
	if err == nil {
		err = c.file.Finish(whole, reads...)
	}
	if err != nil {
		return err
	}
	for a, f := range apart {
		f.array = f.result(c.scope)
		if holders[a] > 1 {
			f.array.Storage().Share()
		}
	}
	for _, to := range c.assignments {
		if f := apart[to.array]; f != nil {
			to.array = f.array
		}
	}
	return nil
}

// chooseReads decides how to read each of the caller's tensors. For those in whole, the whole storage
// is read, so that tied tensors still share memory. Each one in apart is read into a buffer of its own.
func (c *committer) chooseReads() (whole []*array.Array, apart map[*array.Array]*fill) {
	whole = c.file.ArraysOf(c.kept)
	inKeptTree := make(map[*storage.Storage]bool, len(whole))
	for _, a := range whole {
		inKeptTree[a.Storage()] = true
	}
	apart = map[*array.Array]*fill{}
	for _, views := range groupByStorage(c.assignments) {
		s := views[0].Storage()
		if inKeptTree[s] {
			s.Share()
		}
		unshared := s.IsComputed() || !inKeptTree[s] && arePieces(views)
		for _, a := range views {
			plain := a.Sparse() == nil && a.Quantization() == nil && !a.DType().IsBlock()
			isCast := a.DType() == c.castFloats && !a.AsStored()
			if plain && (unshared || isCast) {
				apart[a] = &fill{array: a}
			} else {
				whole = append(whole, a)
			}
		}
	}
	return whole, apart
}

// groupByStorage returns the distinct views of each storage, in the order in which they are met.
// It also makes assignments of identical views point to one array.
func groupByStorage(assignments []*assignment) (groups [][]*array.Array) {
	groupOf := make(map[*storage.Storage]int, len(assignments))
	same := map[array.Identity]*array.Array{}
	for _, to := range assignments {
		s := to.array.Storage()
		if s == nil {
			continue
		}
		i, seen := groupOf[s]
		if !seen {
			groupOf[s] = len(groups)
			groups = append(groups, []*array.Array{to.array})
			continue
		}
		if len(groups[i]) == 1 {
			same[groups[i][0].Identity()] = groups[i][0]
		}
		s.Share()
		id := to.array.Identity()
		if first, ok := same[id]; ok && (first.Sparse() == nil) == (to.array.Sparse() == nil) {
			to.array = first
		} else {
			same[id] = to.array
			groups[i] = append(groups[i], to.array)
		}
	}
	return groups
}

// arePieces reports whether the views of a storage do not overlap, and cover only part of it.
// Reading them one by one then unties nothing, and takes less memory.
func arePieces(views []*array.Array) bool {
	start := func(a *array.Array) int64 {
		from, _ := a.Span()
		return from
	}
	var end, size int64
	for _, a := range slices.SortedFunc(slices.Values(views), func(a, b *array.Array) int { return cmp.Compare(start(a), start(b)) }) {
		from, to := a.Span()
		if from < end || a.Size() > to-from {
			return false
		}
		end = max(end, to)
		size += a.Size()
	}
	return size < views[0].Storage().Size()
}

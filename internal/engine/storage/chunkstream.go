package storage

import "github.com/tensorio/tensorio/internal/engine/simd"

// streamedChunk is the backing of a deflated chunk that is too large to be held
// under Limits.Memory. It is inflated as it is read, from front to back.
//
// The shuffle filter stores the first byte of every element, then the second,
// and so on. Each such plane gets an inflater of its own.
type streamedChunk struct {
	*filteredChunk
	deflated *Storage
	planes   int64
}

// streamBlock is the bytes of a plane that are inflated at a time.
const streamBlock = 32 << 10

// streamed returns c as a streamedChunk, if memory is tight, its filters allow that and it saves memory.
func (c *filteredChunk) streamed() (streamedChunk, bool) {
	const maxPlanes, minPlane = 16, 1 << 20
	planes, filters := int64(1), c.Filters
	if size, ok := filters[len(filters)-1].(Shuffle); ok {
		planes, filters = int64(size), filters[:len(filters)-1]
	}
	if !c.Tight || len(filters) != 1 || filters[0] != (Inflate{}) || planes < 1 || planes > maxPlanes || c.Size%planes != 0 || c.Size/planes < minPlane {
		return streamedChunk{}, false
	}
	deflated, err := c.file.Member(Member{Offset: c.Offset, Stored: c.Stored, Size: c.Size, Method: Zlib})
	return streamedChunk{c, deflated, planes}, err == nil // a filteredChunk reports the damage
}

func (c streamedChunk) Traits() Traits {
	return Traits{Access: Sequential, Stored: c.Stored, Remote: c.file.remote(), Held: c.planes * (c.deflated.Traits().Held + 2*streamBlock)}
}

func (c streamedChunk) Open(r Request) (Pass, error) {
	if err := r.Scope.Limits.CheckExpansion(c.Size, c.Stored); err != nil {
		return nil, err
	}
	p := &streamedPass{
		planeSize: c.Size / c.planes,
		shuffled:  make([]byte, c.planes*streamBlock),
		block:     make([]byte, 0, c.planes*streamBlock),
	}
	r.Whole = true // so that Finish verifies the chunk, however little of it is read
	for range c.planes {
		plane, err := c.deflated.Backing().Open(r)
		if err != nil {
			p.Release()
			return nil, err
		}
		p.planes = append(p.planes, plane)
	}
	return p, nil
}

// streamedPass reads a streamedChunk.
type streamedPass struct {
	planes    []Pass
	planeSize int64
	shuffled  []byte
	block     []byte // the elements that were inflated last
	blockAt   int64  // their offset in the chunk
}

func (p *streamedPass) Fill(dst []byte, offset int64) error {
	for len(dst) > 0 {
		if offset < p.blockAt || offset >= p.blockAt+int64(len(p.block)) {
			if err := p.inflateFrom(offset / int64(len(p.planes))); err != nil {
				return err
			}
		}
		n := copy(dst, p.block[offset-p.blockAt:])
		dst = dst[n:]
		offset += int64(n)
	}
	return nil
}

// inflateFrom refills the block, starting at the given element.
func (p *streamedPass) inflateFrom(element int64) error {
	count := min(streamBlock, p.planeSize-element)
	for i, plane := range p.planes {
		if err := plane.Fill(p.shuffled[int64(i)*count:][:count], int64(i)*p.planeSize+element); err != nil {
			return err
		}
	}
	p.block = p.block[:count*int64(len(p.planes))]
	p.blockAt = element * int64(len(p.planes))
	simd.Interleave(p.block, p.shuffled[:len(p.block)], len(p.planes))
	return nil
}

// Finish verifies through the last plane, whose inflater has read all the other planes too.
func (p *streamedPass) Finish() error { return p.planes[len(p.planes)-1].Finish() }

func (p *streamedPass) Release() {
	for _, plane := range p.planes {
		plane.Release()
	}
}

package storage

import (
	"bytes"
	"compress/zlib"
	"context"
	"testing"
	"testing/synctest"

	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/test/check"
)

func limitedTo(t *testing.T, memory int64) *scope.Scope {
	sc := scope.New([]func(*options.Options){func(o *options.Options) { o.Limits.Memory = memory }})
	t.Cleanup(func() { chunks.trim(sc.Origin, 0) })
	return sc
}

// readChunk returns a pass over a chunk whose first byte is its key, and whether that was decoded.
func readChunk(sc *scope.Scope, key byte, size int64) (pass Pass, decoded bool) {
	return check.Must(openDecoded(Request{Scope: sc, Cache: true}, key, sc.Origin, size, func(out *chunkBytes) error {
		decoded = true
		out.buffer = mem.TakeBuffer(1)
		out.memory = append(out.buffer.Bytes[:0], key)
		return nil
	})), decoded
}

func decodedKeys(sc *scope.Scope, size int64, keys string) (decodes string) {
	for _, key := range []byte(keys) {
		pass, decoded := readChunk(sc, key, size)
		pass.Release()
		if decoded {
			decodes += string(key)
		}
	}
	return decodes
}

func TestTheCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	sc := limitedTo(t, 1<<40)
	check.Equal(t, decodedKeys(sc, cacheSize/4, "abcadacb"), "abcdb") // three fit
	check.AtMost(t, chunks.bytes, cacheSize)
	check.Equal(t, decodedKeys(sc, cacheSize, "xx"), "xx")
}

func TestTheCacheKeepsWithinTheLimitOnMemory(t *testing.T) {
	const size = 1 << 20
	other, sc := limitedTo(t, 1<<40), limitedTo(t, 5*size)
	decodedKeys(other, size, "z")
	check.Equal(t, decodedKeys(sc, size, "ababca"), "abca") // two fit beside a decoder's buffers
	NewRequest(sc, false, 4*size+size/2)
	check.Equal(t, chunks.owned[sc.Origin], int64(0))
	check.Equal(t, decodedKeys(other, size, "z"), "")
}

func TestAnEvictedChunkStaysWithItsReader(t *testing.T) {
	sc := limitedTo(t, 1<<40)
	pass, _ := readChunk(sc, 'a', cacheSize/2)
	defer pass.Release()
	decodedKeys(sc, cacheSize/2, "bcd")
	check.Equal(t, string(pass.(Holder).Bytes()), "a")
}

func TestOneReadersContextDoesNotEndAnothersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sc := limitedTo(t, 1<<40)
		open := func() (context.CancelFunc, chan error) {
			own, result := sc.Fresh(), make(chan error, 1)
			ctx, cancel := context.WithCancel(t.Context())
			own.Context = ctx
			go func() {
				_, err := openDecoded(Request{Scope: own, Cache: true}, byte('a'), sc.Origin, 1, func(*chunkBytes) error {
					<-ctx.Done()
					return ctx.Err()
				})
				result <- err
			}()
			synctest.Wait()
			return cancel, result
		}
		cancelDecoder, decoder := open()
		cancelWaiter, waiter := open()
		cancelWaiter()
		check.Fails(t, <-waiter, context.Canceled)

		go func() {
			synctest.Wait()
			cancelDecoder()
		}()
		check.Equal(t, decodedKeys(sc, 1, "a"), "a")
		check.Fails(t, <-decoder, context.Canceled)
	})
}

// A file may pad each small chunk, and so make its buffer as large as it likes.
func TestAChunkCostsItsWholeBuffer(t *testing.T) {
	const padded = 1 << 20
	var stored bytes.Buffer
	z := zlib.NewWriter(&stored)
	check.Must(z.Write([]byte("a")))
	check.OK(t, z.Close())
	stored.Write(make([]byte, padded-stored.Len()))

	sc := limitedTo(t, 8*padded)
	f := NewFile("f", bytes.NewReader(stored.Bytes()), padded, sc)
	for key := range 16 {
		chunk := check.Must(f.Chunk(Chunk{Stored: padded, Size: 1, Filters: []Filter{Inflate{}}, Key: key}))
		check.AtMost(t, padded, chunk.Traits().Held)
		check.OK(t, chunk.ReadWhole(make([]byte, 1), Request{Scope: sc, Cache: true}))
	}
	kept := int64(0)
	for _, d := range chunks.entries {
		kept += int64(len(d.buffer.Bytes))
	}
	check.AtMost(t, kept, sc.Limits.Memory)
}

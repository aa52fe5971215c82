//go:build !linux

package storage

import "io"

const canBypassCache = false

func readDirectly(io.ReaderAt, []byte, int64) int { return 0 }

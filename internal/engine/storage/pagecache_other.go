//go:build !linux

package storage

import "os"

const canBypassCache = false

func isCold(*os.File, int64) bool { return false }

func widenReadAhead(*os.File) {}

func readDirectly(*os.File, []byte, int64) bool { return false }

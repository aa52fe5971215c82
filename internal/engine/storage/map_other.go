//go:build !unix && !windows

package storage

import "os"

func mapFile(*os.File, int) ([]byte, error) { return nil, nil }

func unmap([]byte) error { return nil }

package main

// Avo writes one file in a run, so these kernels have generators of their own.

//go:generate go run ./interleave -out ../interleave_amd64.s -stubs ../interleave_stubs_amd64.go -pkg simd
//go:generate go run ./adler -out ../../../compress/checksum/adler_amd64.s -stubs ../../../compress/checksum/adler_stubs_amd64.go -pkg checksum
//go:generate go run ./inflate -out ../../../compress/inflate/decode_amd64.s -stubs ../../../compress/inflate/decode_stubs_amd64.go -pkg inflate

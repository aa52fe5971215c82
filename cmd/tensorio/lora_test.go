package main

import "testing"

func TestAnAdapterBehindAURL(t *testing.T) {
	const adapters = fixtures + "/adapters/"
	h := newHub(t, adapters)
	want := adapters + "want/dora.safetensors"
	for _, pair := range [][2]string{
		{h.url + "layers", h.url + "dora"},
		{h.url + "layers/", adapters + "dora"},
		{adapters + "layers", h.url + "dora/"},
		{adapters + "layers", h.url + "dora/adapter_model.safetensors"},
	} {
		prints(t, 0, "equal", "diff", pair[0], want, "--lora", pair[1], "--header", tokenHeader, "--ignore-metadata")
	}
	prints(t, 1, "adapter_model.safetensors", "ls", adapters+"layers", "--lora", h.url+"absent/", "--header", tokenHeader)
	prints(t, 2, "one server", "ls", h.url+"layers", "--lora", h.store+"dora", "--header", tokenHeader)
	prints(t, 2, "writes none", "gen", adapters+"layers", "--lora", h.store+"dora")
}

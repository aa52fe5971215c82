package options

import "io/fs"

// Adapters is the value of the options codec.LoRA and codec.LoRAFrom, in their order.
type Adapters []Adapter

// Adapter says where an adapter is.
type Adapter struct {
	Path  string
	FS    fs.FS
	HasFS bool // FS takes the place of the load's, even if it is nil
}

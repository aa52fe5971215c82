// Package config holds what the options of one call add up to, and enforces
// that call's limits.
package config

import (
	"context"
	"io/fs"
	"reflect"
	"runtime"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/dtype"
)

// Config is the outcome of a list of options. Package codec documents each.
type Config struct {
	Settings
	values, memory atomic.Int64 // spent so far
}

// Settings is the part of a Config that can be copied.
type Settings struct {
	Context  context.Context
	Limits   Limits
	Workers  int
	MaxGap   int64
	Progress func(done, total int64)
	Format   string

	FS   fs.FS
	Mmap bool
	// CheckClaim, if set, refuses a length that a compressed stream could only reach past the limits.
	CheckClaim func(bytes int64) error
	// OnGlobal hears of each Python global that a file names, and may refuse it.
	OnGlobal func(module, name string, understood bool) error

	NoSync      bool
	Compress    bool
	TensorsOnly bool
	Densify     bool
	CastFloats  dtype.Type
	// Adapt offers a replacement for a Go value that is about to be saved.
	Adapt func(v any) (replacement any, ok bool, err error)

	extras map[reflect.Type]any
}

// defaultMaxGap is about what a system call costs, in bytes copied.
const defaultMaxGap = 4 << 10

// Default governs tensors that came from no file.
var Default = New[func(*Config)](nil)

// New applies options to the defaults.
func New[Option ~func(*Config)](options []Option) *Config {
	c := &Config{Settings: Settings{Context: context.Background(), Limits: DefaultLimits, MaxGap: defaultMaxGap}}
	for _, apply := range options {
		if apply != nil {
			apply(c)
		}
	}
	return c
}

// Fresh returns the same settings with nothing spent.
func (c *Config) Fresh() *Config { return &Config{Settings: c.Settings} }

// Detached returns what still applies to tensors once their load has returned.
func (c *Config) Detached() *Config {
	return &Config{Settings: Settings{Context: context.Background(), Limits: c.Limits, Workers: c.Workers}}
}

// Parallelism returns how many goroutines may work at once.
func (c *Config) Parallelism() int {
	if c.Workers > 0 {
		return c.Workers
	}
	return runtime.GOMAXPROCS(0)
}

// Canceled returns the context's error, if it has one.
func (c *Config) Canceled() error { return c.Context.Err() }

// Update returns an option that edits a package's own settings, of type T.
func Update[T any](edit func(*T)) func(*Config) {
	return func(c *Config) {
		settings := Extra[T](c)
		edit(&settings)
		if c.extras == nil {
			c.extras = map[reflect.Type]any{}
		}
		c.extras[reflect.TypeFor[T]()] = settings
	}
}

// Extra returns the settings that Update made, or T's zero value.
func Extra[T any](c *Config) T {
	settings, _ := c.extras[reflect.TypeFor[T]()].(T)
	return settings
}

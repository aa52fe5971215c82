package unpickle

import (
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/nested"
)

// This file lets YAML build objects as a pickle's instructions do.
// Call, Allocate, Build and Finalize serve it too.

// Global returns the one object that stands for g, and reports it to the options.
func (l *Loader) Global(g nested.Global) (*nested.Object, error) {
	if g.Module == "__builtin__" {
		g = renamed(g)
	}
	return l.global(g)
}

// Fill appends items to target, and then sets entries in it.
func (l *Loader) Fill(target any, items []any, entries *nested.Dict) error {
	m := machine{loader: l, in: &Input{loader: l}}
	m.acquireScratch()
	defer m.releaseScratch()
	var appended, pairs []slot
	for _, item := range items {
		appended = append(appended, slot{value: item})
	}
	for key, value := range entries.All() {
		pairs = append(pairs, slot{value: key}, slot{value: value})
	}
	m.in.fail(l.CountWork(budget.ItemWork * int64(len(appended)+len(pairs)))) // an alias can give the same items many times
	if len(appended) > 0 {
		m.appendTo(appended, &slot{value: target})
	}
	if len(pairs) > 0 {
		m.setItems(pairs, &slot{value: target})
	}
	m.account()
	return m.in.err
}

// CountInput says that n bytes were read, which allows more work; see CountWork.
func (l *Loader) CountInput(n int) { l.read += int64(n) }

// Work returns the sum of what CountWork was given.
func (l *Loader) Work() int64 { return l.spent }

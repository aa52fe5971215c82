package matfile

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// restorer undoes a resolver for a save: it puts back the opaque value of each object that is unchanged.
type restorer struct {
	walk.Failure
	scope     *scope.Scope
	resolvers map[*tensor.Tensor]*resolver // for each block of subsystem data
	compared  comparison
	visited   map[walk.ID]bool

	listed   map[*note]bool    // the notes of the dicts so far, and their parts
	byText   map[walk.ID]*note // those of strings, by address, for a string that was moved
	found    map[*note]bool    // the ones that still have a value, with all of its keys
	filtered []*note           // of the dicts that record.Keep or record.Drop has been through
}

// restoreObjects edits a prepared tree in place. It reports whether a filter has left out any object, or a part of one.
func restoreObjects(root *nested.Dict, sc *scope.Scope) (leftOut bool, err error) {
	r := restorer{
		scope:     sc,
		resolvers: map[*tensor.Tensor]*resolver{},
		compared:  comparison{},
		visited:   map[walk.ID]bool{},
		listed:    map[*note]bool{},
		byText:    map[walk.ID]*note{},
		found:     map[*note]bool{},
	}
	r.children(root, noteOf(root))
	wanted := map[*note]bool{}
	for _, n := range r.filtered {
		n.each(wanted, func(n *note) { leftOut = leftOut || n.parts == nil && !r.found[n] })
	}
	return leftOut, r.Err()
}

// each visits n and its parts at any depth, except those in seen, to which it adds.
func (n *note) each(seen map[*note]bool, visit func(*note)) {
	if n == nil || seen[n] {
		return
	}
	seen[n] = true
	visit(n)
	for _, part := range n.parts {
		part.each(seen, visit)
	}
}

// restore returns what to write for v. The note n is that of the value that was loaded in its place, or nil.
func (r *restorer) restore(v any, n *note) any {
	own := noteOf(v)
	if text, _ := v.(string); text != "" {
		own = r.byText[walk.IDOf(text)]
	}
	if own != nil {
		n = own
	}
	if n != nil && n.stored != nil {
		outcome := r.compare(v, n, own != nil)
		r.found[n] = r.found[n] || outcome != shrunk
		if outcome == unchanged {
			return n.stored
		}
	} else if n != nil {
		r.found[n] = true
	}
	r.children(v, n)
	return v
}

func (r *restorer) children(v any, n *note) {
	if _, ok := nested.Children(v); !ok || r.Failed() || r.visited[walk.IDOf(v)] {
		return
	}
	r.visited[walk.IDOf(v)] = true
	n.each(r.listed, func(n *note) {
		if n.scalar != nil {
			r.byText[walk.IDOf(n.scalar)] = n
		}
	})
	if n == nil {
		n = new(note)
	} else if o := holderOf(v); o != nil && walk.Tree.Note(o).Filtered {
		r.filtered = append(r.filtered, n)
	}
	replaceChildren(v, &r.Failure, func(key, child any) any {
		switch key.(type) {
		case string, int64:
			return r.restore(child, n.parts[key])
		}
		return child // the builder refuses its key
	})
}

// compare decodes the stored object again, since the caller may have edited the first result in place.
func (r *restorer) compare(v any, n *note, isOwn bool) outcome {
	block := blockOf(n.stored)
	if block == nil {
		if isOwn {
			r.Fail(errVersion73(n.stored))
		}
		return changed
	}
	again := r.resolvers[block]
	if again == nil {
		d := &decoder{size: block.Len(), scope: r.scope}
		again = newResolver(d, func() (*subsystem, error) { return d.subsystemIn(block) })
		r.resolvers[block] = again
	}
	stored, _ := again.resolve(n.stored)
	if r.Fail(again.Err()) {
		return changed
	}
	outcome, err := r.compared.of(stored, v)
	r.Fail(err)
	return outcome
}

func errVersion73(o *nested.Object) error {
	return fault.Type("%s comes from a file of version 7.3, and cannot be written as version 5; "+
		"leave it out, save it in another format, or save a copy of its contents", nested.Describe(o))
}

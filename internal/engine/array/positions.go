package array

// EachPosition calls visit for each stored value of a sparse array, in order, with the
// value's row-major index in the dense form.
func (a *Array) EachPosition(visit func(index int64)) error {
	if a.sparse.Values.count == 0 {
		return nil
	}
	g, _ := a.sparse.geometry(a.shape) // NewSparse has checked the shapes
	places, err := g.placements()
	if err != nil {
		return err
	}
	for _, p := range places {
		for i := range g.run {
			visit(p.dense*g.run + i)
		}
	}
	return nil
}

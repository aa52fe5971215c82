package tensor

// StoredForm is what a file holds for a tensor that is decoded as it is read,
// such as a weight of a quantized model.
type StoredForm struct {
	Method string // such as "gptq"
	Parts  []StoredPart
	Size   int64 // the bytes of all the parts
}

// StoredPart is one of the tensors that codec.Stored would give instead.
type StoredPart struct {
	Key    string
	Tensor *Tensor
}

// Stored returns the form that t is decoded from, or nil. Only an open file's own
// tensor has one: a view, a conversion and a tensor in memory do not.
func (t *Tensor) Stored() *StoredForm {
	form := t.array().Form()
	if form == nil {
		return nil
	}
	stored := &StoredForm{Method: form.Method}
	for _, part := range form.Parts {
		stored.Parts = append(stored.Parts, StoredPart{part.Key, (*Tensor)(part.Array)})
		stored.Size += part.Array.Size()
	}
	return stored
}

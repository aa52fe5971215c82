package array

// Form is what a file stores for an array that a convention decoded. No view,
// conversion or load into memory keeps it, so an array that has one is unchanged.
type Form struct {
	Method string // as the file's tool names it
	Key    string // the array's path in the decoded tree
	Parts  []Part
	Model  any // what the arrays of one tree share; see package stored
}

// Part is a stored array, and its key in the file.
type Part struct {
	Key   string
	Array *Array
}

// Form returns how a is stored, or nil if no convention decoded it.
func (a *Array) Form() *Form { return a.form }

// WithForm returns a copy of a that has the given form, which may be nil.
func (a *Array) WithForm(form *Form) *Array {
	v := a.clone()
	v.form = form
	return v
}

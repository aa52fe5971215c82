package dtype

// ggml's block types.
const (
	Q1_0   Type = "q1_0"
	Q2_0   Type = "q2_0"
	Q4_0   Type = "q4_0"
	Q4_1   Type = "q4_1"
	Q5_0   Type = "q5_0"
	Q5_1   Type = "q5_1"
	Q8_0   Type = "q8_0"
	Q2K    Type = "q2_k"
	Q3K    Type = "q3_k"
	Q4K    Type = "q4_k"
	Q5K    Type = "q5_k"
	Q6K    Type = "q6_k"
	IQ1S   Type = "iq1_s"
	IQ1M   Type = "iq1_m"
	IQ2XXS Type = "iq2_xxs"
	IQ2XS  Type = "iq2_xs"
	IQ2S   Type = "iq2_s"
	IQ3XXS Type = "iq3_xxs"
	IQ3S   Type = "iq3_s"
	IQ4NL  Type = "iq4_nl"
	IQ4XS  Type = "iq4_xs"
	TQ1_0  Type = "tq1_0"
	TQ2_0  Type = "tq2_0"
	MXFP4  Type = "mxfp4"
	NVFP4  Type = "nvfp4"
)

var blocks = map[Type]struct{ elements, bytes int }{
	Q1_0:   {128, 18},
	Q2_0:   {64, 18},
	Q4_0:   {32, 18},
	Q4_1:   {32, 20},
	Q5_0:   {32, 22},
	Q5_1:   {32, 24},
	Q8_0:   {32, 34},
	Q2K:    {256, 84},
	Q3K:    {256, 110},
	Q4K:    {256, 144},
	Q5K:    {256, 176},
	Q6K:    {256, 210},
	IQ1S:   {256, 50},
	IQ1M:   {256, 56},
	IQ2XXS: {256, 66},
	IQ2XS:  {256, 74},
	IQ2S:   {256, 82},
	IQ3XXS: {256, 98},
	IQ3S:   {256, 110},
	IQ4NL:  {32, 18},
	IQ4XS:  {256, 136},
	TQ1_0:  {256, 54},
	TQ2_0:  {256, 66},
	MXFP4:  {32, 17},
	NVFP4:  {64, 36},
}

// Block returns the elements and the bytes in one block of a block type. Any
// other type has blocks of one element.
func (t Type) Block() (elements, bytes int) {
	if t.IsBlock() {
		return blocks[t].elements, blocks[t].bytes
	}
	return 1, t.Size()
}

// IsBlock reports whether t's elements are stored in blocks, and have no size of their own.
func (t Type) IsBlock() bool { return t.Kind() == Block }

// ReadsAsFloat reports whether t is a float, or blocks that decode to floats.
func (t Type) ReadsAsFloat() bool { return t.Kind() == Float || t.IsBlock() }

// SizeOf returns the bytes that count elements take. Part of a block counts as one.
func (t Type) SizeOf(count int64) int64 {
	kind, size, _ := t.traits()
	if kind != Block {
		return count * int64(size)
	}
	b := blocks[t]
	return (count + int64(b.elements) - 1) / int64(b.elements) * int64(b.bytes)
}

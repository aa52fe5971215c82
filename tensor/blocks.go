package tensor

import "github.com/tensorio/tensorio/internal/core/dtype"

// ggml's block dtypes, which GGUF files hold. A run of elements along the last
// axis is stored as one block, with its scales; the shape counts elements.
//
// Any read as numbers decodes them to the float32 values that ggml gives, and a
// slice reads only its blocks. [Bytes] and [Tensor.Blocks] give what is stored.
// [Tensor.Convert] quantizes to Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0.
//
//nolint:revive,staticcheck // an underscore keeps two numbers apart
const (
	Q1_0   DType = "q1_0"
	Q2_0   DType = "q2_0"
	Q4_0   DType = "q4_0"
	Q4_1   DType = "q4_1"
	Q5_0   DType = "q5_0"
	Q5_1   DType = "q5_1"
	Q8_0   DType = "q8_0"
	Q2K    DType = "q2_k"
	Q3K    DType = "q3_k"
	Q4K    DType = "q4_k"
	Q5K    DType = "q5_k"
	Q6K    DType = "q6_k"
	IQ1S   DType = "iq1_s"
	IQ1M   DType = "iq1_m"
	IQ2XXS DType = "iq2_xxs"
	IQ2XS  DType = "iq2_xs"
	IQ2S   DType = "iq2_s"
	IQ3XXS DType = "iq3_xxs"
	IQ3S   DType = "iq3_s"
	IQ4NL  DType = "iq4_nl"
	IQ4XS  DType = "iq4_xs"
	TQ1_0  DType = "tq1_0"
	TQ2_0  DType = "tq2_0"
	MXFP4  DType = "mxfp4"
	NVFP4  DType = "nvfp4"
)

// Block returns the elements and the bytes in one block of a block dtype, such
// as 256 and 144 for [Q4K]. For any other dtype it returns 1 and its Size.
func (d DType) Block() (elements, bytes int) { return dtype.Type(d).Block() }

// Blocks returns the stored bytes of a tensor of a block dtype: a view of uint8,
// with the last axis in bytes. In a mapped file, [View] of it copies nothing.
// It is an error if t is a view whose rows are not whole blocks.
func (t *Tensor) Blocks() (*Tensor, error) { return wrap(t.array().Blocks()) }

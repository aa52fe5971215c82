package hdf5file

import (
	"strconv"

	"github.com/tensorio/tensorio/tensor"
)

const bigEndianFlag = 0x01

// IsBitField reports whether the elements are bit fields, which are read as unsigned integers.
func (t *Datatype) IsBitField() bool { return t.class == bitFieldClass }

func (t *Datatype) parseFixedPoint(c *cursor) {
	const signedFlag = 0x08
	offset, precision := c.number(2), c.number(2)
	if precision == 0 || offset+precision > 8*t.size || !isPowerOfTwo(t.size) || t.size > 8 {
		t.unsupported = unsupported("integers of %d bits in %d bytes are not supported", precision, t.size)
		return
	}
	t.DType = tensor.DType("int" + strconv.FormatInt(8*t.size, 10))
	if t.class == bitFieldClass || t.flags&signedFlag == 0 {
		t.DType = "u" + t.DType
	}
	if precision < 8*t.size {
		t.usedBits = bitRange{offset, precision}
		t.untidy = true
		return
	}
	t.bigEndian = t.flags&bigEndianFlag != 0
}

// floatLayout is a float whose mantissa, exponent and sign follow each other from bit 0 on.
type floatLayout struct{ size, exponentBits, mantissaBits, bias int64 }

var floatTypes = map[floatLayout]tensor.DType{
	{1, 4, 3, 7}:         tensor.Float8E4M3FN,
	{1, 5, 2, 15}:        tensor.Float8E5M2,
	{2, 5, 10, 15}:       tensor.Float16,
	{2, 8, 7, 127}:       tensor.BF16,
	{4, 8, 23, 127}:      tensor.Float32,
	{8, 11, 52, 1023}:    tensor.Float64,
	{12, 15, 64, 16383}:  tensor.Float96, // x86's long double, under NumPy's names for it
	{16, 15, 64, 16383}:  tensor.Float128,
	{16, 15, 112, 16383}: tensor.Binary128,
}

func (t *Datatype) parseFloatingPoint(c *cursor) {
	const vaxFlag, impliedOne = 0x40, 2
	offset := c.uint16()
	c.skip(2) // the precision
	exponentAt, exponentBits := c.number(1), c.number(1)
	mantissaAt, mantissaBits := c.number(1), c.number(1)
	signAt, normalization := t.flags>>8&0xff, t.flags>>4&3
	found, known := floatTypes[floatLayout{t.size, exponentBits, mantissaBits, c.uint32()}]
	packed := offset == 0 && mantissaAt == 0 && exponentAt == mantissaBits && signAt == exponentAt+exponentBits
	if !known || !packed || t.flags&vaxFlag != 0 || normalization != impliedOne && mantissaBits != 64 {
		t.unsupported = unsupported("floats of %d bytes with this layout, %d bits of exponent and %d of mantissa, are not supported",
			t.size, exponentBits, mantissaBits)
		return
	}
	t.DType = found
	t.bigEndian = t.flags&bigEndianFlag != 0
}

var complexTypes = map[tensor.DType]tensor.DType{
	tensor.Float16: tensor.Complex32, tensor.Float32: tensor.Complex64, tensor.Float64: tensor.Complex128,
	tensor.Float96: tensor.Complex192, tensor.Float128: tensor.Complex256,
}

// parseComplex parses the complex numbers of HDF5 2.0. Before it they were compounds.
func (t *Datatype) parseComplex(c *cursor, depth int) error {
	const rectangular = 0x01 // with both parts of one type
	part, err := parseDatatype(c, depth+1)
	if err == nil && (t.flags != rectangular || !t.usePairOf(part)) {
		t.unsupported = unsupported("complex numbers of %s in this form are not supported", part.DType)
	}
	return err
}

// usePairOf makes t the complex type of two parts, and reports whether there is one.
func (t *Datatype) usePairOf(part *Datatype) bool {
	pair, ok := complexTypes[part.DType]
	if !ok || part.class != floatingPointClass || t.size != 2*part.size {
		return false
	}
	t.DType = pair
	t.bigEndian = part.bigEndian
	t.untidy = false
	return true
}

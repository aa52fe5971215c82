package kernel

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// settle returns what arithmetic in t makes of an exact result.
func settle(f *big.Float, t dtype.Type) *big.Float {
	if t.Kind() != dtype.Float {
		whole, _ := f.Int(nil)
		return realMeaning(pack(whole, t.Size()), t)
	}
	rounded, ok := expectFloat(f, t)
	switch r := reaches()[t]; {
	case ok:
		return rounded
	case r.infinity:
		return exact(math.Inf(f.Sign()))
	case r.nan:
		return nil
	default:
		return exact(0).Mul(r.largest, exact(float64(f.Sign())))
	}
}

func negated(f *big.Float, t dtype.Type) *big.Float {
	if f == nil || t == dtype.Bool {
		return f
	}
	return settle(exact(0).Neg(f), t)
}

func summed(a, b *big.Float, t dtype.Type) *big.Float {
	if a == nil || b == nil || a.IsInf() && b.IsInf() && a.Sign() != b.Sign() {
		return nil
	}
	return settle(exact(0).Add(a, b), t)
}

func TestArithmeticAgreesWithTheOracle(t *testing.T) {
	for _, typ := range numbers {
		elements, part := edges(typ), typ.Part()
		others := make([][]byte, len(elements))
		for i := range others {
			others[i] = elements[(i+i*i%23)%len(elements)]
		}
		data := slices.Concat(elements...)
		negatives, conjugates, sums := shifted(data, 1), shifted(data, 1), shifted(data, 1)
		Negate(negatives, typ)
		Conjugate(conjugates, typ)
		Add(sums, slices.Concat(others...), typ)
		for i, element := range elements {
			a, b := meaning(element, typ), meaning(others[i], typ)
			check := func(name string, results []byte, want number) {
				if typ.Kind() != dtype.Complex {
					want[1] = exact(0)
				}
				if got := results[i*len(element):][:len(element)]; !meaning(got, typ).equal(want) {
					t.Fatalf("%s of %s %x (and %x): got %x, want %v", name, typ, element, others[i], got, want)
				}
			}
			check("Negate", negatives, number{negated(a[0], part), negated(a[1], part)})
			check("Conjugate", conjugates, number{a[0], negated(a[1], part)})
			check("Add", sums, number{summed(a[0], b[0], part), summed(a[1], b[1], part)})
		}
	}
}

func TestFormat(t *testing.T) {
	long := func(hex string) []byte {
		word, _ := new(big.Int).SetString(hex, 16)
		return pack(word, longSize)
	}
	for _, c := range []struct {
		typ     dtype.Type
		element []byte
		want    string
	}{
		{dtype.Bool, []byte{2}, "true"},
		{dtype.Int16, mem.Bytes([]int16{-300, 7}), "-300"},
		{dtype.Uint64, bytes.Repeat([]byte{0xff}, 8), "18446744073709551615"},
		{dtype.Float32, mem.Bytes([]float32{0.1}), "0.1"},
		{dtype.Float64, mem.Bytes([]float64{-1e300}), "-1e+300"},
		{dtype.Float16, mem.Bytes([]uint16{0x7c00}), "+Inf"},
		{dtype.Float8E4M3FN, []byte{0x7e}, "448"},
		{dtype.Complex64, mem.Bytes([]complex64{1 + 2i}), "(1+2i)"},
		{dtype.Complex128, mem.Bytes([]complex128{-1.5 - 2i}), "(-1.5-2i)"},
		{dtype.FloatX87, long("aaaaaaaaaaaabfffc000000000000000"), "-1.5"},
		{dtype.FloatX87, long("403f8000000000000001"), "1.8446744073709551618e+19"},
		{dtype.Binary128, long("7fff8000000000000000000000000000"), "NaN"},
		{dtype.Bits8, []byte{0xab}, "0xab"},
	} {
		if got := Format(c.element, c.typ); got != c.want {
			t.Errorf("%s %x: got %s, want %s", c.typ, c.element, got, c.want)
		}
	}
}

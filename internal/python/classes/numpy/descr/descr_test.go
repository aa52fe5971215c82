package descr

import (
	"testing"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestParseAndFormat(t *testing.T) {
	for s, want := range map[string]string{
		"<f4": "<f4", "=f4": "<f4", "float32": "<f4", "f": "<f4", ">c16": "<c16", "<f16": "<f16",
		"b1": "|b1", "?": "|b1", "b": "|i1", "<u1": "|u1", "l": "<i8",
		"|S5": "|S5", "a5": "|S5", ">U3": "<U3", "<V2": "|V2", "|V0": "|V0",
		"<M8": "<M8", "M8[1ns]": "<M8[ns]", "m8[25s]": "<m8[25s]", "datetime64[10μs]": "<M8[10us]",
		"i1, (2,3)f4": "|V25",
	} {
		parsed, order, err := Parse(s)
		check.OK(t, err)
		check.Equal(t, check.Must(Format(parsed)), want)
		check.Equal(t, order.Big, s[0] == '>')
	}
}

func TestListOfTypes(t *testing.T) {
	parsed, order, err := Parse("<i2,>3f4")
	check.OK(t, err)
	check.Equal(t, parsed, `record14{"f0":int16@0,"f1":float32*3@2}`)
	check.Equal(t, order.Fields, []dtype.Order{dtype.LittleEndian, dtype.BigEndian})
}

func TestRefusals(t *testing.T) {
	for _, s := range []string{"", "<", "f3", "O", "U-1", "S99999999999", "M8[x]", "M8[", "3f4", "i1,,i1", "qint8", "(2147483647,9)f8,i1"} {
		_, _, err := Parse(s)
		check.Fails(t, err, fault.ErrDamaged)
	}
	_, err := Format(dtype.BFloat16)
	check.Fails(t, err, fault.ErrType, "CastFloats")
	check.Equal(t, [3]bool{IsObject("|O"), IsObject("<O8"), IsObject("<f8")}, [3]bool{true, true, false})
}

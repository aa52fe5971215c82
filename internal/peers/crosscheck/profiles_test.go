package crosscheck

import (
	"slices"
	"strings"
)

// A profile says what a format can hold, to the generators and describers of both languages.
type profile struct {
	Root         string   `json:"root"`   // the kind of the whole; see generator.make
	Values       []string `json:"values"` // the kinds inside containers
	Keys         []string `json:"keys"`
	Words        []string `json:"words"` // what strings are made of
	DTypes       []string `json:"dtypes"`
	Foreign      []string `json:"foreign"` // dtypes that are saved only if they came from the format
	Library      string   `json:"library"` // whose tensors Python makes
	KeepsSharing bool     `json:"keeps_sharing"`
	Unordered    bool     `json:"unordered"`
}

func (p profile) withRoot(kind string) profile {
	p.Root = kind
	return p
}

func (p profile) withValues(kinds string) profile {
	p.Values = strings.Fields(kinds)
	return p
}

// fields splits and joins lists of names.
func fields(lists ...string) []string { return strings.Fields(strings.Join(lists, " ")) }

const (
	matlabDTypes = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64"
	smallFloats  = "float16 bfloat16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu"
	torchOnly    = "complex32 complex128 float4_e2m1fn_x2 bits8 bits16 bits1x8 bits2x4 bits4x2"
	numpyOnly    = `float16 complex128 U4 S3 V5 datetime64[ns] datetime64[D] timedelta64[25s] record13{"id":int16@0,"xy":float32*2@2,"tag":S3@10}`
	legacyDTypes = "bool int8 int16 int32 int64 uint8 float16 bfloat16 float32 float64 complex64 complex128"
	jsonValues   = "none bool int float str dict dict list list"
	pythonValues = jsonValues + " complex bytes tuple set shared tensor tensor tied view"
	pythonKeys   = "str str name int bool none fraction pair"
	flatValues   = "tensor tensor tied view"
)

var (
	// names are awkward as keys, file names and text.
	names = []string{
		"w", "layer.0", "a b", "a/b", "é", "名", "🙂", `"`, "'", "<&>", "#", ": ", "- ", "%", "\t", "\u2028", "x.npy",
		"yes", "null", "~", "1", "017", "0x1F", "1:30", "1.5", ".inf", "=", "<<", "2001-01-02", "2001-13-45", "[", "{", "*", "!",
	}
	words = slices.Concat(names, []string{"", " ", `\`, "\n", "\r\n", "\x01", "\x7f", "\u0085", "\u00a0", strings.Repeat("long ", 60)})

	torchTrees = profile{
		Root: "dict", Values: fields(pythonValues, "sparse quantized"), Keys: fields(pythonKeys), Words: words,
		DTypes: fields(matlabDTypes, smallFloats, torchOnly), Library: "torch", KeepsSharing: true,
	}
	legacyTrees = profile{
		Root: "dict", Values: torchTrees.Values, Keys: torchTrees.Keys, Words: words,
		DTypes: fields(legacyDTypes), Library: "torch", KeepsSharing: true,
	}
	pickleTrees = profile{
		Root: "dict", Values: fields(pythonValues, "frozenset"), Keys: fields(pythonKeys, "bytes"), Words: words,
		DTypes: fields(matlabDTypes, numpyOnly), Foreign: fields("bfloat16"), Library: "numpy", KeepsSharing: true,
	}
	numpyArrays = profile{
		Root: "dict", Values: fields(flatValues), Keys: fields("str"), Words: names,
		DTypes: fields(matlabDTypes, numpyOnly), Library: "numpy",
	}
	torchTensors = profile{
		Root: "dict", Values: fields(flatValues), Keys: fields("str"), Words: words,
		DTypes: fields(matlabDTypes, smallFloats), Library: "torch", Unordered: true,
	}
	matlabTrees = profile{
		Root: "dict", Values: fields(flatValues, "sparse str dict list"), Keys: fields("name"), Words: names,
		DTypes: fields(matlabDTypes, "complex128"), Library: "scipy",
	}
	jsonTrees = profile{Root: "dict", Values: fields(jsonValues), Keys: fields("str"), Words: words}
	plainText = profile{Root: "str", Words: slices.Concat(names, []string{"\n"})}
	yamlTrees = profile{
		Root: "dict", Values: fields(jsonValues, "bytes set"), Keys: fields("str str int bool none fraction"), Words: words,
	}
)

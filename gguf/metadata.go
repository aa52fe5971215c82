package gguf

import (
	"math/big"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// typedMetadata returns what a save writes of the given metadata, which may be
// nil. Each value is a string, a []string, or a tensor with at most one axis.
func typedMetadata(given *nested.Dict) (*nested.Dict, error) {
	typed, notes := new(nested.Dict), codec.FormatMetadata(given, typeNotes)
	for k, v := range given.All() {
		key, _ := k.(string)
		switch {
		case key == "":
			return nil, codec.Errorf(codec.ErrType, "a key of GGUF's metadata must be a string that is not empty, but one is %.200s", nested.Repr(k))
		case slices.Contains(splitKeys, key):
			return nil, codec.Errorf(codec.ErrType, "the key %s cannot be set; split a file with %w", key, codec.Cure("gguf.ShardSize"))
		}
		note, _ := notes.Get(key)
		had, _ := note.(string)
		value, err := typedValue(v, tensor.DType(had))
		if t, ok := value.(*tensor.Tensor); ok && key == alignmentKey {
			value, err = t.Convert(tensor.Uint32) // ggml takes no other
		}
		if err != nil {
			return nil, codec.AtKey(err, key)
		}
		typed.Set(key, value)
	}
	return typed, nil
}

// typedValue gives v its type. had is the type that the key had in its file, if
// any. Plain numbers and slices of int64 or float64 take it; other values keep their own.
func typedValue(v any, had tensor.DType) (any, error) {
	if had.Kind() == tensor.KindInvalid { // a string, or a list
		had = ""
	}
	switch v := v.(type) {
	case string:
		return v, nil
	case []byte:
		return tensor.New(v)
	case nested.Tuple:
		return typedList(v, had)
	case *nested.List:
		return typedList(v.Items, had)
	case *tensor.Tensor:
		switch d, rank := v.DType(), len(v.Shape()); {
		case rank > 1 || !slices.Contains(valueTypes[:], d):
			return nil, errNoSuchValue(v)
		case rank == 1 && had != "" && (d == tensor.Int64 || d == tensor.Float64):
			return v.Convert(had)
		}
		return v, nil
	}
	t, err := typedNumbers([]any{v}, had, tensor.Uint32)
	if err != nil {
		return nil, err
	}
	return t.Reshape()
}

func typedList(items []any, had tensor.DType) (any, error) {
	texts := make([]string, len(items))
	for i, item := range items {
		text, ok := item.(string)
		if !ok {
			return typedNumbers(items, had, tensor.Int32)
		}
		texts[i] = text
	}
	if len(items) == 0 && had != "" {
		return tensor.FromBytes(had, nil, 0)
	}
	return texts, nil
}

// typedNumbers returns a vector of the dtype had. With none, it takes the first
// that holds the numbers, starting with what llama.cpp expects: float32, or the given integer.
func typedNumbers(numbers []any, had, integers tensor.DType) (*tensor.Tensor, error) {
	candidates := []tensor.DType{integers, tensor.Int32, tensor.Int64, tensor.Uint64}
	switch {
	case had != "":
		candidates = []tensor.DType{had}
	case slices.ContainsFunc(numbers, is[float64]):
		candidates = []tensor.DType{tensor.Float32, tensor.Float64}
	case !slices.ContainsFunc(numbers, func(v any) bool { return !is[bool](v) }):
		candidates = []tensor.DType{tensor.Bool}
	}
	var err error
	for _, d := range candidates {
		var data []byte
		data, err = bytesAs(numbers, d)
		if err == nil {
			return tensor.FromBytes(d, data, len(numbers))
		}
	}
	return nil, err
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func bytesAs(numbers []any, d tensor.DType) (data []byte, err error) {
	for _, v := range numbers {
		t := scalarOf(v)
		if t == nil {
			return nil, errNoSuchValue(v)
		}
		var b []byte
		t, err = t.Convert(d)
		if err == nil {
			b, err = tensor.Bytes(t)
		}
		if err != nil {
			return nil, codec.Errorf(codec.ErrType, "%s does not fit the key's type, %s; state another with tensor.Scalar", nested.Repr(v), d)
		}
		data = append(data, b...)
	}
	return data, nil
}

// scalarOf returns nil unless v is a number of the tree that fits 64 bits.
func scalarOf(v any) *tensor.Tensor {
	switch v := v.(type) {
	case bool:
		return tensor.Scalar(v)
	case int64:
		return tensor.Scalar(v)
	case float64:
		return tensor.Scalar(v)
	case *big.Int:
		if v.IsUint64() {
			return tensor.Scalar(v.Uint64())
		}
	}
	return nil
}

func errNoSuchValue(v any) error {
	return codec.Errorf(codec.ErrType, "ggml takes as metadata a string, a bool, a number of up to 64 bits or a flat array of one of those, "+
		"but this is or holds %s; replace it with codec.WithMetadata, where nil removes it", nested.Describe(v))
}

// appendMetadata takes metadata from typedMetadata.
func appendMetadata(b []byte, metadata *nested.Dict) ([]byte, error) {
	for k, v := range metadata.All() {
		key, _ := k.(string)
		b = appendString(b, key)
		switch v := v.(type) {
		case string:
			b = appendString(appendType(b, stringType), v)
		case []string:
			b = appendCount(appendType(appendType(b, arrayType), stringType), len(v))
			for _, text := range v {
				b = appendString(b, text)
			}
		case *tensor.Tensor:
			data, err := tensor.Bytes(v)
			if err != nil {
				return nil, codec.AtKey(err, key)
			}
			if shape := v.Shape(); len(shape) == 1 {
				b = appendCount(appendType(appendType(b, arrayType), v.DType()), shape[0])
			} else {
				b = appendType(b, v.DType())
			}
			b = append(b, data...)
		}
	}
	return b, nil
}

func appendType(b []byte, d tensor.DType) []byte {
	return little.AppendUint32(b, uint32(slices.Index(valueTypes[:], d)))
}

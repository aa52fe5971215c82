package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// result has the hashes of a loaded struct's tensors, by the paths that its tags spell.
type result struct {
	Error  string
	Hashes map[string][]string
}

func report(model any, err error) {
	r := result{Hashes: map[string][]string{}}
	if err == nil {
		err = r.visit(nil, reflect.ValueOf(&model).Elem().Elem())
	}
	if err != nil {
		r.Error = err.Error()
	}
	if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
		panic(err)
	}
}

func (r *result) visit(keys []string, v reflect.Value) (err error) {
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	child := func(key any, v reflect.Value) {
		if err == nil {
			err = r.visit(append(slices.Clip(keys), fmt.Sprint(key)), v)
		}
	}
	switch value := v.Interface(); value.(type) {
	case *tensor.Tensor, *nested.Dict, *nested.List, *nested.Object, nested.Tuple:
		return r.hashAll(keys, value)
	}
	switch v.Kind() {
	case reflect.Pointer:
		return r.visit(keys, v.Elem())
	case reflect.Slice, reflect.Map:
		for key, item := range v.Seq2() {
			child(key, item)
		}
	case reflect.Struct:
		for field, item := range v.Fields() {
			name := strings.TrimSuffix(field.Tag.Get("tensor"), ",optional")
			if strings.HasPrefix(name, "'") {
				name = strings.ReplaceAll(name[1:len(name)-1], "''", "'")
			}
			child(name, item)
		}
	}
	return err
}

func (r *result) hashAll(keys []string, tree any) error {
	return nested.Walk(tree, func(path string, leaf any) (err error) {
		t, ok := leaf.(*tensor.Tensor)
		if !ok {
			return nil
		}
		if tree == leaf {
			path = strings.Join(keys, ".")
		} else {
			path = strings.Join(append(slices.Clip(keys), path), ".")
		}
		if t.DType().Kind() == tensor.KindBlock {
			t, _ = t.Convert(tensor.Float32) // blocks always convert
		}
		hash := sha256.New()
		if _, sparse := t.Sparse(); !t.IsMeta() && (!sparse || t.Len() <= 1<<23) {
			_, err = t.WriteTo(hash)
		}
		r.Hashes[path] = append(r.Hashes[path], fmt.Sprintf("%x", hash.Sum(nil)))
		return err
	})
}

// Package fields reads struct tags, and finds the key of each field of a struct type.
package fields

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Field is a field that has a key.
type Field struct {
	GoName   string
	Index    []int // through embedded structs
	Type     reflect.Type
	Name     string   // the key that matches exactly
	Path     []string // its segments
	Saved    string   // the key that a save writes
	Optional bool
	Fallback []string // segments, or nil
	Layout   *Layout  // nil if the tag has none
}

// Struct is the fields of a type, embedded ones flattened.
type Struct struct {
	Fields []Field
	// Claimed has each field's Name, and its prefixes in whole segments.
	Claimed map[string]bool
}

// Analyzer finds the fields of struct types, and caches them. It is safe for concurrent use.
type Analyzer struct {
	// Opaque reports whether a struct type is one value even when it is embedded.
	Opaque func(reflect.Type) bool
	cache  sync.Map
}

type analysis struct {
	s   *Struct
	err error
}

// Of returns the fields of the struct type t.
func (a *Analyzer) Of(t reflect.Type) (*Struct, error) {
	known, ok := a.cache.Load(t)
	if !ok {
		s, err := a.analyze(t)
		known, _ = a.cache.LoadOrStore(t, analysis{s, err})
	}
	return known.(analysis).s, known.(analysis).err
}

func (a *Analyzer) analyze(t reflect.Type) (*Struct, error) {
	s := &Struct{Claimed: map[string]bool{}}
	if err := a.collect(s, []reflect.Type{t}, nil, false); err != nil {
		return nil, err
	}
	// As in Go, a field hides more deeply embedded fields of the same name.
	depth := map[string]int{}
	for _, f := range s.Fields {
		if least, ok := depth[f.Saved]; !ok || len(f.Index) < least {
			depth[f.Saved] = len(f.Index)
		}
	}
	s.Fields = slices.DeleteFunc(s.Fields, func(f Field) bool { return len(f.Index) > depth[f.Saved] })
	for _, f := range s.Fields {
		for i := range f.Path {
			s.Claimed[strings.Join(f.Path[:i+1], ".")] = true
		}
	}
	return s, nil
}

// collect adds the fields of the last type in a chain of embedded structs.
func (a *Analyzer) collect(s *Struct, types []reflect.Type, index []int, optional bool) error {
	t := types[len(types)-1]
	for i := range t.NumField() {
		declared := t.Field(i)
		f := Field{GoName: declared.Name, Index: append(slices.Clip(index), i), Type: declared.Type, Optional: optional}
		named, skip, err := f.readTags(declared.Tag)
		if err != nil {
			return fault.Type("the tag of %v.%s: %w", t, declared.Name, err)
		}
		inner := declared.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		inline := declared.Anonymous || strings.Contains(declared.Tag.Get("yaml"), ",inline")
		inline = inline && !named && inner.Kind() == reflect.Struct && !a.Opaque(inner)
		_, tagged := declared.Tag.Lookup("tensor")
		switch {
		case skip || inline && slices.Contains(types, inner):
		case inline && f.Layout != nil:
			err = fault.Type("%v.%s is flattened, so its tag can have no shape or order of axes", t, declared.Name)
		case inline && (declared.IsExported() || declared.Anonymous):
			err = a.collect(s, append(slices.Clip(types), inner), f.Index, f.Optional)
		case declared.IsExported():
			f.Saved = f.Name
			if !named {
				f.Name = f.GoName
				f.Saved = snakeCase(f.GoName)
			}
			f.Path = strings.Split(f.Name, ".")
			s.Fields = append(s.Fields, f)
		case tagged:
			err = fault.Type("%v.%s has a tensor tag, but is not exported", t, declared.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Field) readTags(tags reflect.StructTag) (named, skip bool, err error) {
	tag, tagged := tags.Lookup("tensor")
	if tag == "-" {
		return false, true, nil
	}
	named, err = f.parse(tag)
	if named || err != nil {
		return named, false, err
	}
	for _, key := range []string{"json", "yaml"} {
		other := tags.Get(key)
		if other == "-" {
			return false, !tagged, nil
		}
		f.Name, _, _ = strings.Cut(other, ",")
		if f.Name != "" {
			return true, false, nil
		}
	}
	return false, false, nil
}

// snakeCase spells a Go name as Python would: LMHead is lm_head, TokenIDs token_ids, Conv2D conv2d.
func snakeCase(name string) string {
	var b strings.Builder
	runes := []rune(name)
	lower := func(i int) bool { return i < len(runes) && unicode.IsLower(runes[i]) }
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' {
			plural := lower(i+1) && runes[i+1] == 's' && !lower(i+2)
			dimensions := r == 'D' && unicode.IsDigit(runes[i-1])
			if !unicode.IsUpper(runes[i-1]) && !dimensions || lower(i+1) && !plural {
				b.WriteByte('_')
			}
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// Fold appends name without letter case or underscores.
func Fold(b []byte, name string) []byte {
	for i, r := range name {
		switch {
		case 'a' <= r && r <= 'z':
			b = append(b, byte(r))
		case r == '_':
		case r == unicode.ReplacementChar:
			b = append(b, name[i])
		default:
			b = utf8.AppendRune(b, unicode.ToLower(r))
		}
	}
	return b
}

package matfile

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/nested"
)

// entry returns the words of one entry of a table, or zeros after an error.
func (r *resolver) entry(what string, table []uint32, size int, id uint32) []uint32 {
	if int64(id) >= int64(len(table)/size) {
		r.damaged("an object refers to %s %d, which the file does not have", what, id)
		return make([]uint32, size)
	}
	return table[int(id)*size:][:size]
}

// pick is entry for a table of single values.
func pick[T any](r *values, what string, table []T, id uint32) (none T) {
	if !has(table, id) {
		r.damaged("an object refers to %s %d, which the file does not have", what, id)
		return none
	}
	return table[id]
}

func (r *resolver) name(id uint32) string { return pick(&r.values, "the name", r.names, id) }

func (r *resolver) className(id uint32) string {
	class := r.entry("the class", r.classes, classWords, id)
	if class[0] == 0 {
		return r.name(class[1])
	}
	name := r.name(class[0]) + "." + r.name(class[1])
	r.spend(class, int64(len(name)/budget.Value))
	return name
}

// instance returns the value of one object. All references to a handle get the same.
func (r *resolver) instance(id uint32) any {
	if v, known := r.instances[id]; known || id == 0 { // 0 is a handle that was deleted
		return v
	}
	if r.Fail(r.scope.Limits.CheckDepth(r.depth)) || r.Fail(r.scope.Reserve(2*budget.Object+budget.Entry)) {
		return nil
	}
	entry := r.entry("the object", r.objects, objectWords, id)
	class := r.className(entry[0])

	// The value must exist before its properties are read, since those may lead back to it.
	contents := new(nested.Dict)
	object := &nested.Object{Class: nested.Global{Module: module, Name: class}, Construction: nested.Allocated, State: contents}
	r.instances[id] = object
	if slices.Contains(dictClasses, class) {
		r.instances[id] = contents
	}
	properties := r.propertiesOf(entry)
	meant, known := r.convert(class, properties)
	if !known {
		*contents = *properties
		meant = object
	} else if d, ok := meant.(*nested.Dict); ok {
		*contents = *d
		meant = contents
	}
	r.instances[id] = meant
	return meant
}

// propertiesOf returns an object's own properties, then its dynamic ones, then the other defaults of its class.
func (r *resolver) propertiesOf(object []uint32) *nested.Dict {
	defer func(inside bool) { r.inside = inside }(r.inside)
	r.inside = true
	class, saved, plain, dynamic := object[0], object[savedWord], object[plainWord], object[dynamicWord]
	properties := new(nested.Dict)
	if saved != 0 { // what the class's saveobj returned stands for all of the object
		r.addListed(properties, pick(&r.values, "the list of properties", r.saved, saved))
		return properties
	}
	if plain != 0 {
		r.addListed(properties, pick(&r.values, "the list of properties", r.properties, plain))
	}
	if has(r.dynamic, dynamic) { // newer files leave out the lists of some classes
		r.addDynamic(properties, r.dynamic[dynamic])
	}
	defaults, _ := pick(&r.values, "the defaults of the class", r.defaults, class).(*nested.Dict)
	r.spend(defaults, int64(defaults.Len()))
	for name, v := range defaults.All() {
		if _, has := properties.Get(name); !has && !r.Failed() {
			r.add(properties, name, v)
		}
	}
	return properties
}

// The kinds of a property's value.
const (
	nameProperty = iota
	cellProperty
	integerProperty
)

func (r *resolver) addListed(properties *nested.Dict, list []uint32) {
	r.spend(list, int64(len(list)))
	for ; len(list) > 0 && !r.Failed(); list = list[propertyWords:] {
		switch name, kind, value := r.name(list[0]), list[1], list[2]; kind {
		case nameProperty:
			properties.Set(name, r.name(value))
		case cellProperty:
			r.add(properties, name, pick(&r.values, "the value", r.cells, value))
		case integerProperty:
			properties.Set(name, int64(value))
		default:
			r.damaged("the property %.100q is of the unknown kind %d", name, kind)
		}
	}
}

func (r *resolver) add(properties *nested.Dict, name, stored any) {
	meant, _ := r.resolve(stored)
	properties.Set(name, meant)
	r.FailedAt(name)
}

func (r *resolver) addDynamic(properties *nested.Dict, ids []uint32) {
	r.depth++
	defer func() { r.depth-- }()
	r.spend(ids, int64(len(ids)))
	for _, id := range ids {
		if o, ok := r.instance(id).(*nested.Object); ok {
			if name, ok := field(o.State, "DynamicName_").(string); ok {
				properties.Set(name, field(o.State, "DynamicValue_"))
			}
		}
	}
}

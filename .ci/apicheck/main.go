// Apicheck lists the incompatible changes between two checkouts of a module,
// and fails if there are any that the changelog of the new one does not name.
//
//	apicheck OLD NEW
//
// The comparison is apidiff's. By itself, apidiff compares a type of another
// package only by its path and name. For an internal type that is the wrong way
// round: a caller cannot see it move, and can see it lose a field.
package main

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: apicheck OLD NEW")
	}
	before, err := load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	after, err := load(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	changelog, err := os.ReadFile(filepath.Join(os.Args[2], "CHANGELOG.md"))
	if err != nil {
		log.Fatal(err)
	}
	if breaks := unlisted(compare(before, after), string(changelog)); len(breaks) > 0 {
		log.Fatalf("incompatible changes that CHANGELOG.md does not list under %q:\n%s", breakingHeading, strings.Join(breaks, "\n"))
	}
}

func load(folder string) (*api, error) {
	loaded, err := packages.Load(&packages.Config{Dir: folder, Mode: packages.NeedName | packages.NeedTypes}, "./...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New(folder + " does not compile")
	}
	if len(loaded) == 0 {
		return nil, errors.New(folder + " has no packages")
	}
	var all []*types.Package
	for _, p := range loaded {
		all = append(all, p.Types)
	}
	return newAPI(all), nil
}

// api is a module as its callers see it.
type api struct {
	public map[string]*types.Package // by import path
	hidden []*types.TypeName         // the internal types that have no public alias
}

func newAPI(all []*types.Package) *api {
	a := &api{public: map[string]*types.Package{}}
	for _, p := range all {
		if !isInternal(p) && p.Name() != "main" {
			a.public[p.Path()] = p
		}
	}
	// An internal type with a public alias counts as declared by that alias.
	for _, path := range slices.Sorted(maps.Keys(a.public)) {
		for _, name := range typeNames(a.public[path]) {
			target, ok := types.Unalias(name.Type()).(*types.Named)
			if ok && name.Exported() && isInternal(target.Obj().Pkg()) {
				redeclare(target.Obj(), name.Pkg(), name.Name())
			}
		}
	}
	for _, p := range all {
		for _, name := range typeNames(p) {
			if isInternal(name.Pkg()) && !name.IsAlias() {
				redeclare(name, p, "internal "+name.Name()) // in lower case, so unexported
				a.hidden = append(a.hidden, name)
			}
		}
	}
	for _, p := range a.public {
		for _, name := range typeNames(p) {
			hideSettings(name)
		}
	}
	return a
}

func isInternal(p *types.Package) bool {
	return p != nil && slices.Contains(strings.Split(p.Path(), "/"), "internal")
}

func typeNames(p *types.Package) (names []*types.TypeName) {
	for _, name := range p.Scope().Names() {
		if typeName, ok := p.Scope().Lookup(name).(*types.TypeName); ok {
			names = append(names, typeName)
		}
	}
	return names
}

// redeclare gives a type another package and name, in place, so that every use of it follows.
func redeclare(t *types.TypeName, p *types.Package, name string) {
	*t = *types.NewTypeName(t.Pos(), p, name, t.Type())
}

// opaque stands for the settings of every option type.
var opaque = types.NewNamed(types.NewTypeName(token.NoPos, nil, "settings", nil), types.NewStruct(nil, nil), nil)

// hideSettings makes the parameter of a "type Option func(*settings)" opaque.
// A caller who cannot name that type cannot write such a function, so its fields are not API.
func hideSettings(name *types.TypeName) {
	option, ok := name.Type().(*types.Named)
	if !ok {
		return
	}
	signature, ok := option.Underlying().(*types.Signature)
	if !ok || signature.Params().Len() != 1 {
		return
	}
	pointer, ok := types.Unalias(signature.Params().At(0).Type()).(*types.Pointer)
	if !ok {
		return
	}
	settings, ok := types.Unalias(pointer.Elem()).(*types.Named)
	if !ok || settings.Obj().Exported() || settings.Obj().Pkg() == nil {
		return
	}
	params := types.NewTuple(types.NewParam(token.NoPos, nil, "", types.NewPointer(opaque)))
	option.SetUnderlying(types.NewSignatureType(nil, nil, nil, params, signature.Results(), false))
}

// view returns a public package, with the hidden types as unexported types of
// its own. Those apidiff lets be renamed, and compares by their exported fields and methods.
func (a *api) view(path string) *types.Package {
	for _, t := range a.hidden {
		redeclare(t, a.public[path], t.Name())
	}
	return a.public[path]
}

func compare(before, after *api) (breaks []string) {
	for _, path := range slices.Sorted(maps.Keys(before.public)) {
		if after.public[path] == nil {
			breaks = append(breaks, path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(before.view(path), after.view(path)).Changes {
			if !change.Compatible {
				breaks = append(breaks, fmt.Sprintf("%s: %s", path, change.Message))
			}
		}
	}
	return breaks
}

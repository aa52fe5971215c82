package main

import (
	"fmt"
	"go/token"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/structgen"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// generator is the command gen.
type generator struct {
	*app
	selection
	structgen.Program
	tensorsOnly bool
}

func (a *app) genCommand() *cobra.Command {
	g := &generator{app: a}
	cmd := &cobra.Command{
		Use:   "gen FILE",
		Short: "Print the Go struct and the call that load a file",
		Long: `Print the Go struct that a file fits, and the record.Load call that fills it.

Repeated layers become slices, and shapes stand in comments. The result is a
whole program, unless --package asks for a file of your own package.`,
		Example: `  tensorio gen model.safetensors > main.go
  tensorio gen last.ckpt --top-level-key state_dict --remap '^module\.='
  tensorio gen config.json --package llama --type Config > config.go`,
		Args: arguments(1, 1),
		RunE: a.run(g.generate),
	}
	cmd.Flags().StringVar(&g.Type, "type", "Model", "the `NAME` of the struct")
	cmd.Flags().StringVar(&g.Package, "package", "", "write for the package `NAME`, with no function main")
	cmd.Flags().BoolVar(&g.tensorsOnly, "tensors-only", false, "give no field to a value that is not a tensor")
	g.addFlags(cmd)
	return cmd
}

func (g *generator) generate(args []string) error {
	if !token.IsIdentifier(g.Type) || !token.IsExported(g.Type) {
		return usagef("--type takes a Go name that starts with a capital, not %q", g.Type)
	}
	if g.Package != "" && !token.IsIdentifier(g.Package) {
		return usagef("--package takes a Go name, not %q", g.Package)
	}
	in, err := g.open(args[0], codec.Only(g.topLevelKey))
	if err != nil {
		return err
	}
	defer in.close()
	g.noteMore(in)
	tree, err := g.apply(in, in.Root())
	if err != nil {
		return err
	}
	layout, err := g.layoutOf(in, tree)
	if err != nil {
		return in.wrapErr("", err)
	}
	g.Path = in.path
	g.Remote = in.remote != nil
	if g.Path == standardStream {
		g.Path = "/dev/stdin"
	}
	_, g.Options = g.options()
	adapters, err := g.adapterSource(in)
	if err != nil {
		return err
	}
	g.CodecOptions = append(g.codecSource(), adapters...)
	source, err := g.Source(layout)
	if err == nil {
		_, err = g.out.Write(source)
	}
	return err
}

func (g *generator) layoutOf(in *input, tree any) (*structgen.Layout, error) {
	layout := new(structgen.Layout)
	return layout, in.walk(tree, func(l leaf) (int64, error) {
		t, _ := l.value.(*tensor.Tensor)
		object, _ := l.value.(*nested.Object)
		switch {
		case !l.isListed() || object != nil && object.IsModule(): // as in a state dict, a layer without weights has no key
		case t != nil && t.Err() != nil:
			return 0, codec.AtKey(t.Err(), l.path)
		case l.path == "" && !hasChildren(tree):
			layout.AddRoot(l.value)
		case t != nil || !g.tensorsOnly:
			return layout.Add(l.path, l.value), nil
		}
		return 0, nil
	})
}

func hasChildren(v any) bool {
	if children, ok := nested.Children(v); ok {
		for range children {
			return true
		}
	}
	return false
}

// codecSource returns the Go source of the options that the file was opened with.
func (a *app) codecSource() (source []string) {
	if a.format != "" {
		source = append(source, fmt.Sprintf("codec.Format(%q)", a.format))
	}
	if a.allValues {
		source = append(source, "codec.AllValues()")
	}
	if a.stored {
		source = append(source, "codec.Stored()")
	}
	if a.member != "" {
		source = append(source, fmt.Sprintf("codec.Member(%q)", a.member))
	}
	if a.variant != "" {
		source = append(source, fmt.Sprintf("codec.Variant(%q)", a.variant))
	}
	var limits []string
	for field, value := range reflect.ValueOf(a.limits).Fields() {
		if !value.IsZero() {
			limits = append(limits, fmt.Sprint(field.Name, ": ", value))
		}
	}
	if limits != nil {
		source = append(source, "codec.WithLimits(codec.Limits{"+strings.Join(limits, ", ")+"})")
	}
	return source
}

package main

import (
	"errors"
	"fmt"
	"image"
	"image/png"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/arrayprint"
	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/cmd/tensorio/internal/heatmap"
	"github.com/tensorio/tensorio/cmd/tensorio/internal/stats"
	"github.com/tensorio/tensorio/cmd/tensorio/internal/subscript"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// shower is the command show.
type shower struct {
	*app
	scope     scope
	threshold int64
	png       string
	as        tensor.DType
	noStats   bool

	index subscript.Subscript
}

func (a *app) showCommand() *cobra.Command {
	s := &shower{app: a}
	cmd := &cobra.Command{
		Use:   "show FILE [KEY]",
		Short: "Print a tensor's values, statistics and histogram",
		Long: `Print values as NumPy does, with their statistics and a histogram.

KEY is a path that ls lists, and may end in a Python subscript. The start of a
path, or no KEY, shows everything below it. The minimum, maximum, mean and
deviation are those of the finite elements.`,
		Example: `  tensorio show model.safetensors lm_head.weight
  tensorio show last.ckpt 'state_dict.conv.weight[0, :, ::2]'
  tensorio show images.npy '[-1]' --png last.png
  tensorio show last.ckpt hyper_parameters`,
		Args:              arguments(1, 2),
		ValidArgsFunction: a.completeKey,
		RunE:              a.run(s.show),
	}
	a.addJSONFlag(cmd)
	s.scope.addFlags(cmd)
	flags := cmd.Flags()
	flags.Int64Var(&s.threshold, "threshold", 1000, "abridge a tensor of more than `N` elements")
	flags.StringVar(&s.png, "png", "", "draw a heat map into `FILE`")
	flags.Var(parsedFlag("DTYPE", &s.as, tensor.ParseDType), "as", "read the bits as another dtype of the same size, such as bfloat16 for V2")
	flags.BoolVar(&s.noStats, "no-stats", false, "read only the values that are printed")
	cmd.MarkFlagsMutuallyExclusive("png", "no-stats")
	return cmd
}

func (s *shower) show(args []string) error {
	if s.png == standardStream {
		return usagef("--png needs a file's name, since the values go to standard output")
	}
	if isURL(s.png) {
		return usagef("--png cannot be a URL")
	}
	key := strings.Join(args[1:], "")
	name, _, _ := strings.Cut(key, "[")
	in, err := s.openWithProgress(args[0], codec.Only(name))
	if err != nil {
		return err
	}
	defer in.close()
	defer s.noteMore(in)
	leaves, err := s.choose(in, key)
	if err != nil {
		return in.wrapErr("", err)
	}
	for i, l := range leaves {
		t, isTensor := l.value.(*tensor.Tensor)
		if i > 0 && !s.json && (isTensor || leaves[i-1].isTensor()) {
			fmt.Fprintln(s.out)
		}
		if !isTensor {
			if err := s.printOther(l); err != nil {
				return err
			}
		} else if err := s.showTensor(l.path, t); err != nil {
			s.fail(in.wrapErr(l.path, err))
		}
	}
	return nil
}

// choose returns the leaves at or below key, and keeps its subscript.
func (s *shower) choose(in *input, key string) ([]leaf, error) {
	root, err := s.scope.root(in)
	if err != nil {
		return nil, err
	} else if s.scope.metadata && isEmpty(root) {
		return nil, errors.New("it has no metadata")
	}
	name, inside, found := subscript.Cut(key)
	var leaves []leaf
	if _, isKey := nested.Lookup(root, key); isKey || !found || tensorAt(root, name) == nil {
		leaves, err = s.leavesBelow(in, root, key)
	}
	if err == nil && leaves == nil && found {
		s.index, err = subscript.Parse(inside)
		if err != nil {
			return nil, usageError{err}
		}
		key = name
		leaves, err = s.leavesBelow(in, root, key)
	}
	switch {
	case err != nil:
		return nil, err
	case leaves == nil:
		_, err = nested.Find(root, key)
		return nil, err
	case (s.index != nil || s.png != "") && (len(leaves) > 1 || !leaves[0].isTensor()):
		return nil, usagef("a subscript or --png needs the KEY of one tensor; see \"tensorio ls\"")
	}
	return leaves, nil
}

// tensorAt returns the leaf of key, if that is the path of exactly one tensor, or else nil.
func tensorAt(root any, key string) []leaf {
	if v, _ := nested.Lookup(root, key); isTensor(v) && v.(*tensor.Tensor).Err() == nil {
		return []leaf{{path: key, value: v}}
	}
	return nil
}

// leavesBelow returns the leaves whose path is key or, if there are none, those below it.
func (s *shower) leavesBelow(in *input, root any, key string) ([]leaf, error) {
	if one := tensorAt(root, key); one != nil { // a walk would read all text
		return one, nil
	}
	var exact, below []leaf
	prefix := key + "."
	err := in.walk(root, func(l leaf) (int64, error) {
		switch {
		case l.path == key && key != "":
			exact = append(exact, l)
		case key != "" && !strings.HasPrefix(l.path, prefix):
		case s.scope.lists(l):
			below = append(below, l)
			return keptBytes(l.path), nil
		}
		return 0, nil
	})
	if exact != nil {
		return exact, err
	}
	if below != nil || err != nil || key == "" {
		return below, err
	}
	// The key may name an extra that no walk of the root visits.
	if extra, ok := nested.Lookup(root, key); ok {
		err = in.walk(extra, func(l leaf) (int64, error) {
			l.path = strings.TrimSuffix(prefix+l.path, ".")
			below = append(below, l)
			return keptBytes(l.path), nil
		})
	}
	return below, err
}

func (s *shower) printOther(l leaf) error {
	if s.json {
		return display.Object{}.With("path", l.path).WithLeaf(l.value).Print(s.out)
	}
	_, err := fmt.Fprintf(s.out, "%s = %s\n", display.Path(l.path), display.Escape(nested.Repr(l.value)))
	return err
}

func (s *shower) showTensor(path string, t *tensor.Tensor) error {
	v := &view{path: path}
	if err := s.prepare(v, t); err != nil {
		return err
	}
	if v.numbers != nil && !s.noStats {
		size := sizeOf(v.numbers)
		s.bar.Begin("reading", saturatingAdd(size, size))
		summary, err := stats.Summarize(v.numbers, func() { s.bar.Advance(size) })
		s.bar.End()
		if err != nil {
			return err
		}
		v.summary = &summary
	}
	if s.png != "" {
		if err := s.draw(v); err != nil {
			return err
		}
	}
	if s.json {
		return v.object().Print(s.out)
	}
	_, err := s.out.WriteString(v.text())
	return err
}

// prepare slices t, and formats its values.
func (s *shower) prepare(v *view, t *tensor.Tensor) (err error) {
	step := func(when bool, note string, f func(*tensor.Tensor) (*tensor.Tensor, error)) {
		if when && err == nil {
			t, err = f(t)
			if note != "" {
				v.notes = append(v.notes, note)
			}
		}
	}
	err = t.Err()
	step(s.as != "", "", func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Reinterpret(s.as) })
	step(s.index != nil, "", s.index.Apply)
	v.tensor = t
	if err != nil || t.IsMeta() {
		return err
	}
	step(t.DType().Kind() == tensor.KindQuantized, "dequantized", (*tensor.Tensor).Dequantize)
	step(v.tensor.DType().Kind() == tensor.KindBlock, "decoded", (*tensor.Tensor).Dequantize)
	step(v.tensor.DType() == tensor.Float4E2M1FNx2, "unpacked", (*tensor.Tensor).Unpack)
	if err != nil {
		return err
	}
	v.values, err = arrayprint.Format(t, s.threshold)
	if errors.Is(err, arrayprint.ErrTooMany) {
		v.notes = append(v.notes, err.Error()+"; give a subscript")
		err = nil
	}
	if parts, sparse := t.Sparse(); sparse && t.Len() > maxDenseElements && s.png == "" {
		t = parts.Values
		v.notes = append(v.notes, "the statistics are of the stored values")
	} else if sparse {
		t = t.Dense()
	}
	if stats.Applies(t.DType()) && t.Len() > 0 {
		v.numbers = t
	}
	return err
}

func (s *shower) draw(v *view) error {
	if v.summary == nil {
		return errors.New("there are no numbers to draw")
	}
	s.bar.Begin("drawing", 0)
	picture, legend, err := heatmap.Draw(v.numbers, v.summary.Min, v.summary.Max)
	s.bar.End()
	if err != nil {
		return err
	}
	v.notes = append(v.notes, display.Escape(s.png)+": "+legend)
	return interruptible(s.png, func(ctx codec.Option) error { return codec.Save(pngFormat{picture}, s.png, nil, ctx) })
}

// pngFormat is a codec for one picture, so that codec.Save writes it atomically.
type pngFormat struct{ picture image.Image }

func (pngFormat) Name() string                          { return "png" }
func (pngFormat) Extensions() []string                  { return []string{".png"} }
func (p pngFormat) Encode(dst *codec.Sink, _ any) error { return png.Encode(dst, p.picture) }

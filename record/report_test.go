package record_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
)

func TestOneErrorHoldsAll(t *testing.T) {
	var m struct {
		Good   []float32
		Layers []struct {
			Kind   []uint8
			Weight [3]float32
			Bias   []float32
		}
	}
	path := saved(t, "m.safetensors", dict("top.good", ramp(1), "top.h.0.weight", ramp(2), "top.h.0.kind", ramp(1), "top.h.0.bais", ramp(1)))
	err := record.Load(path, &m, record.TopLevelKey("top"), record.Remap(`^h\.`, "layers."))
	r := reportOf(t, err)
	for i := range r.Problems {
		r.Problems[i].Err = nil
	}
	check.Equal(t, r.Problems, []record.Problem{
		{Kind: record.Missing, Key: "layers.0.bias", Field: "Layers[0].Bias", Near: "layers.0.bais"},
		{Kind: record.Unused, FileKey: "top.h.0.bais", Key: "layers.0.bais"},
		{Kind: record.WrongShape, FileKey: "top.h.0.weight", Key: "layers.0.weight", Field: "Layers[0].Weight"},
		{Kind: record.WrongType, FileKey: "top.h.0.kind", Key: "layers.0.kind", Field: "Layers[0].Kind"},
	})
	check.Equal(t, m.Good, nil)
	check.Equal(t, m.Layers, nil)

	err = record.Load(path, &m, record.TopLevelKey("top"), record.Remap(`^h\.`, "layers."))
	for _, kind := range []error{codec.ErrNotFound, record.ErrUnused, codec.ErrShape, codec.ErrType} {
		check.Fails(t, err, kind, "m.safetensors: 4 problems", `"layers.0.weight" ("top.h.0.weight" in the file) for field Layers[0].Weight`)
	}
	located, _ := errors.AsType[*codec.Error](err)
	check.Equal(t, []string{located.File, located.Key}, []string{path, "layers.0.bias"})
}

func layers(count int, format string) *nested.Dict {
	d, w := new(nested.Dict), ramp(1)
	for i := range count {
		d.Set(fmt.Sprintf(format, i), w)
	}
	return d
}

func TestTextStaysShort(t *testing.T) {
	for _, format := range []string{"layers.%d.wieght", "layers.0.w%d", "layers.0.\x1b" + strings.Repeat("w", 5000) + "%d"} {
		err := failure[struct{ Layers []weight }](layers(1000, format))
		check.AtLeast(t, len(reportOf(t, err).Problems), 1001)
		if text := err.Error(); len(text) > 2000 || strings.Count(text, "\n") > 12 || strings.Contains(text, "\x1b") {
			t.Errorf("the text is %s", text)
		}
	}
	r := reportOf(t, failure[struct{ Layers []weight }](layers(1000, "layers.%d.wieght")))
	check.Equal(t, r.Problems[999].Near, "layers.999.wieght")
}

func TestSuggestions(t *testing.T) {
	type model struct {
		Encoder weight
		Layers  []weight
	}
	under := func(prefix string) *nested.Dict {
		return dict(prefix+"encoder.weight", ramp(1), prefix+"layers.0.weight", ramp(1))
	}
	for want, err := range map[string]error{
		`use record.TopLevelKey("run.model")`:                                   failure[model](dict("epoch", 1, "run", dict("model", under("")))),
		"use record.Remap(`^_orig_mod\\.module\\.`, \"\")":                      failure[model](under("_orig_mod.module.")),
		"record.TopLevelKey(\"sd\") and record.Remap(`^module\\.`, \"\")":       failure[model](dict("sd", under("module."))),
		"under \"sd\"; use record.Remap(`^sd\\.`":                               failure[model](dict("encoder.weight", ramp(1), "sd", dict("layers", list(ramp(1))))),
		`keys such as "weight" lack the prefix "encoder."`:                      failure[model](dict("weight", ramp(1), "layers.0.weight", ramp(1))),
		"use record.Remap(`^`, \"model.\")":                                     failure[struct{ Model model }](under("")),
		`did you mean "encodr.weight"?`:                                         failure[model](dict("encodr.weight", ramp(1), "layers", list())),
		`"layer" for field Layer; did you mean "layers"?`:                       failure[struct{ Layer []weight }](under("")),
		`did you mean "encoder.weight"?`:                                        failure[struct{ EncoderWeight []float32 }](under("")),
		`record.Drop leaves out "layers.0.weight"`:                              failure[model](under(""), record.Drop("layers")),
		"note: idle rule: Remap(`^modul\\.`, \"\") matches no key":              failure[model](under("module."), record.Remap(`^modul\.`, "")),
		"\n  hint: name the key in the field's tag; if the file may lack it, t": failure[weight](dict()),
	} {
		check.Fails(t, err, codec.ErrNotFound, want)
	}
}

func TestReportOfSuccess(t *testing.T) {
	var r record.Report
	tree := dict("weight", ramp(1, 1), "baias", ramp(1), "epoch", 1)
	decoded[linear](t, tree, record.ReportTo(&r), record.AllowUnused(), record.Remap("epoch", "epoch"), record.Drop("none"))
	check.Equal(t, r.String(), "no problems\n"+
		"  note: missing \"bias\" for field Bias; did you mean \"baias\"?\n"+
		"  note: unused \"baias\"\n  note: unused \"epoch\"\n"+
		"  note: idle rule: Drop(`none`) matches no key")
	err := failure[linear](tree, record.ReportTo(&r))
	check.Equal(t, r, reportOf(t, err))
	decoded[any](t, tree, record.ReportTo(&r))
	check.Equal(t, r, record.Report{})
}

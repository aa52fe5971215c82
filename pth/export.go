package pth

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/archive"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// exportTypes are the dtypes by torch.export's own numbers.
var exportTypes = map[int64]dtype.Type{
	1: dtype.Uint8, 2: dtype.Int8, 3: dtype.Int16, 4: dtype.Int32, 5: dtype.Int64,
	6: dtype.Float16, 7: dtype.Float32, 8: dtype.Float64, 9: dtype.Complex32, 10: dtype.Complex64, 11: dtype.Complex128,
	12: dtype.Bool, 13: dtype.BFloat16, 28: dtype.Uint16, 34: dtype.Uint32, 35: dtype.Uint64,
	29: dtype.Float8E4M3FN, 30: dtype.Float8E5M2, 31: dtype.Float8E4M3FNUZ, 32: dtype.Float8E5M2FNUZ, 33: dtype.Float8E8M0FNU,
}

// isExport reports whether a member marks an archive of torch.export.
func isExport(e zipfile.Entry) bool {
	base := path.Base(e.Name)
	return strings.Count(e.Name, "/") <= 1 && (base == "archive_format" || base == "serialized_exported_program.json")
}

// exported is an archive of torch.export that is being read.
type exported struct {
	checkpoint
	in       *source.Source
	open     func(name string) (*source.Source, error)
	storages map[string]*storage.Storage // by member, so that tied weights share one
}

// readExport returns the state dict of the archive's program or, if it has several, a dict of them.
func readExport(in *source.Source, zip *zipfile.Archive) (any, error) {
	dir, err := archive.Open(in, nil)
	if err != nil {
		return nil, err
	}
	marker := zip.Entries[slices.IndexFunc(zip.Entries, isExport)].Name
	folder, _ := path.Split(marker)
	x := &exported{checkpoint: checkpoint{Archive: zip, folder: folder}, in: in, open: dir.Sibling, storages: map[string]*storage.Storage{}}
	if err := x.readOrder(); err != nil {
		return nil, err
	}
	programs := new(nested.Dict)
	for _, e := range zip.Entries {
		name := strings.TrimPrefix(e.Name, folder)
		program, constants, ok := programOf(name)
		if !ok {
			continue
		}
		weights, err := x.program(name, constants)
		if err != nil {
			return nil, err
		}
		programs.Set(program, weights)
	}
	if err := x.reportOtherPickles(); err != nil {
		return nil, err
	}
	if programs.Len() == 0 {
		return nil, fault.Unsupported("this .pt2 archive has no state dict, as when AOTInductor has compiled the weights into its code; use torch.export.save")
	}
	for _, only := range programs.All() {
		if programs.Len() == 1 {
			return only, nil
		}
	}
	return programs, nil
}

// reportOtherPickles gives OnGlobal the globals of the pickles that we skip, since torch.export.load would run them.
func (x *exported) reportOtherPickles() error {
	if x.in.Scope().OnGlobal == nil {
		return nil
	}
	for _, e := range x.Entries {
		name := strings.TrimPrefix(e.Name, x.folder)
		var err error
		switch {
		case strings.HasSuffix(name, "/"):
		case strings.HasPrefix(name, "data/sample_inputs/") || name == "serialized_example_inputs.pt":
			_, err = x.saved(name)
		case strings.HasPrefix(name, "data/constants/opaque_obj_"):
			var member *source.Source
			if member, err = x.open(name); err == nil {
				_, err = npyfile.DecodePickles(member)
			}
		}
		if err != nil {
			return fault.AtKey(err, name)
		}
	}
	return nil
}

// programOf reports whether a member lists a program's weights, and names the one that lists its constants.
func programOf(name string) (program, constants string, ok bool) {
	if extension, oldest := strings.CutPrefix(name, "serialized_state_dict."); oldest {
		return "model", "serialized_constants." + extension, true
	}
	file, ok := strings.CutPrefix(name, "data/weights/")
	if program, listed := strings.CutSuffix(file, "_weights_config.json"); ok && listed {
		return program, "data/constants/" + program + "_constants_config.json", true
	}
	program, pickled := strings.CutSuffix(file, ".pt")
	return program, "data/constants/" + file, ok && pickled
}

// program returns the weights, with the constants as their extras.
func (x *exported) program(weightsName, constantsName string) (*nested.Dict, error) {
	weights, err := x.dict(weightsName)
	if err != nil || x.Find(x.folder+constantsName) == nil {
		return weights, err
	}
	constants, err := x.dict(constantsName)
	if err == nil && constants.Len() > 0 {
		weights.Origin = cmp.Or(weights.Origin, &nested.Object{Class: nested.Global{Module: "torch.export", Name: "constants"}, Construction: nested.Named})
		weights.Origin.Extras = constants
	}
	return weights, err
}

// dict reads a member that is a list of payloads or, in older archives, a saved dict.
func (x *exported) dict(name string) (*nested.Dict, error) {
	if !strings.HasSuffix(name, "_config.json") {
		saved, err := x.saved(name)
		d, ok := saved.(*nested.Dict)
		if err == nil && !ok && saved != nil {
			err = fault.AtKey(fault.Damaged("expected a dict, found %s", nested.Describe(saved)), name)
		}
		return cmp.Or(d, new(nested.Dict)), err
	}
	config, err := x.config(name)
	if err != nil {
		return nil, fault.AtKey(err, name)
	}
	d := new(nested.Dict)
	for key, payload := range config.All() {
		v, err := x.payload(path.Dir(name), payload)
		if err != nil {
			return nil, fault.AtKey(err, key.(string))
		}
		d.Set(key, v)
	}
	return d, nil
}

// saved reads a member that torch.save wrote. An empty one is nil.
func (x *exported) saved(name string) (any, error) {
	if e := x.Find(x.folder + name); e != nil && e.Size == 0 {
		return nil, nil
	}
	member, err := x.open(name)
	if err != nil {
		return nil, err
	}
	return (*codec.Source)(member).DecodeWith(Codec{})
}

func (x *exported) config(name string) (*nested.Dict, error) {
	member, err := x.open(name)
	if err != nil {
		return nil, err
	}
	parsed, err := (*codec.Source)(member).ReadJSON()
	config := unpickle.Field[*nested.Dict](parsed, "config")
	if err == nil && config == nil {
		err = fault.Damaged("expected a config")
	}
	return config, err
}

func (x *exported) storage(name string) (*storage.Storage, error) {
	if s := x.storages[name]; s != nil {
		return s, nil
	}
	e := x.Find(x.folder + name)
	if e == nil {
		return nil, fault.Damaged("the member %s is missing from the archive", fault.Quote(name))
	}
	s, err := x.Storage(e)
	x.storages[name] = s
	return s, err
}

func (x *exported) payload(folder string, payload any) (any, error) {
	file := unpickle.Field[string](payload, "path_name")
	name := folder + "/" + file
	meta := unpickle.Field[*nested.Dict](payload, "tensor_meta")
	isObject := strings.HasPrefix(file, "custom_obj_") || strings.HasPrefix(file, "opaque_obj_")
	if unpickle.Field[bool](payload, "use_pickle") && !isObject {
		return x.saved(name)
	}
	s, err := x.storage(name)
	if err != nil {
		return nil, err
	}
	if isObject {
		return array.Contents(s)
	}
	layout, err := x.layout(meta)
	if err != nil {
		return nil, err
	}
	var a *array.Array
	if count, _ := array.Count(layout.DType, layout.Shape); s.Size() == 0 && count > 0 { // a meta or a fake tensor
		a, err = array.Meta(layout.DType, layout.Shape)
	} else {
		a, err = array.New(s, layout)
	}
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return x.in.TrackTensor(a), nil
}

func (x *exported) layout(meta *nested.Dict) (array.Layout, error) {
	const strided = 7
	t, known := exportTypes[unpickle.Field[int64](meta, "dtype")]
	if !known || unpickle.Field[int64](meta, "layout") != strided {
		return array.Layout{}, fault.Unsupported("the dtype or the layout of %.200s is not known", nested.Repr(meta))
	}
	sizes, _ := nested.Items(unpickle.Field[any](meta, "sizes"))
	strides, _ := nested.Items(unpickle.Field[any](meta, "strides"))
	numbers := make([]int64, 0, len(sizes)+len(strides)+1)
	for _, symbol := range slices.Concat(sizes, strides, []any{unpickle.Field[any](meta, "storage_offset")}) {
		n, ok := unpickle.Field[any](symbol, "as_int").(int64)
		if !ok || n < 0 {
			return array.Layout{}, fault.Damaged("expected a size, found %.100s", nested.Repr(symbol))
		}
		numbers = append(numbers, n)
	}
	l := array.Layout{DType: t, Order: x.order, Strides: []int64{}, Offset: saturate.Mul(numbers[len(numbers)-1], int64(t.Size()))}
	for _, n := range numbers[:len(sizes)] {
		dim, err := array.Dim(n)
		if err != nil {
			return l, err
		}
		l.Shape = append(l.Shape, dim)
	}
	for _, n := range numbers[len(sizes) : len(numbers)-1] {
		l.Strides = append(l.Strides, saturate.Mul(n, int64(t.Size())))
	}
	return l, nil
}

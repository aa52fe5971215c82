package matfile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // one timetable steps by days in Paris

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

func load(name string, opts ...codec.Option) *nested.Dict {
	return check.Must(matfile.LoadBytes(contents(name), opts...)).(*nested.Dict)
}

func at[T any](tree any, path string) T { return check.Must(nested.Find(tree, path)).(T) }

// spellTimes returns dates as RFC 3339, and durations as Go prints them.
func spellTimes(x *tensor.Tensor) (string, error) {
	var data bytes.Buffer
	_, err := x.WriteTo(&data)
	words := []string{x.String()}
	for data.Len() > 0 {
		switch micros := int64(binary.LittleEndian.Uint64(data.Next(8))); {
		case micros == -1<<63:
			words = append(words, "NaT")
		case x.DType().Kind() == tensor.KindDateTime:
			words = append(words, time.UnixMicro(micros).UTC().Format(time.RFC3339Nano))
		default:
			words = append(words, (time.Duration(micros) * time.Microsecond).String())
		}
	}
	return strings.Join(words, " "), err
}

var classLeaves = map[string]string{
	"ring.label": "'first'", "ring.next.gone": "None", "again.label": "'first'", "again.next.gone": "None",
	"point.x": "float64[1 1] [1]", "point.mode": "'auto'", "point.visible": "1", "point.color": "'Red'", "point.unit": "'m'",
	"point.added": "uint32[2 1] [3.707764736e+09 9]",
	"points.0.x":  "float64[1 1] [0]", "points.0.unit": "'m'", "points.1.any.kept": "float64[1 1] [2]",
	"nobody": "[]", "colors.0": "'Blue'", "colors.1": "'Red'", "colors.2": "'Blue'", "odd.legs": "float64[1 1] [4]",
}

var objectLeaves = map[string]map[string]string{
	"classdef_small_v73": {"v.name": "'a'", "v.seen": "datetime64[us][1 1] 1970-01-02T00:00:00Z"},
	"classdef_values_v7 ../classdef/values_v73": {
		"greeting": "'Hello'", "words.0.0": "'a'", "words.0.1": "None", "words.1.0": "'é😀'", "words.1.1": "''", "missing": "None", "none": "[]",
		"kinds.0": "'high'", "kinds.1": "None", "kinds.2": "'low'",
		"dates": "datetime64[us][2 2] 2024-01-01T00:00:00.000502Z 1969-12-31T23:59:59.999998Z NaT NaT",
		"spans": "timedelta64[us][2 1] 1.5s 2µs", "zero": "timedelta64[us][1 1] 0s",
		"byName.a": "float64[1 1] [1]", "byName.b": "'two'", "byNumber.1": "'x'", "byNumber.2.5": "'y'", "byNumber.18446744073709551615": "'z'",
		"s.name": "'inner'", "s.c.0": "'char'", "s.c.1": "'in a cell'", "plain": "float64[1 1] [7]",
	},
	"classdef_tables_v7 ../classdef/tables_v73": {
		"people.Row.0": "'r1'", "people.Row.1": "'r2'", "people.Age": "float64[2 1] [30 40]", "people.Name.0": "'Ann'", "people.Name.1": "None",
		"people.Born": "datetime64[us][2 1] 1970-01-01T00:00:00Z 1970-01-02T00:00:00Z", "people.Place": "float64[2 2] [1 2 3 4]",
		"one.first name": "'Bo'",
		"sampled.v":      "float64[3 1] [1 2 3]", "sampled.Time": "timedelta64[us][3 1] 1s 1.333333s 1.666667s",
		"monthly.v": "float64[3 1] [1 2 3]", "monthly.Time": "datetime64[us][3 1] 2024-01-01T00:00:00Z 2024-02-01T00:00:00Z 2024-03-01T00:00:00Z",
		"daily.v": "float64[3 1] [1 2 3]", "daily.Time": "datetime64[us][3 1] 2024-03-30T12:00:00Z 2024-03-31T11:00:00Z 2024-04-01T11:00:00Z",
	},
	"classdef_classes_v7 ../classdef/classes_v73 classdef_classes_subsystem2 classdef_classes_subsystem3": classLeaves,
}

func eachObjectFile(t *testing.T, test func(t *testing.T, name string, want map[string]string)) {
	for names, want := range objectLeaves {
		for name := range strings.FieldsSeq(names) {
			t.Run(name, func(t *testing.T) { test(t, name, want) })
		}
	}
}

func TestObjectsGiveWhatTheyMean(t *testing.T) {
	eachObjectFile(t, func(t *testing.T, name string, want map[string]string) {
		check.Equal(t, spell(t, check.Must(matfile.Load(fixtures+name+".mat"))), want)
		f := check.Must(matfile.Open(fixtures + name + ".mat"))
		defer f.Close()
		check.Equal(t, spell(t, f.Root()), want)
	})
}

func TestHandlesAreSharedAndKeepTheirClass(t *testing.T) {
	tree := load("classdef_classes_v7")
	for a, b := range map[string]string{"again": "ring", "ring.next.next": "ring", "itself.me": "itself"} {
		check.Same(t, at[any](tree, a), at[any](tree, b))
	}
	check.Equal(t, at[*nested.Object](tree, "points.1").Class, nested.Global{Module: "MATLAB", Name: "geo.Other"})
}

func TestATableHasItsDescriptionsAsAttributes(t *testing.T) {
	check.Equal(t, at[string](load("classdef_tables_v7"), "people.VariableUnits.0"), "years")
}

func TestStoredLeavesObjectsOpaque(t *testing.T) {
	check.Contains(t, spell(t, load("classdef_values_v7", codec.Stored()))["greeting"], "MATLAB.string('MCOS', uint32[6 1], uint8[1 ")
	check.Equal(t, at[*nested.Object](load("classdef_small_v73", codec.Stored()), "v").Opaque, true)
}

func TestASaveWritesObjectsAsTheyWereStored(t *testing.T) {
	eachObjectFile(t, func(t *testing.T, name string, want map[string]string) {
		if strings.HasSuffix(name, "v73") {
			check.Fails(t, matfile.Write(new(bytes.Buffer), load(name)), codec.ErrType, "version 7.3")
			return
		}
		stored := written(t, load(name, codec.Stored()))
		check.Equal(t, written(t, load(name)), stored)
		check.Equal(t, spell(t, check.Must(matfile.LoadBytes(stored))), want)

		var whole any
		check.OK(t, record.Load(fixtures+name+".mat", &whole))
		check.Equal(t, written(t, whole), stored)
	})
}

// classesIn saves a tree, and returns the class of each object in the file.
func classesIn(t *testing.T, tree any) map[string]string {
	classes := map[string]string{}
	check.OK(t, nested.Walk(check.Must(matfile.LoadBytes(written(t, tree), codec.Stored())), func(path string, leaf any) error {
		if o, ok := leaf.(*nested.Object); ok {
			classes[path] = o.Class.Name
		}
		return nil
	}))
	return classes
}

func TestASaveWritesWhatTheCallerChanged(t *testing.T) {
	tree := load("classdef_values_v7")
	classes := classesIn(t, tree)
	tree.Set("greeting", "Jello")
	tree.Delete("none")
	at[*nested.List](tree, "words.1").Items[1] = "new"
	at[*nested.Dict](tree, "byName").Set("c", "three")
	at[*nested.Dict](tree, "s").Set("more", "text")
	for _, name := range []string{"greeting", "none", "words", "byName"} {
		delete(classes, name)
	}
	check.Equal(t, classesIn(t, tree), classes)
	want := spell(t, tree)
	want["words.0.1"] = "float64[0 0] []"
	check.Equal(t, spell(t, check.Must(matfile.LoadBytes(written(t, tree)))), want)
}

func TestASaveSeesElementsThatWereChangedInPlace(t *testing.T) {
	tree := load("classdef_tables_v7")
	check.Must(tensor.View[float64](at[*tensor.Tensor](tree, "people.Age")))[0] = 31
	check.Must(tensor.View[float64](at[*tensor.Tensor](tree, "people.Place")))[1] = 9
	check.Equal(t, spell(t, check.Must(matfile.LoadBytes(written(t, tree))))["people.Place"], "float64[2 2] [1 9 3 4]")
	check.Equal(t, spell(t, check.Must(matfile.LoadBytes(written(t, tree))))["people.Age"], "float64[2 1] [31 40]")
	check.Equal(t, classesIn(t, tree)["people.Born"], "datetime") // in what is now a struct
}

func TestAChangedObjectOfAnotherClassIsRefused(t *testing.T) {
	tree := load("classdef_classes_v7")
	at[*nested.Object](tree, "point").State.(*nested.Dict).Set("x", 2.0)
	check.Fails(t, matfile.Write(new(bytes.Buffer), tree), codec.ErrType, "geo.Point", "State")
}

func TestMovedObjectsKeepTheirClass(t *testing.T) {
	tree := load("classdef_values_v7")
	moved := map[string]any{"d": at[any](tree, "dates"), "c": []any{at[any](tree, "kinds"), at[any](tree, "byName")}, "t": at[any](tree, "s")}
	check.Equal(t, classesIn(t, moved), map[string]string{"d": "datetime", "c.0": "categorical", "c.1": "containers.Map", "t.name": "string", "t.c.1": "string"})

	want := classesIn(t, tree)
	want["hello"] = "string"
	delete(want, "greeting")
	check.Equal(t, classesIn(t, check.Must(record.Select(tree, record.Remap("^greeting$", "hello"), record.Drop("^plain$")))), want)

	moved["other"] = at[any](load("classdef_tables_v7"), "people")
	check.Fails(t, matfile.Write(new(bytes.Buffer), moved), codec.ErrType, "two loads")
}

func TestAPickleCannotHoldAnOpaqueValue(t *testing.T) {
	for _, name := range []string{"a.pkl", "a.pt"} {
		check.Fails(t, registry.Save(filepath.Join(t.TempDir(), name), load("classdef_values_v7", codec.Stored())), codec.ErrType)
	}
}

func TestATableOrAMapAsTheRootGivesVariables(t *testing.T) {
	check.Equal(t, classesIn(t, at[any](load("classdef_tables_v7"), "people")), map[string]string{"Name": "string", "Born": "datetime"})
	for _, name := range []string{"classdef_values_v7", "../classdef/values_v73"} {
		check.Equal(t, spell(t, check.Must(matfile.LoadBytes(written(t, at[any](load(name), "byName"))))), map[string]string{"a": "float64[1 1] [1]", "b": "'two'"})
	}
}

func TestTensorsOnlyLeavesNoTextOfObjectsInTheFile(t *testing.T) {
	var file bytes.Buffer
	check.Fails(t, matfile.Write(&file, load("classdef_values_v7"), codec.TensorsOnly()), codec.ErrType, "dates", "datetime64")
	check.OK(t, matfile.Write(&file, check.Must(record.Select(load("classdef_values_v7"), record.Keep("^(byName|plain)"))), codec.TensorsOnly()))
	check.Lacks(t, file.Bytes(), "MCOS")
}

func TestATableLoadsByColumnsAndByRows(t *testing.T) {
	for _, name := range []string{"classdef_tables_v7.mat", "../classdef/tables_v73.mat"} {
		var columns struct {
			People struct {
				Row   []string
				Age   []int
				Name  []*string
				Born  []time.Time
				Place [][2]float64
			}
			One struct {
				Name []string `tensor:"first name"`
			}
		}
		check.OK(t, record.Load(fixtures+name, &columns, record.Keep("^(people|one)")))
		p := columns.People
		check.Equal(t, fmt.Sprintln(p.Row, p.Age, *p.Name[0], p.Name[1], p.Born[1].Day(), p.Place, columns.One), "[r1 r2] [30 40] Ann <nil> 2 [[1 2] [3 4]] {[Bo]}\n")

		type person struct {
			Row   string
			Age   int
			Name  *string
			Born  time.Time
			Place []float64
		}
		var rows struct {
			People []person
			One    []struct {
				Name string `tensor:"first name"`
			}
			Sampled [3]struct{ Time time.Duration }
		}
		check.OK(t, record.Load(fixtures+name, &rows, record.Drop("^(monthly|daily)")))
		check.Equal(t, rows.People, []person{{"r1", 30, new("Ann"), time.Unix(0, 0).UTC(), []float64{1, 2}}, {"r2", 40, nil, time.Unix(86400, 0).UTC(), []float64{3, 4}}})
		check.Equal(t, fmt.Sprint(rows.One, rows.Sampled), "[{Bo}] [{1s} {1.333333s} {1.666667s}]")
	}
}

func TestRowsThatDoNotFit(t *testing.T) {
	people := record.TopLevelKey("people")
	path := fixtures + "classdef_tables_v7.mat"
	check.Fails(t, record.Load(path, new([]struct{ Place float64 }), people), codec.ErrShape, "each row")
	check.Fails(t, record.Load(path, new([3]struct{ Age int }), people), codec.ErrShape, "2 rows")
	check.Fails(t, record.Load(path, new([]struct{ Age, Height int }), people), codec.ErrNotFound, "height")
}

func TestATableHasOneMemberOfAnNpzForEachColumn(t *testing.T) {
	var file bytes.Buffer
	check.OK(t, npz.Write(&file, at[any](load("classdef_tables_v7"), "people")))
	members := check.Must(npz.LoadBytes(file.Bytes())).(*nested.Dict)
	check.Equal(t, fmt.Sprint(slices.Collect(members.Keys())), "[Row Age Name Born Place]")
}

func TestDamagedObjects(t *testing.T) {
	words := func(values ...uint32) []byte { return check.Must(binary.Append(nil, binary.LittleEndian, values)) }
	data := contents("classdef_values_v7")
	tables := bytes.Index(data, []byte("any\x00")) - 40
	for _, c := range []struct {
		old, damaged []byte
		kind         error
		text         string
	}{
		{data[tables:][:8], append(words(5), data[tables+4:][:4]...), errors.ErrUnsupported, "version, 5, is unknown; to leave those undecoded, use codec.Stored"},
		{data[tables:][:12], append(data[tables:][:8:8], words(1<<20)...), codec.ErrDamaged, "a table runs"},
		{words(0xdd000000, 2, 1, 1, 1), words(0xdd000000, 2, 1, 1, 99), codec.ErrDamaged, `"greeting": a reference`},
		{words(1, 0, 1, 0, 5, 0), words(1, 0, 1, 0, 500, 0), codec.ErrDamaged, `"greeting": a string has 500`},
		{words(2, 0, 1, 0, 1, 0, 5), words(2, 0, 9, 0, 1, 0, 5), codec.ErrDamaged, "cannot have the shape"},
		{[]byte{2, 0, 3, 0, 2, 0, 1}, []byte{2, 0, 3, 0, 7, 0, 1}, codec.ErrDamaged, `"kinds": an object refers to the category 7`},
		{[]byte("\x10\x00\x01\x00b"), []byte("\x10\x00\x01\x00a"), codec.ErrDamaged, "1 distinct names"},
	} {
		damaged := bytes.Replace(data, c.old, c.damaged, 1)
		_, err := matfile.LoadBytes(damaged)
		check.Fails(t, err, c.kind, c.text)
		_, err = matfile.LoadBytes(damaged, codec.Stored())
		check.OK(t, err)
	}
	_, err := matfile.LoadBytes(data[:binary.LittleEndian.Uint64(data[116:])])
	check.Fails(t, err, codec.ErrTruncated, "subsystem")
}

func TestObjectsKeepToTheLimits(t *testing.T) {
	_, err := matfile.LoadBytes(contents("bad_shared_objects"))
	check.Fails(t, err, codec.ErrLimit, "SharedValues")
	_, err = matfile.LoadBytes(contents("classdef_chain"), codec.WithLimits(codec.Limits{Depth: 20}))
	check.Fails(t, err, codec.ErrLimit, "Depth", "v.next.next")

	data := contents("classdef_values_v7")
	for name, limits := range map[string]func(int64) codec.Limits{
		"Values": func(n int64) codec.Limits { return codec.Limits{Values: n} },
		"Memory": func(n int64) codec.Limits { return codec.Limits{Memory: n << 10} },
	} {
		enough := int64(1)
		for ; ; enough++ {
			if _, err := matfile.LoadBytes(data, codec.Stored(), codec.WithLimits(limits(enough))); err == nil {
				break
			}
		}
		_, err := matfile.LoadBytes(data, codec.WithLimits(limits(enough)))
		check.Fails(t, err, codec.ErrLimit, name)
	}
}

func TestArraysFromHdf5storage(t *testing.T) {
	check.Equal(t, spell(t, load("hdf5storage_v73")), map[string]string{
		"rows": "float64[0 3] []", "deep": "float32[2 0 5] []", "vector": "float64[1 0] []", "nowords": "[]", "text": "'hello'", "blank": "''",
		"grid.0.0": "'cat'", "grid.0.1": "'dog'", "grid.0.2": "'ox'", "grid.1.0": "'owl'", "grid.1.1": "'b😀e'", "grid.1.2": "''",
		"several.0": "'cat'", "several.1": "'dog'", "several.2": "'ox'", "single.0": "'cat'",
	})
	stored := spell(t, load("hdf5storage_v73", codec.Stored()))
	check.Equal(t, stored["rows"]+stored["several"], "float64[3 0] []'catdogox'")
}

func TestStringsFromSciPy(t *testing.T) {
	want := map[string]string{
		"grid.0.0": "'cat'", "grid.0.1": "'dog'", "grid.1.0": "'owl'", "grid.1.1": "'b😀e'",
		"column.0": "'cat'", "column.1": "'owl'", "vector.0": "'cat'", "vector.1": "'dog'",
	}
	tree, stored := load("scipy_words"), load("scipy_words", codec.Stored())
	check.Equal(t, spell(t, tree), want)
	check.Equal(t, at[string](stored, "grid.0.0"), "cd")
	check.Equal(t, spell(t, check.Must(matfile.LoadBytes(written(t, tree)))), want)
	check.Equal(t, written(t, tree)[128:], written(t, stored)[128:])

	// One file can have only one of the two layouts as char arrays.
	tree.Set("other", at[any](stored, "grid"))
	maps.Copy(want, spell(t, map[string]any{"other": at[any](stored, "grid")}))
	check.Equal(t, spell(t, check.Must(matfile.LoadBytes(written(t, tree)))), want)
}

func TestAnUpdatedFixtureKeepsItsUnchangedObjects(t *testing.T) {
	path := filepath.Join(t.TempDir(), "golden.mat")
	check.OK(t, os.WriteFile(path, contents("classdef_values_v7"), 0o600))
	tree := load("classdef_values_v7")
	classes := classesIn(t, tree)
	tree.Set("greeting", "Jello")
	tensortest.AssertTreeFile(t, tree, path, "", tensortest.Update(true))
	delete(classes, "greeting")
	updated := check.Must(matfile.Load(path))
	check.Equal(t, at[string](updated, "greeting"), "Jello")
	check.Equal(t, classesIn(t, updated), classes)
}

func TestAMonthlyStepStopsAtTheEndOfAShortMonth(t *testing.T) {
	january := func(day int) []byte {
		millis := float64(time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC).UnixMilli())
		return check.Must(binary.Append(nil, binary.LittleEndian, millis))
	}
	tree := check.Must(matfile.LoadBytes(bytes.ReplaceAll(contents("classdef_tables_v7"), january(1), january(31))))
	check.Equal(t, check.Must(spellTimes(at[*tensor.Tensor](tree, "monthly.Time"))),
		"datetime64[us][3 1] 2024-01-31T00:00:00Z 2024-02-29T00:00:00Z 2024-03-31T00:00:00Z")
}

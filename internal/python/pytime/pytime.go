// Package pytime holds the dates of Python's datetime module as inert objects,
// which a pickle turns into real ones.
package pytime

import (
	"time"

	"github.com/tensorio/tensorio/nested"
)

// Kind says which parts of a time.Time a date has.
type Kind uint8

// The kinds.
const (
	Date  Kind = iota // datetime.date
	Naive             // datetime.datetime with no zone
	Zoned             // datetime.datetime with a zone
)

const (
	module       = "datetime"
	secondsInDay = 24 * 60 * 60
)

func call(name string, args ...any) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: module, Name: name}, Args: args}
}

// Object returns the call that makes t in Python, such as datetime.date(2024, 1, 31).
func Object(t time.Time, kind Kind) *nested.Object {
	var args []any
	for _, field := range fieldsOf(t) {
		args = append(args, int64(field))
	}
	_, offset := t.Zone()
	switch kind {
	case Date:
		return call("date", args[:3:3]...)
	case Zoned:
		args = append(args, call("timezone", call("timedelta", int64(0), int64(offset))))
	}
	return call("datetime", args...)
}

// Fields are a year, a month, a day, an hour, a minute, a second and a microsecond.
type Fields [7]int

func fieldsOf(t time.Time) Fields {
	return Fields{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / 1000}
}

// At returns the time at an offset in seconds from UTC, and whether it is a valid date in Python.
func (f Fields) At(offset int) (time.Time, bool) {
	zone := time.UTC
	if offset != 0 {
		zone = time.FixedZone("", offset)
	}
	t := time.Date(f[0], time.Month(f[1]), f[2], f[3], f[4], f[5], f[6]*1000, zone)
	return t, fieldsOf(t) == f && f[0] >= 1 && f[0] <= 9999 && offset > -secondsInDay && offset < secondsInDay
}

// Time converts a date from [Object] or from a pickle. One with no zone is in UTC.
func Time(v any) (t time.Time, kind Kind, ok bool) {
	args, isDate := argsOf(v, "date")
	if !isDate {
		args, _ = argsOf(v, "datetime")
		kind = Naive
	}
	if len(args) == 0 {
		return t, kind, false
	}
	zone := time.UTC
	if last := len(args) - 1; !isDate && last > 0 {
		if known, ok := zoneOf(args[last]); ok {
			zone = known
			args = args[:last]
			kind = Zoned
		}
	}
	var f Fields
	fold := false
	if len(args) == 1 {
		f, fold, ok = unpack(args[0], isDate)
	} else {
		ok = len(args) >= 3 && (!isDate || len(args) == 3) && integers(f[:], args)
	}
	t, exists := f.in(zone, fold)
	return t, kind, ok && exists
}

// Format formats a date as Python's isoformat does.
func Format(t time.Time, kind Kind) string {
	layout := time.DateOnly
	if kind != Date {
		layout += "T" + time.TimeOnly
	}
	if t.Nanosecond() != 0 {
		layout += ".000000"
	}
	if kind == Zoned {
		layout += "-07:00"
	}
	return t.Format(layout)
}

func argsOf(v any, name string) (nested.Tuple, bool) {
	o, _ := v.(*nested.Object)
	if o == nil || o.Class != (nested.Global{Module: module, Name: name}) || o.Construction != nested.Called {
		return nil, false
	}
	return o.Args, true
}

func integers(dst []int, args nested.Tuple) bool {
	const most = 1_000_000 // no field is larger
	for i, arg := range args {
		n, ok := arg.(int64)
		if !ok || i >= len(dst) || n < -most || n > most {
			return false
		}
		dst[i] = int(n)
	}
	return true
}

// unpack reads the bytes that a pickle has in place of the fields.
func unpack(state any, isDate bool) (f Fields, fold, ok bool) {
	b, _ := state.([]byte)
	if python2, ok := state.(string); ok {
		b = []byte(python2)
	}
	const dateSize, fullSize, foldBit = 4, 10, 0x80
	if isDate && len(b) != dateSize || !isDate && len(b) != fullSize {
		return f, false, false
	}
	f = Fields{int(b[0])<<8 | int(b[1]), int(b[2] &^ foldBit), int(b[3])}
	if !isDate {
		f[3], f[4], f[5], f[6] = int(b[4]), int(b[5]), int(b[6]), int(b[7])<<16|int(b[8])<<8|int(b[9])
	}
	return f, b[2]&foldBit != 0, true
}

package pytime

import (
	"io/fs"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/tensorio/tensorio/nested"
)

// Duration converts a timedelta, if a time.Duration can hold it.
func Duration(v any) (time.Duration, bool) {
	const maxDays = math.MaxInt64/int64(24*time.Hour) - 1
	var delta [3]int // days, seconds and microseconds
	args, ok := argsOf(v, "timedelta")
	if !ok || !integers(delta[:], args) || int64(max(delta[0], -delta[0])) > maxDays || max(delta[1], -delta[1]) >= secondsInDay {
		return 0, false
	}
	return time.Duration(delta[0])*24*time.Hour + time.Duration(delta[1])*time.Second + time.Duration(delta[2])*time.Microsecond, true
}

// zoneOf converts a tzinfo of datetime, zoneinfo, pytz or dateutil.
func zoneOf(v any) (*time.Location, bool) {
	o, _ := v.(*nested.Object)
	if o == nil {
		return nil, false
	}
	arg := func(i int) any {
		if i < len(o.Args) {
			return o.Args[i]
		}
		return nil
	}
	state, _ := o.State.(*nested.Dict)
	switch o.Class.String() {
	case "pytz._UTC", "dateutil.tz.tz.tzutc":
		return time.UTC, true
	case "datetime.timezone":
		return fixedZone(Duration(arg(0)))
	case "dateutil.tz.tz.tzoffset":
		offset, _ := state.Get("_offset")
		return fixedZone(Duration(offset))
	case "pytz.FixedOffset":
		return fixedZone(count(arg(0), time.Minute))
	case "pytz._p":
		if len(o.Args) > 1 { // pytz has chosen the offset already
			return fixedZone(count(arg(1), time.Second))
		}
		return namedZone(arg(0))
	case "zoneinfo.ZoneInfo._unpickle", "backports.zoneinfo.ZoneInfo._unpickle":
		return namedZone(arg(0))
	case "dateutil.tz.tz.tzfile", "dateutil.zoneinfo.tzfile":
		path, _ := arg(1).(string)
		if _, name, ok := strings.Cut(path, "zoneinfo/"); ok {
			return namedZone(name)
		}
		return namedZone(path)
	}
	return nil, false
}

func count(v any, unit time.Duration) (time.Duration, bool) {
	var n [1]int
	ok := integers(n[:], nested.Tuple{v})
	return time.Duration(n[0]) * unit, ok
}

func fixedZone(offset time.Duration, ok bool) (*time.Location, bool) {
	if !ok || offset%time.Second != 0 || offset.Abs() >= 24*time.Hour {
		return nil, false
	}
	return time.FixedZone("", int(offset/time.Second)), true
}

var namedZones sync.Map

// namedZone looks in the system's database, as Python does.
func namedZone(v any) (*time.Location, bool) {
	const longest = 64
	name, _ := v.(string)
	if len(name) > longest || !fs.ValidPath(name) || name == "Local" {
		return nil, false
	}
	if known, ok := namedZones.Load(name); ok {
		return known.(*time.Location), true
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		namedZones.Store(name, zone)
	}
	return zone, err == nil
}

// in returns the time that the clocks of a zone show as f. Where they skip or repeat
// it, fold chooses the offset after the change, as in Python.
func (f Fields) in(zone *time.Location, fold bool) (time.Time, bool) {
	wall, _ := f.At(0)
	offsetAt := func(seconds int) int {
		_, offset := wall.Add(time.Duration(seconds) * time.Second).In(zone).Zone()
		return offset
	}
	occurs := func(offset int) bool { return offsetAt(-offset) == offset }
	offset := offsetAt(-secondsInDay)
	other := offsetAt(secondsInDay)
	if fold {
		offset, other = other, offset
	}
	if !occurs(offset) && occurs(other) {
		offset = other
	}
	t, ok := f.At(offset)
	if zone.String() != "" && occurs(offset) {
		t = t.In(zone)
	}
	return t, ok && offset%60 == 0 // ISO 8601 has no seconds in an offset
}

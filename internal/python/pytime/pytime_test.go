package pytime

import (
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

func TestReadsPickledDates(t *testing.T) {
	const state = "\x07\xe8\x01\x1f\x03\x04\x05\x00\x02\x58"
	west := call("timezone", call("timedelta", int64(-1), int64(68400), int64(0)))
	for want, v := range map[string]any{
		"2024-01-31":                       call("date", []byte(state[:4])),
		"2024-01-31T03:04:05.000600":       call("datetime", state),
		"2024-01-31T03:04:05.000600-05:00": call("datetime", []byte(state), west),
	} {
		for range 2 {
			moment, kind, ok := Time(v)
			if !ok {
				t.Fatalf("%v is not read as a date, want %s", v, want)
			}
			check.Equal(t, Format(moment, kind), want)
			v = Object(moment, kind)
		}
	}
}

func TestRefusesWhatIsNoDate(t *testing.T) {
	for _, v := range []any{
		nil, "2024-01-31", call("time", []byte("abcd")), call("date"), call("date", []byte("ab")),
		call("date", int64(2023), int64(2), int64(29)),
		call("datetime", int64(2024), int64(1), int64(31), call("unknown zone")),
	} {
		if moment, _, ok := Time(v); ok {
			t.Errorf("%v is read as %v, want no date", v, moment)
		}
	}
}

package record

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// call is the name of a function that takes options.
type call string

const (
	loadCall    call = "Load"
	decodeCall  call = "Decode"
	selectCall  call = "Select"
	saveCall    call = "Save"
	encodeCall  call = "Encode"
	convertCall call = "Convert"
)

// checkOptions refuses an option that asks for something that c does not do.
// Options that only permit or describe something, such as AllowUnused, suit every call.
func (s *settings) checkOptions(c call) error {
	keys := &s.rules
	for _, option := range []struct {
		name      string
		given     bool
		refusedBy []call
	}{
		{"FromMetadata", s.fromMetadata, []call{saveCall, encodeCall, convertCall}},
		{"Share", s.share, []call{saveCall, convertCall}},
		{"ExactDTypes", s.exactDTypes, []call{selectCall, saveCall, encodeCall, convertCall}},
		{"Debug", s.debug != nil, []call{convertCall}},
		{"CastFloats", s.castFloats != "", []call{selectCall, convertCall}},
		{"TopLevelKey", keys.TopLevelKey != "", []call{convertCall}},
		{"CompactIndexes", keys.Compact, []call{convertCall}},
		{keys.First(), keys.First() != "", []call{convertCall}},
	} {
		if option.given && slices.Contains(option.refusedBy, c) {
			return fault.Unsupported("record.%s does not apply to record.%s", option.name, c)
		}
	}
	return nil
}

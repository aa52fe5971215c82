package record

import "strings"

const (
	compiledHint  = "torch.compile put _orig_mod into the keys; use record.Remap(`_orig_mod\\.`, \"\")"
	omegaConfHint = "OmegaConf keeps its values under _content and _val; use record.Remap(`\\b_content\\.|\\._val$`, \"\"), " +
		"and for a map also record.Drop(`\\b_(metadata|parent)\\b`)"
)

// wrapperHint looks, on the way to each problem's key, for the segments that a Python library adds.
func (a *adviser) wrapperHint() string {
	for _, p := range a.problems {
		if p.Kind != Missing && p.Kind != WrongType {
			continue
		}
		segments := strings.Split(p.Key, ".")
		for n := a.space.Root; n != nil; {
			switch {
			case n.Child("_content") != nil && n.Child("_metadata") != nil:
				return omegaConfHint
			case n.Child("_orig_mod") != nil && n.Parent != nil && (len(segments) == 0 || segments[0] != "_orig_mod"):
				return compiledHint // at the root it is a prefix like any other
			case len(segments) == 0:
				n = nil
			default:
				n = n.Child(segments[0])
				segments = segments[1:]
			}
		}
	}
	return ""
}

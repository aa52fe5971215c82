package record

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// ErrUnused is matched, with errors.Is, by a tensor that no field takes. The
// other problems match the errors of package codec.
var ErrUnused = errors.New("no field takes it")

// Kind is a sort of [Problem].
type Kind string

// The kinds, in the order in which a report lists them.
const (
	Missing    Kind = "missing"     // a field has no key; codec.ErrNotFound
	Unused     Kind = "unused"      // a key has no field; ErrUnused
	WrongShape Kind = "wrong shape" // also a gap in indexes, or fields that overlap; codec.ErrShape
	WrongType  Kind = "wrong type"  // also a dtype, or a value out of range; codec.ErrType
	Ambiguous  Kind = "ambiguous"   // two keys, variants or converters fit; codec.ErrAmbiguous
	Failed     Kind = "failed"      // anything else, such as a shard that does not open
	IdleRule   Kind = "idle rule"   // a rule matched no key; codec.ErrNotFound; only a note for Remap and Drop
	Viewed     Kind = "viewed"      // with Share, a field is a view; always a note
	Copied     Kind = "copied"      // with Share, a field is a copy, and Err says why; always a note
)

var kinds = []Kind{Missing, Unused, WrongShape, WrongType, Ambiguous, Failed, Copied, Viewed, IdleRule}

func kindOf(err error) Kind {
	switch {
	case errors.Is(err, fault.ErrShape):
		return WrongShape
	case errors.Is(err, fault.ErrType):
		return WrongType
	case errors.Is(err, fault.ErrAmbiguous):
		return Ambiguous
	}
	return Failed
}

// Problem is one mismatch between a file and a destination.
type Problem struct {
	Kind    Kind
	FileKey string // the key in the file; empty if it is missing, and "a + b" if a rule joined several
	Key     string // after TopLevelKey and the rules; for Missing, the one looked for
	Field   string // such as "Layers[0].Weight"; empty for Unused and for the destination itself
	Near    string // for Missing, an unused key that was perhaps meant
	Err     error  // what is wrong
}

// Report says how a file and a destination differ. Its lists are ordered by
// kind, and then as the struct's fields or the file's keys are.
type Report struct {
	File     string    // empty for a tree
	Problems []Problem // what made the load fail
	Notes    []Problem // what was allowed: optional fields, extras, values that are not tensors, what an option allows
	Hints    []string  // options that would fix the problems
}

// Error is a load that failed because of its report's problems. Get a *Error
// with errors.As. Its text is short however many there are.
type Error struct{ Report }

func (e *Error) Error() string { return e.text(false) }

// Unwrap returns a *codec.Error for each problem.
func (e *Error) Unwrap() []error {
	errs := make([]error, len(e.Problems))
	for i, p := range e.Problems {
		key := p.FileKey
		if p.Kind == Missing {
			key = p.Key
		}
		errs[i] = fault.InFile(fault.AtKey(p.Err, key), e.File)
	}
	return errs
}

// String returns the problems, the notes and the hints, in a few lines.
func (r Report) String() string { return r.text(true) }

const (
	maxLines     = 6 // for each kind of problem
	maxLineBytes = 600
)

// text gives a single problem in one line. Several get a count, and then a line each.
func (r *Report) text(withNotes bool) string {
	var lines []string
	switch {
	case len(r.Problems) == 0:
		lines = []string{"no problems"}
	case len(r.Problems) == 1:
		lines = r.Problems[0].lines("")
	default:
		lines = append([]string{countByKind(r.Problems)}, summarize(r.Problems, "  ")...)
	}
	if r.File != "" {
		lines[0] = r.File + ": " + lines[0]
	}
	// A rule that matches nothing is often the cause.
	notes := slices.DeleteFunc(slices.Clone(r.Notes), func(p Problem) bool { return !withNotes && p.Kind != IdleRule })
	lines = append(lines, summarize(notes, "  note: ")...)
	for _, hint := range r.Hints {
		lines = append(lines, "  hint: "+hint)
	}
	for i, line := range lines {
		lines[i] = fault.Printable(line)
	}
	return strings.Join(lines, "\n")
}

func countByKind(problems []Problem) string {
	counts := map[Kind]int{}
	for _, p := range problems {
		counts[p.Kind]++
	}
	var parts []string
	for _, kind := range kinds {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	return fmt.Sprintf("%d problems (%s)", len(problems), strings.Join(parts, ", "))
}

// summarize gives a few lines for each kind. Problems that differ only in their indexes share one.
func summarize(problems []Problem, indent string) (lines []string) {
	for len(problems) > 0 {
		kind := problems[0].Kind
		var firsts []Problem
		var patterns []string
		var alike [maxLines]int
		more := 0
		for ; len(problems) > 0 && problems[0].Kind == kind; problems = problems[1:] {
			p := problems[0]
			pattern := withoutIndexes(p.Key)
			if kind != Missing && kind != Unused && p.Err != nil {
				pattern += p.Err.Error()
			}
			if i := slices.Index(patterns, pattern); i >= 0 {
				alike[i]++
			} else if len(firsts) < maxLines {
				firsts = append(firsts, p)
				patterns = append(patterns, pattern)
			} else {
				more++
			}
		}
		for i, p := range firsts {
			first := len(lines)
			lines = append(lines, p.lines(indent)...)
			if alike[i] > 0 {
				lines[first] += fmt.Sprintf(" (and %d more with other indexes)", alike[i])
			}
		}
		if more > 0 {
			lines = append(lines, fmt.Sprintf("%s... and %d more %s", indent, more, kind))
		}
	}
	return lines
}

func withoutIndexes(key string) string {
	segments := strings.Split(key, ".")
	for i, segment := range segments {
		if keyspace.IsIndex(segment) {
			segments[i] = "*"
		}
	}
	return strings.Join(segments, ".")
}

// lines returns the problem's text. It keeps the line breaks of an error from a user's own code.
func (p Problem) lines(indent string) []string {
	const maxKept = 64
	kept, ok := errors.AsType[linesError](p.Err)
	if !ok {
		return []string{indent + p.String()}
	}
	lines := strings.SplitN(kept.Error(), "\n", maxKept)
	p.Err = errors.New(lines[0])
	lines[0] = indent + p.String()
	for i := 1; i < len(lines); i++ {
		lines[i] = fmt.Sprintf("%*s  %.*s", len(indent), "", maxLineBytes, lines[i])
	}
	return lines
}

// String returns the problem in one line.
func (p Problem) String() string {
	text := string(p.Kind)
	if p.Key != "" || p.Kind == Missing || p.Kind == Unused {
		text += " " + fault.Quote(p.Key)
	}
	if p.FileKey != p.Key && p.Kind != Missing {
		text += " (" + fault.Quote(p.FileKey) + " in the file)"
	}
	if p.Field != "" {
		text += fmt.Sprintf(" for field %.200s", p.Field)
	}
	switch {
	case p.Near != "":
		text += "; did you mean " + fault.Quote(p.Near) + "?"
	case p.Kind != Unused && p.Err != nil && !errors.Is(p.Err, errMissing):
		text += fmt.Sprintf(": %.*v", maxLineBytes, p.Err)
	}
	return fault.Printable(text)
}

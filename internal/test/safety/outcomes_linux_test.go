package safety_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

var updateOutcomes = flag.Bool("update-outcomes", false, "rewrite "+outcomesFile+" with what TestPeaks finds; read the diff")

// outcomesFile has lines of the form "input: outcome: work, work". A work that it does not list must succeed.
const outcomesFile = "testdata/outcomes.txt"

const succeeds = "succeeds"

var (
	limitName = regexp.MustCompile(`(?:Limits\.|--limit )(\w+)`)
	details   = regexp.MustCompile(`"[^"]*"|\[[\d ]+\]|\b\d+\b`)
)

// outcomeOf returns the limit that an error's message names, or else its cause without keys, shapes and numbers.
func outcomeOf(message string) string {
	if message == "" {
		return succeeds
	}
	if found := limitName.FindStringSubmatch(message); found != nil {
		return "exceeds " + found[1]
	}
	line, _, _ := strings.Cut(details.ReplaceAllString(message, "_"), "\n")
	line, _, _ = strings.Cut(line, ";") // the cure follows
	parts := strings.Split(strings.TrimRight(line, ": "), ": ")
	return strings.TrimSpace(fmt.Sprintf("%.80s", parts[len(parts)-1]))
}

// outcomes is the contents of outcomesFile.
type outcomes struct {
	mu      sync.Mutex
	byInput map[string]map[string]string // and then by work
}

func readOutcomes(t *testing.T) *outcomes {
	o := &outcomes{byInput: map[string]map[string]string{}}
	for line := range strings.Lines(string(check.Must(os.ReadFile(outcomesFile)))) {
		fields := strings.Split(strings.TrimSpace(line), ": ")
		for work := range strings.SplitSeq(fields[2], ", ") {
			o.set(fields[0], work, fields[1])
		}
	}
	if *updateOutcomes {
		t.Cleanup(func() { check.OK(t, os.WriteFile(outcomesFile, []byte(o.String()), 0o600)) })
	}
	return o
}

func (o *outcomes) set(input, work, outcome string) {
	if o.byInput[input] == nil {
		o.byInput[input] = map[string]string{}
	}
	o.byInput[input][work] = outcome
}

// check compares the outcome of a work with the file's.
func (o *outcomes) check(t *testing.T, input, work, got string) {
	t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if *updateOutcomes {
		o.set(input, work, got)
	}
	if want := cmp.Or(o.byInput[input][work], succeeds); got != want {
		t.Errorf("%s: got the outcome %q, want %q; see -update-outcomes", work, got, want)
	}
}

func (o *outcomes) String() string {
	var text strings.Builder
	for _, input := range slices.Sorted(maps.Keys(o.byInput)) {
		worksOf := map[string][]string{}
		for work, outcome := range o.byInput[input] {
			worksOf[outcome] = append(worksOf[outcome], work)
		}
		delete(worksOf, succeeds)
		for _, outcome := range slices.Sorted(maps.Keys(worksOf)) {
			slices.Sort(worksOf[outcome])
			fmt.Fprintf(&text, "%s: %s: %s\n", input, outcome, strings.Join(worksOf[outcome], ", "))
		}
	}
	return text.String()
}

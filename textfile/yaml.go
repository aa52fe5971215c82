package textfile

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python"
	"gopkg.in/yaml.v3"
)

// YAML is one YAML document, as PyYAML's safe_load reads it, except that a
// number with an exponent, such as 1e-3, is always a float. The tags that
// yaml.dump gives Python's objects make the same values as a pickle does, and run no code.
type YAML struct{}

// Name returns "yaml".
func (YAML) Name() string { return "yaml" }

// Extensions returns ".yaml" and ".yml".
func (YAML) Extensions() []string { return []string{".yaml", ".yml"} }

// Decode implements [codec.Decoder].
func (YAML) Decode(src *codec.Source) (any, error) {
	in := (*source.Source)(src)
	text, err := readText(in, false)
	if err == nil {
		err = source.CheckBadDownload(text[:min(len(text), source.HeadSize)]) // an HTML page or a Git LFS pointer is a valid YAML string
	}
	if err == nil {
		err = checkPrintable(text)
	}
	if err == nil {
		err = checkTagDirectives(text)
	}
	if err != nil {
		return nil, err
	}
	text, masked := maskEscapes(withoutVersion(text))
	document, err := parseYAML(text, in.Scope())
	if document == nil {
		return nil, err
	}
	if hasComment(document) {
		src.PassOver("its comments")
	}
	loader := python.NewLoader(in)
	loader.CountInput(len(text))
	return buildTree(document.Content[0], masked, loader)
}

func hasComment(n *yaml.Node) bool {
	return n.HeadComment != "" || n.LineComment != "" || n.FootComment != "" || slices.ContainsFunc(n.Content, hasComment)
}

// checkPrintable refuses control characters. So does yaml.v3, but with no line number.
func checkPrintable(text []byte) error {
	at := bytes.IndexFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r >= 0x7f && r < 0xa0 && r != 0x85
	})
	if at < 0 {
		return nil
	}
	control, _ := utf8.DecodeRune(text[at:])
	return fault.Damaged("line %d: YAML allows no control character, such as %q", 1+bytes.Count(text[:at], []byte("\n")), control)
}

var tagDirective = lazy.Regexp(`%TAG[ \t]+!\S*[ \t]+\S+`)

// checkTagDirectives bounds the size of the %TAG directives, because yaml.v3
// compares every pair of them, and copies one into each node that uses it.
func checkTagDirectives(text []byte) error {
	const maxBytes = 1024
	if len(bytes.Join(tagDirective().FindAll(text, maxBytes), nil)) > maxBytes {
		return fault.Unsupported("the %%TAG directives take more than %d bytes", maxBytes)
	}
	return nil
}

var versionDirective = lazy.Regexp(`\A(?:[ \t]*(?:#.*)?\r?\n)*(%)YAML 1\.\d`)

// withoutVersion comments out "%YAML 1.2", which PyYAML ignores and yaml.v3 refuses.
func withoutVersion(text []byte) []byte {
	if found := versionDirective().FindSubmatchIndex(text); found != nil {
		text[found[2]] = '#'
	}
	return text
}

// parseYAML returns the only document, or nil if there is none.
func parseYAML(text []byte, sc *scope.Scope) (document *yaml.Node, err error) {
	input := &meteredText{text: text, scope: sc}
	defer func() {
		if failure := recover(); failure != nil {
			document, err = nil, fault.Damaged("the YAML parser failed: %v", failure)
		}
	}()
	decoder := yaml.NewDecoder(input)
	var first, second yaml.Node
	err = decoder.Decode(&first)
	if isEnd(err) {
		return nil, nil
	}
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case input.err != nil:
		return nil, input.err
	case isEnd(err):
		return &first, nil
	case err != nil:
		return nil, syntaxError(err, &sc.Limits)
	}
	return nil, fault.Unsupported("line %d: a second YAML document starts here; give each document its own file", second.Line)
}

// meteredText checks the memory limit and the context on each read, which is
// the only way to stop yaml.v3 while it parses.
type meteredText struct {
	text  []byte
	scope *scope.Scope
	err   error
}

func (m *meteredText) Read(b []byte) (int, error) {
	n := copy(b, m.text)
	m.text = m.text[n:]
	if n == 0 {
		return 0, io.EOF
	}
	nodes := 0 // an upper bound
	for _, c := range b[:n] {
		switch c {
		case ':', '?', ',', '{':
			nodes += 2
		case '-', '[':
			nodes++
		}
	}
	m.err = m.scope.Canceled()
	if m.err == nil {
		m.err = m.scope.Reserve(int64(n + nodes*budget.YAMLNode))
	}
	return n, m.err
}

var (
	syntaxMessage = lazy.Regexp(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// These come with the line, counted from 0, on which the broken container starts.
	grammarProblem = lazy.Regexp(`^did not find expected (key|node content|<document start>|'-' indicator|',' or)`)
)

// syntaxError rewords an error of yaml.v3, which is only text.
func syntaxError(err error, limits *limit.Limits) error {
	const parserDepth = 10_000
	parts := syntaxMessage().FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // yaml.v3 omits it for the first line
	where, problem := fmt.Sprintf("line %d", max(line, 1)), parts[2]
	switch {
	case strings.HasPrefix(problem, "exceeded max depth"):
		if err := limits.CheckDepth(parserDepth + 1); err != nil {
			return fmt.Errorf("%s: %w", where, err)
		}
		return fault.New(fault.ErrLimit, "%s: the nesting exceeds the YAML parser's own limit of %d", where, parserDepth)
	case strings.HasPrefix(problem, "unknown anchor"):
		return fault.Damaged("%.200s", problem)
	case strings.HasSuffix(problem, "unexpected end of stream"):
		return fault.Truncated("%s: the text ends inside a quoted string", where)
	case strings.HasSuffix(problem, "cannot start any token"):
		problem += "; YAML is indented with spaces, not tabs, and a string that starts with @, % or ` needs quotes"
	case grammarProblem().MatchString(problem):
		where = fmt.Sprintf("line %d or a later one", line+1)
	}
	return fault.Damaged("%s: %s", where, problem)
}

package tensortest

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/textfile"
)

// versions is a fixture as it is, and as this library encodes it before and after an update.
type versions struct{ old, before, after []byte }

// style is how to write a fixture so that it stays the kind of file that it is.
type style struct {
	opts  []codec.Option // of the encoding
	merge func(versions) ([]byte, error)
}

func cannotKeep(what string) error {
	return fault.Unsupported("an update cannot keep %s, so the file is unchanged; write it again with the tool that made it", what)
}

func styleOf(format string, data []byte) (style, error) {
	switch format {
	case "npz":
		return style{merge: mergeNPZ}, nil
	case "pth":
		return style{merge: mergeCheckpoint}, checkLayout(data)
	case "matfile":
		return style{merge: mergeMAT}, checkMATVersion(data)
	case "npy", "gguf":
		return style{merge: sameVersion}, nil
	case "pickle":
		if len(data) < 2 || data[0] != opcode.Proto {
			return style{}, cannotKeep("a pickle protocol below 2")
		}
		merge := func(v versions) ([]byte, error) { return v.after, checkPickle(v) }
		return style{[]codec.Option{pickle.Protocol(int(data[1]))}, merge}, nil
	case "json", "jsonl", "yaml", "txt":
		return textStyle(format, data)
	}
	return style{merge: func(v versions) ([]byte, error) { return v.after, nil }}, nil
}

func textStyle(format string, data []byte) (style, error) {
	s := style{merge: sameLineEnds}
	if !utf8.Valid(data) {
		return s, cannotKeep("an encoding other than UTF-8")
	}
	if indent := firstIndent.FindSubmatch(data); indent != nil && (format == "json" || format == "yaml") {
		s.opts = append(s.opts, textfile.Indent(len(indent[1])))
	}
	if format == "yaml" {
		return s, checkYAML(data)
	}
	return s, nil
}

func sameLineEnds(v versions) ([]byte, error) {
	const lf, crlf = "\n", "\r\n"
	text := v.after
	if bytes.HasSuffix(v.old, []byte(lf)) && !bytes.HasSuffix(v.before, []byte(lf)) {
		text = append(text, lf...)
	}
	if bytes.Contains(v.old, []byte(crlf)) && !bytes.Contains(v.before, []byte(crlf)) {
		text = bytes.ReplaceAll(text, []byte(lf), []byte(crlf))
	}
	return text, nil
}

var firstIndent = regexp.MustCompile(`\n( +)`)

// sameVersion is the merge for a format whose first bytes are its signature and version.
func sameVersion(v versions) ([]byte, error) {
	const size = 8
	if !bytes.HasPrefix(v.old, v.before[:size]) {
		return nil, cannotKeep("this version or byte order of the format")
	}
	return v.after, nil
}

// lostInPickles lists what a load and a save change in a pickle, with the bytes that show it.
var lostInPickles = []struct{ what, mark string }{
	{"joblib's layout", "NumpyArrayWrapper"},
	{"the dtypes of NumPy's scalars", "multiarray\nscalar\n"},
	{"the dtypes of NumPy's scalars", "\x8c\x06scalar"},
	{"nested tensors", "_rebuild_nested_tensor"},
	{"the devices of tensors", "cuda:"},
}

func checkPickle(v versions) error {
	for _, lost := range lostInPickles {
		if bytes.Count(v.old, []byte(lost.mark)) > bytes.Count(v.before, []byte(lost.mark)) {
			return cannotKeep(lost.what)
		}
	}
	return nil
}

func checkYAML(data []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return errors.Join(cannotKeep("this YAML's syntax"), err)
	}
	if isAnnotated(&document) {
		return cannotKeep("YAML's comments, anchors or tags")
	}
	return nil
}

func isAnnotated(n *yaml.Node) bool {
	return n.HeadComment+n.LineComment+n.FootComment+n.Anchor != "" || n.Style&yaml.TaggedStyle != 0 ||
		slices.ContainsFunc(n.Content, isAnnotated)
}

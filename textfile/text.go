package textfile

import (
	"cmp"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
)

// Text is plain text. Its tree is a string, in which every line ends in "\n",
// as when Python opens a file as text.
type Text struct{}

// Name returns "txt".
func (Text) Name() string { return "txt" }

// Extensions returns ".txt".
func (Text) Extensions() []string { return []string{".txt"} }

// Decode implements [codec.Decoder].
func (Text) Decode(src *codec.Source) (any, error) {
	text, err := readText((*source.Source)(src), true)
	if err != nil {
		return nil, err
	}
	return strings.ReplaceAll(strings.ReplaceAll(mem.Text(text), "\r\n", "\n"), "\r", "\n"), nil
}

// Encode implements [codec.Encoder]. The tree must be a string, which is written as it is.
func (Text) Encode(dst *codec.Sink, tree any) error {
	s, ok := tree.(string)
	if !ok {
		return fault.Type("a text file holds a string, not %s; save as .json or .yaml", nested.Describe(tree))
	}
	if err := cmp.Or(dst.CheckOptions(), checkText(s, "a text file")); err != nil {
		return err
	}
	// A load drops one byte-order mark, so a string that starts with one needs a second.
	if strings.HasPrefix(s, byteOrderMark) {
		s = byteOrderMark + s
	}
	_, err := (*sink.Sink)(dst).WriteString(s)
	return err
}

package textfile

import (
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// splitEmptyValues mends a collection in flow style. In {a:, b} and [a:], yaml.v3 takes
// the colon for part of the text, where PyYAML and the standard see a key with no value.
func splitEmptyValues(n *yaml.Node) {
	if n.Style&yaml.FlowStyle == 0 {
		return
	}
	for i, item := range n.Content {
		key, hasColon := strings.CutSuffix(item.Value, ":")
		if !hasColon || item.Kind != yaml.ScalarNode || item.Style != 0 {
			continue
		}
		if n.Kind == yaml.SequenceNode {
			item.Value = key
			n.Content[i] = &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Content: []*yaml.Node{item, {Kind: yaml.ScalarNode}}}
		} else if i%2 == 0 && endsAt(item, n.Content[i+1]) {
			item.Value = key
		}
	}
}

// endsAt reports whether a key ends just where its value starts, so that no colon stands between them.
func endsAt(key, value *yaml.Node) bool {
	return value.Line == key.Line && value.Column == key.Column+utf8.RuneCountInString(key.Value)
}

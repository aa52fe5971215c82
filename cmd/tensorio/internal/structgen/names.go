package structgen

import (
	"go/token"
	"strconv"
	"strings"
	"unicode"
)

// goName makes an exported name of any key: "up_proj" becomes UpProj, and "0" Item0.
func goName(key string) string {
	const longest = 64
	var name []rune
	for word := range strings.FieldsFuncSeq(key, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		if len(name) > 0 && unicode.IsDigit(name[len(name)-1]) && unicode.IsDigit(letters[0]) {
			name = append(name, '_') // conv1_1 is not conv11
		}
		letters[0] = unicode.ToUpper(letters[0])
		name = append(name, letters...)
	}
	text := string(name[:min(len(name), longest)])
	if !token.IsExported(text) {
		return "Item" + text
	}
	return text
}

// singular names an element of Layers.
func singular(name string) string {
	if stem, ok := strings.CutSuffix(name, "s"); ok && len(stem) > 2 && !strings.ContainsAny(stem[len(stem)-1:], "aisu") {
		return stem
	}
	return name
}

// names counts the uses of each name in a scope.
type names map[string]int

func (n names) unique(name string) string {
	for base := name; n[name] > 0; name = base + "_" + strconv.Itoa(n[base]) {
		n[base]++
	}
	n[name]++
	return name
}

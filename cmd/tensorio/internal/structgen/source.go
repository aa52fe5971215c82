package structgen

import (
	"cmp"
	"fmt"
	"go/format"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
)

const (
	module    = "github.com/tensorio/tensorio"
	maxListed = 3 // dtypes or shapes in a comment
)

// Program describes the generated file, apart from its types.
type Program struct {
	Package string // empty for a whole program
	Type    string
	Path    string
	// Remote says that Path is in a folder on a web server. Its URL may be a secret, so the program asks for it.
	Remote bool
	// Options and CodecOptions are Go expressions.
	Options, CodecOptions []string
}

// Source returns a formatted Go file.
func (p Program) Source(l *Layout) ([]byte, error) {
	root := l.rootType()
	var b strings.Builder
	fmt.Fprintf(&b, "package %s\n\nimport (\n", cmp.Or(p.Package, "main"))
	parameters, passed := "path string", strconv.Quote(p.Path)
	if p.Remote {
		parameters = "folderURL string, client *http.Client, path string"
		passed = "os.Args[1], http.DefaultClient, " + passed
		p.CodecOptions = append([]string{"codec.FS(folder)"}, p.CodecOptions...)
	}
	arguments := append([]string{"path", "&m"}, p.Options...)
	if p.CodecOptions != nil {
		arguments = append(arguments, "record.With("+strings.Join(p.CodecOptions, ", ")+")")
	}
	b.WriteString(p.imports(root.tensors))
	w := writer{prefix: p.Type, typeNames: names{p.Type: 1}}
	definition := w.expression(root, "", false)
	if root.kind == array || root.kind == plain {
		definition = "= " + definition
	}
	fmt.Fprintf(&b, ")\n\n// %s is what %s holds.\ntype %[1]s %[3]s%s\n", p.Type, display.Escape(filepath.Base(p.Path)), definition, comment(root))
	for i := 0; i < len(w.pending); i++ { // w.expression appends to it
		next := w.pending[i]
		fmt.Fprintf(&b, "\n// %s is an element of %s.\ntype %[1]s %[3]s\n", next.name, cmp.Or(next.of, p.Type), w.expression(next.typ, "", false))
	}
	fmt.Fprintf(&b, loaderStart, p.Type, parameters)
	if p.Remote {
		b.WriteString(connect)
	}
	fmt.Fprintf(&b, "err = record.Load(%s)\nreturn m, err\n}\n", strings.Join(arguments, ", "))
	if p.Package == "" {
		fmt.Fprintf(&b, mainFunction, p.Type, passed)
	}
	return format.Source([]byte(b.String()))
}

func (p Program) imports(hasTensors bool) string {
	var b strings.Builder
	add := func(when bool, path string) {
		if when {
			fmt.Fprintf(&b, "%q\n", path)
		}
	}
	add(p.Package == "", "fmt")
	add(p.Package == "", "log")
	add(p.Remote, "net/http")
	add(p.Remote && p.Package == "", "os")
	b.WriteString("\n")
	add(p.CodecOptions != nil, module+"/codec")
	add(p.Remote, module+"/httpfs")
	add(true, module+"/record")
	add(hasTensors, module+"/tensor")
	return b.String()
}

const loaderStart = `
// Load%[1]s reads the file at path.
func Load%[1]s(%[2]s) (m %[1]s, err error) {
`

const connect = `folder, err := httpfs.New(folderURL, client)
	if err != nil {
		return m, err
	}
`

const mainFunction = `
func main() {
	m, err := Load%s(%s)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%%+v\n", m)
}
`

// writer formats types. The structs in slices and maps get names, since code will pass them around.
type writer struct {
	prefix    string
	typeNames names
	pending   []namedType
}

type namedType struct {
	name, of string
	typ      *goType
}

// expression formats t, which is the type of the named field or of its elements.
func (w *writer) expression(t *goType, field string, isElement bool) string {
	switch t.kind {
	case plain:
		return t.name
	case array:
		return "*tensor.Tensor"
	case sequence:
		return "[]" + w.expression(t.element, field, true)
	case byNumber:
		return "map[int]" + w.expression(t.element, field, true)
	case byName:
		return "map[string]" + w.expression(t.element, field, true)
	}
	if !isElement {
		return w.structure(t)
	}
	name := w.typeNames.unique(w.prefix + singular(cmp.Or(field, "Item")))
	w.pending = append(w.pending, namedType{name, field, t})
	return name
}

func (w *writer) structure(t *goType) string {
	var b strings.Builder
	b.WriteString("struct {\n")
	taken := names{}
	for _, f := range t.fields {
		name := taken.unique(goName(f.key))
		// A layer that is only a weight needs no struct.
		if inner := f.typ.fields; len(inner) == 1 && inner[0].key == "weight" && inner[0].typ.kind == array {
			f.key += ".weight"
			f.typ = inner[0].typ
		}
		typ := w.expression(f.typ, name, false)
		if f.optional && f.typ.kind == structure {
			typ = "*" + typ
		}
		fmt.Fprintf(&b, "%s %s %s%s\n", name, typ, tag(f), comment(f.typ))
	}
	return b.String() + "}"
}

func tag(f field) string {
	name := f.key
	if name == "" || name == "-" || name[0] == '\'' || strings.Contains(name, ",") {
		name = "'" + strings.ReplaceAll(name, "'", "''") + "'"
	}
	if f.optional {
		name += ",optional"
	}
	return fmt.Sprintf("%#q", "tensor:"+strconv.Quote(name))
}

func comment(t *goType) string {
	if text := describe(t); text != "" {
		return " // " + display.Escape(text)
	}
	return ""
}

func describe(t *goType) string {
	if t.kind == array {
		return describeTensor(t)
	}
	if t.element == nil {
		return t.note
	}
	text := display.Count(int64(t.most), "element")
	if t.least < t.most {
		text = fmt.Sprintf("%d to %s", t.least, text)
	}
	text = cmp.Or(t.note, text)
	if inner := describe(t.element); inner != "" {
		text += ": " + inner
	}
	return text
}

func describeTensor(t *goType) string {
	dtypes := make([]string, len(t.dtypes))
	for i, d := range t.dtypes {
		dtypes[i] = display.Clip(d.String(), 60)
	}
	if len(dtypes) > maxListed {
		dtypes = []string{"various dtypes"}
	}
	shape := "of various ranks"
	if len(t.shapes) <= maxListed {
		shape = strings.Join(t.shapes, " or ")
	} else if t.shape != nil {
		shape = strings.ReplaceAll(display.Shape(t.shape), strconv.Itoa(varies), "*")
	}
	return strings.Join(dtypes, " or ") + " " + shape
}

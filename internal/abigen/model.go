package main

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// model describes package abi. Its types come from reflection, and its comments and constants from the source.
type model struct {
	operations []abi.Operation
	exports    []export
	// docs is keyed by "Type" and "Type.Field".
	docs map[string]string
	// constants holds the typed constants, keyed by the name of their type.
	constants map[string][]constant
	// stringGroups holds the untyped string constants, such as task statuses, that plugins compare fields with.
	stringGroups []constantGroup
}

// export is a function that a plugin may export.
type export struct {
	name          string
	input, output reflect.Type
}

// constant is a named constant. Its value is empty if it comes from iota.
type constant struct{ name, value, doc string }

type constantGroup struct {
	doc       string
	constants []constant
}

var (
	rawType      = reflect.TypeFor[json.RawMessage]()
	bytesType    = reflect.TypeFor[[]byte]()
	priorityType = reflect.TypeFor[abi.Priority]()
	emptyType    = reflect.TypeFor[abi.Empty]()
	errorType    = reflect.TypeFor[abi.Error]()
	failureType  = reflect.TypeFor[abi.Failure]()
	noticeType   = reflect.TypeFor[abi.Notice]()
	manifestType = reflect.TypeFor[abi.Manifest]()
)

func loadModel(dir string) (*model, error) {
	m := &model{
		operations: abi.Operations(),
		exports: []export{
			{abi.ExportStart, reflect.TypeFor[abi.StartInput](), reflect.TypeFor[abi.StartOutput]()},
			{abi.ExportMessages, reflect.TypeFor[abi.MessagesInput](), reflect.TypeFor[abi.MessagesOutput]()},
			{abi.ExportTimer, reflect.TypeFor[abi.TimerInput](), reflect.TypeFor[abi.TimerOutput]()},
			{abi.ExportRunEvents, reflect.TypeFor[abi.RunCall](), reflect.TypeFor[abi.RunOutput]()},
			{abi.ExportTool, reflect.TypeFor[abi.ToolCall](), reflect.TypeFor[abi.ToolOutput]()},
			{abi.ExportHook, reflect.TypeFor[abi.HookInput](), reflect.TypeFor[abi.HookOutput]()},
		},
		docs:      map[string]string{},
		constants: map[string][]constant{},
	}
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				m.read(decl)
			}
		}
	}
	return m, nil
}

// hostOnlyConstant matches the constants that only a host needs.
var hostOnlyConstant = regexp.MustCompile(`^(Export|Import|Manifest)`)

// read records the types or the constants of one declaration.
func (m *model) read(decl *ast.GenDecl) {
	switch decl.Tok {
	case token.TYPE:
		for _, spec := range decl.Specs {
			m.readType(spec.(*ast.TypeSpec), decl.Doc)
		}
	case token.CONST:
		m.readConstants(decl)
	}
}

// readType records the comments of a type and of its fields.
func (m *model) readType(spec *ast.TypeSpec, doc *ast.CommentGroup) {
	m.docs[spec.Name.Name] = oneLine(doc)
	structType, ok := spec.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range structType.Fields.List {
		for _, name := range field.Names {
			m.docs[spec.Name.Name+"."+name.Name] = oneLine(field.Doc)
		}
	}
}

// readConstants records one block of constants.
func (m *model) readConstants(decl *ast.GenDecl) {
	var typeName string // carries over to later constants, as a type does with iota
	group := constantGroup{doc: oneLine(decl.Doc)}
	for _, spec := range decl.Specs {
		spec := spec.(*ast.ValueSpec)
		if ident, ok := spec.Type.(*ast.Ident); ok {
			typeName = ident.Name
		}
		c := constant{name: spec.Names[0].Name, value: stringValue(spec), doc: oneLine(spec.Doc)}
		if typeName != "" {
			m.constants[typeName] = append(m.constants[typeName], c)
		} else if c.value != "" && !hostOnlyConstant.MatchString(c.name) {
			group.constants = append(group.constants, c)
		}
	}
	if len(group.constants) > 0 {
		m.stringGroups = append(m.stringGroups, group)
	}
}

// stringValue returns the value of a constant that is a string literal, and otherwise "".
func stringValue(spec *ast.ValueSpec) string {
	if len(spec.Values) != 1 {
		return ""
	}
	literal, ok := spec.Values[0].(*ast.BasicLit)
	if !ok {
		return ""
	}
	value, _ := strconv.Unquote(literal.Value)
	return value
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

// fieldDoc returns a field's comment. For a promoted field, it looks in the embedded struct.
func (m *model) fieldDoc(t reflect.Type, f shape.Field) string {
	if n := len(f.Index); n > 1 {
		t = t.FieldByIndex(f.Index[:n-1]).Type
	}
	return m.docs[t.Name()+"."+f.Name]
}

// operationTypes lists the types that a guest encodes (inputs) and decodes (results). The results include the types
// that arrive as JSON inside a message, a hook's event or a timer's data.
func (m *model) operationTypes() (inputs, results []reflect.Type) {
	for _, op := range m.operations {
		inputs = append(inputs, op.Input)
		results = append(results, op.Result)
	}
	results = append(results, errorType, failureType, noticeType,
		reflect.TypeFor[abi.SendEvent](), reflect.TypeFor[abi.ToolEvent](), reflect.TypeFor[abi.Bootstrap]())
	return inputs, results
}

// exportTypes lists the input and output types of the exports.
func (m *model) exportTypes() (inputs, outputs []reflect.Type) {
	for _, e := range m.exports {
		inputs = append(inputs, e.input)
		outputs = append(outputs, e.output)
	}
	return inputs, outputs
}

// structsIn lists the structs that are reachable from the roots, in order of first use. Embedded structs are
// flattened in JSON, and so are not listed.
func structsIn(roots ...[]reflect.Type) (structs []reflect.Type) {
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(t.Elem())
		case reflect.Struct:
			if !slices.Contains(structs, t) {
				structs = append(structs, t)
				for _, f := range shape.Fields(t) {
					visit(f.Type)
				}
			}
		}
	}
	for _, t := range slices.Concat(roots...) {
		visit(t)
	}
	return structs
}

// goName turns send_direct into SendDirect.
func goName(op string) string {
	var name strings.Builder
	for word := range strings.SplitSeq(op, "_") {
		name.WriteString(strings.Replace(strings.ToUpper(word[:1])+word[1:], "Http", "HTTP", 1))
	}
	return name.String()
}

func lowerFirst(s string) string { return strings.ToLower(s[:1]) + s[1:] }

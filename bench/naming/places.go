// Lists the memory that each line of a Go program may touch, as go/types sees it.
//
// It reads the output of `go list -deps -json`, and prints FILE:LINE, a tab and one account, in the
// form that truth.cc describes. The runtime is left out, since it casts nearly all its pointers.
package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"path/filepath"
	"strings"
)

type checked map[string]*types.Package

func (c checked) Import(path string) (*types.Package, error) { return c[path], nil }

var (
	positions = token.NewFileSet()
	sizes     = types.SizesFor("gc", "amd64")
)

func main() {
	packages := checked{"unsafe": types.Unsafe}
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var listed struct {
			ImportPath, Dir string
			GoFiles         []string
		}
		must(input.Decode(&listed))
		if listed.ImportPath == "unsafe" {
			continue
		}
		var files []*ast.File
		for _, name := range listed.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(listed.Dir, name), nil, 0)
			must(err)
			files = append(files, file)
		}
		source := source{&types.Info{
			Types:      map[ast.Expr]types.TypeAndValue{},
			Defs:       map[*ast.Ident]types.Object{},
			Uses:       map[*ast.Ident]types.Object{},
			Selections: map[*ast.SelectorExpr]*types.Selection{},
		}}
		config := types.Config{Importer: packages, Sizes: sizes}
		result, err := config.Check(listed.ImportPath, positions, files, source.Info)
		must(err)
		parts := strings.Split(listed.ImportPath, "vendor/")
		packages[parts[len(parts)-1]] = result
		for _, file := range files {
			if !strings.HasPrefix(listed.ImportPath, "runtime") {
				fmt.Printf("%s:0\tunknown\n", positions.File(file.Pos()).Name())
				source.list(file)
			}
		}
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type source struct{ *types.Info }

func (s source) list(file *ast.File) {
	// These only lead to a field, and are not copied as a whole.
	operands := map[ast.Expr]bool{}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if selection := s.Selections[node]; selection != nil {
				operands[node.X] = selection.Kind() == types.FieldVal
				fields(node.Sel, selection)
			}
		case *ast.Ident:
			if v, ok := s.ObjectOf(node).(*types.Var); ok && v.Pkg() != nil && v.Parent() == v.Pkg().Scope() {
				emit(node, v.Name(), nil, "", "")
			}
		case *ast.IndexExpr:
			if s.Types[node].IsValue() && !operands[node] {
				emit(node, "", s.TypeOf(node), "", s.field(node.X))
			}
		case *ast.StarExpr:
			if s.Types[node].IsValue() && !operands[node] {
				emit(node, "", s.TypeOf(node), "", "")
			}
		case *ast.CompositeLit:
			if pointer, ok := s.TypeOf(node).(*types.Pointer); ok {
				emit(node, "", pointer.Elem(), "", "")
			}
		case *ast.RangeStmt:
			if element := elementOf(s.TypeOf(node.X)); element != nil {
				emit(node.X, "", element, "", s.field(node.X))
			}
		case *ast.CallExpr:
			if s.Types[node.Fun].IsBuiltin() && len(node.Args) > 1 {
				if element := elementOf(s.TypeOf(node.Args[0])); element != nil {
					emit(node, "", element, "", "")
				}
			}
		}
		if value, ok := node.(ast.Expr); ok && s.Types[value].IsValue() && !operands[value] {
			if _, isStruct := s.TypeOf(value).Underlying().(*types.Struct); isStruct {
				emit(value, "", s.TypeOf(value), "", "")
			}
		}
		return true
	})
}

// fields lists the field that is selected, and the embedded ones on the way to it.
func fields(at ast.Node, selection *types.Selection) {
	indices, owner := selection.Index(), selection.Recv()
	if selection.Kind() != types.FieldVal {
		indices = indices[:len(indices)-1]
	}
	for _, index := range indices {
		if pointer, ok := owner.Underlying().(*types.Pointer); ok {
			owner = pointer.Elem()
		}
		field := owner.Underlying().(*types.Struct).Field(index)
		emit(at, "", nil, nameOf(owner)+"."+field.Name(), "")
		owner = field.Type()
	}
}

// field is the name of the field that an expression selects, if it does.
func (s source) field(expression ast.Expr) string {
	if selector, ok := expression.(*ast.SelectorExpr); ok && s.Selections[selector] != nil {
		return selector.Sel.Name
	}
	return ""
}

func elementOf(container types.Type) types.Type {
	switch container := container.Underlying().(type) {
	case *types.Basic:
		if container.Info()&types.IsString != 0 {
			return types.Typ[types.Byte]
		}
	case *types.Pointer:
		return elementOf(container.Elem())
	case interface{ Elem() types.Type }:
		return container.Elem()
	}
	return nil
}

func nameOf(of types.Type) string {
	if named, ok := of.(*types.Named); ok {
		return named.Obj().Name()
	}
	return ""
}

// emit prints an account for each line of a node. A whole value stands for its struct or its size.
func emit(node ast.Node, variable string, whole types.Type, path, holder string) {
	size := ""
	if whole != nil {
		switch underlying := whole.Underlying().(type) {
		case *types.Struct:
			path = nameOf(whole) + "."
		case *types.Basic, *types.Pointer:
			size = fmt.Sprint(sizes.Sizeof(types.Default(underlying)))
		}
	}
	first, last := positions.Position(node.Pos()), positions.Position(node.End())
	for line := first.Line; line <= last.Line; line++ {
		fmt.Printf("%s:%d\tdata|%s|%s|%s|%s\n", first.Filename, line, variable, size, path, holder)
	}
}

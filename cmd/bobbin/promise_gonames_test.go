package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const importPrefix = "github.com/bobbin-queue/bobbin/"

// goNames describes what the compiler exports of each package that another module
// can import, and the part of it that the packages' examples use.
func goNames(t *testing.T) (exported, inExamples []string) {
	var public []string
	compiled := map[string]string{}
	for _, line := range goTool(t, "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", "./...") {
		fields := strings.SplitN(line, " ", 3)
		path := fields[0]
		compiled[path] = fields[2]
		if strings.HasPrefix(path, importPrefix) && fields[1] != "main" && !strings.Contains(path, "/internal") {
			public = append(public, path)
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	names := map[types.Object][]string{}
	var used []types.Object
	for _, path := range public {
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		dir := strings.TrimPrefix(path, importPrefix)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				describe(object, func(part types.Object, fact string) {
					names[part] = append(names[part], "go "+dir+"."+name+fact)
				})
			}
		}
		used = append(used, usedInExamples(t, packages, dir)...)
	}
	for _, object := range used {
		inExamples = append(inExamples, names[object]...)
	}
	require.NotEmpty(t, inExamples)
	return slices.Concat(slices.Collect(maps.Values(names))...), slices.Compact(slices.Sorted(slices.Values(inExamples)))
}

func usedInExamples(t *testing.T, packages types.Importer, dir string) []types.Object {
	paths, err := filepath.Glob(filepath.Join("../..", dir, "*example_test.go"))
	require.NoError(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, 0)
		require.NoError(t, err)
		files = append(files, file)
	}
	found := types.Info{Uses: map[*ast.Ident]types.Object{}}
	_, err = (&types.Config{Importer: packages}).Check("examples", positions, files, &found)
	require.NoError(t, err)
	return slices.Collect(maps.Values(found.Uses))
}

// describe reports what a program can rely on in an object, and in each of its fields and methods.
func describe(object types.Object, report func(part types.Object, fact string)) {
	switch object := object.(type) {
	case *types.Const:
		report(object, " "+spell(object.Type())+" = "+object.Val().ExactString())
		return
	case *types.TypeName:
	default:
		report(object, " "+spell(object.Type()))
		return
	}
	switch shape := object.Type().Underlying().(type) {
	case *types.Struct:
		report(object, " struct")
		for i := range shape.NumFields() {
			if field := shape.Field(i); field.Exported() {
				report(field, strings.TrimSpace(fmt.Sprintf(".%s %s %s", field.Name(), spell(field.Type()), shape.Tag(i))))
			}
		}
	case *types.Interface: // It is one line, as a new method would break those who implement it.
		var methods []string
		for method := range shape.Methods() {
			methods = append(methods, method.Name()+" "+spell(method.Type()))
		}
		report(object, " interface { "+strings.Join(methods, "; ")+" }")
		return
	default:
		report(object, " "+spell(shape))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			report(method.Obj(), "."+method.Obj().Name()+" "+spell(method.Type()))
		}
	}
}

// spell leaves out the names of parameters, which are free to change.
func spell(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple, variadic bool) string {
		var all []string
		for v := range tuple.Variables() {
			all = append(all, spell(v.Type()))
		}
		if variadic {
			all[len(all)-1] = "..." + strings.TrimPrefix(all[len(all)-1], "[]")
		}
		return "(" + strings.Join(all, ", ") + ")"
	}
	return "func" + list(signature.Params(), signature.Variadic()) + strings.TrimSuffix(" "+list(signature.Results(), false), " ()")
}

// Command api fails if the packages under pkg/ have changed in a way that breaks a
// program written against a release. It is a module of its own, to keep apidiff out of the adapter's.
//
//	go run . ../..                              # compare with every recorded release
//	go run . -record testdata/NAME.api ../..    # record a release
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

func main() {
	record := flag.String("record", "", "Write the API to this file, and compare nothing.")
	flag.Parse()
	if err := run(flag.Arg(0), *record); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(project, record string) error {
	current, err := load(project)
	if err != nil {
		return err
	}
	if record != "" {
		return write(record, current)
	}
	releases, _ := filepath.Glob("testdata/*.api") // the pattern is valid
	if len(releases) == 0 {
		return errors.New("no release is recorded in testdata")
	}
	var breaks []error
	for _, release := range releases {
		released, err := read(release)
		if err != nil {
			return err
		}
		for _, change := range incompatible(released, current) {
			breaks = append(breaks, fmt.Errorf("incompatible with %s: %s", release, change))
		}
	}
	return errors.Join(breaks...)
}

func load(project string) ([]*types.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: project, Mode: packages.NeedName | packages.NeedTypes}, "./pkg/...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the packages do not compile")
	}
	var all []*types.Package
	for _, pkg := range loaded {
		adoptAliased(pkg.Types)
		all = append(all, pkg.Types)
	}
	return all, nil
}

// adoptAliased makes each internal type that a package exports by alias that package's own, as it is
// to a program. Otherwise apidiff would report the move, and would not look at the type's fields and methods.
func adoptAliased(pkg *types.Package) {
	for _, name := range pkg.Scope().Names() {
		alias, isType := pkg.Scope().Lookup(name).(*types.TypeName)
		if !isType || !alias.IsAlias() {
			continue
		}
		named, isNamed := types.Unalias(alias.Type()).(*types.Named)
		if isNamed && strings.Contains(named.Obj().Pkg().Path(), "/internal/") {
			*named.Obj() = *types.NewTypeName(token.NoPos, pkg, name, named)
			*alias = *named.Obj()
		}
	}
}

func write(path string, api []*types.Package) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	err = gcexportdata.WriteBundle(file, token.NewFileSet(), api)
	return errors.Join(err, file.Close())
}

func read(path string) ([]*types.Package, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return gcexportdata.ReadBundle(file, token.NewFileSet(), map[string]*types.Package{})
}

func incompatible(released, current []*types.Package) []string {
	var changes []string
	for _, old := range released {
		i := slices.IndexFunc(current, func(pkg *types.Package) bool { return pkg.Path() == old.Path() })
		if i < 0 {
			changes = append(changes, old.Path()+": removed")
			continue
		}
		for _, change := range apidiff.Changes(old, current[i]).Changes {
			if !change.Compatible {
				changes = append(changes, old.Name()+"."+change.Message)
			}
		}
	}
	return changes
}

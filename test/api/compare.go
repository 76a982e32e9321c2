package main

import (
	"bytes"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
)

// incompatible lists the changes between two recordings that can break a program.
func incompatible(releasedRecording, currentRecording []byte) ([]string, error) {
	released, err := read(releasedRecording)
	if err != nil {
		return nil, err
	}
	current, err := read(currentRecording)
	if err != nil {
		return nil, err
	}
	var changes []string
	for _, before := range released.public {
		i := slices.IndexFunc(current.public, func(pkg *types.Package) bool { return pkg.Path() == before.Path() })
		if i < 0 {
			changes = append(changes, before.Path()+": removed")
			continue
		}
		after := current.public[i]
		released.lendUnnamed(before)
		current.lendUnnamed(after)
		for _, change := range apidiff.Changes(before, after).Changes {
			if !change.Compatible {
				changes = append(changes, before.Name()+"."+change.Message)
			}
		}
	}
	return changes, nil
}

// api is a recording as a program sees it.
//
// apidiff knows a type of another package only by its name. So it would report that an internal type
// has moved, which no program can see, and would miss the removal of its field, which a program can.
// To prevent both, internal types are given to the public packages. That is done only after reading,
// because an alias that has become its own target cannot be read back.
type api struct {
	public []*types.Package
	// unnamed has the internal types that no public package has an alias for, each with a name such as hpa.Metric.
	// A program can still use one, if a public field or function gives it a value of that type.
	unnamed map[*types.Named]string
}

func read(recording []byte) (*api, error) {
	all := map[string]*types.Package{}
	public, err := gcexportdata.ReadBundle(bytes.NewReader(recording), token.NewFileSet(), all)
	if err != nil {
		return nil, err
	}
	a := &api{public: public, unnamed: map[*types.Named]string{}}
	for path, pkg := range all {
		if strings.Contains(path, "/internal/") {
			a.addInternal(pkg)
		}
	}
	for _, pkg := range public {
		a.adoptAliased(pkg)
	}
	return a, nil
}

func (a *api) addInternal(pkg *types.Package) {
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if named, isNamed := object.Type().(*types.Named); isNamed && named.Obj() == object {
			a.unnamed[named] = pkg.Name() + "." + name
		}
	}
}

// adoptAliased makes each internal type that a package exports by alias that package's own.
func (a *api) adoptAliased(pkg *types.Package) {
	for _, name := range pkg.Scope().Names() {
		alias, isType := pkg.Scope().Lookup(name).(*types.TypeName)
		if !isType || !alias.Exported() {
			continue
		}
		named, _ := types.Unalias(alias.Type()).(*types.Named)
		if _, isInternal := a.unnamed[named]; isInternal {
			delete(a.unnamed, named)
			move(named, pkg, name)
			*alias = *named.Obj()
		}
	}
}

// lendUnnamed makes the other internal types unexported types of the package that is compared next.
// apidiff then checks the fields and methods of those that the package exposes, whatever they are called.
func (a *api) lendUnnamed(pkg *types.Package) {
	for named, name := range a.unnamed {
		move(named, pkg, name)
	}
}

func move(named *types.Named, to *types.Package, name string) {
	*named.Obj() = *types.NewTypeName(token.NoPos, to, name, named)
}

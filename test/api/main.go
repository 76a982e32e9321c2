// Command api fails if the packages under pkg/ have changed in a way that breaks a
// program written against a release. It is a module of its own, to keep apidiff out of the adapter's.
//
//	go run . ../..                              # compare with every recorded release
//	go run . -record testdata/NAME.api ../..    # record a release
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path/filepath"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

func main() {
	recordTo := flag.String("record", "", "Write the API to this file, and compare nothing.")
	flag.Parse()
	if err := run(flag.Arg(0), *recordTo, "testdata"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(project, recordTo, releasesFolder string) error {
	current, err := record(project)
	if err != nil {
		return err
	}
	if recordTo != "" {
		return os.WriteFile(recordTo, current, 0o644)
	}
	releases, _ := filepath.Glob(filepath.Join(releasesFolder, "*.api")) // the pattern is valid
	if len(releases) == 0 {
		return fmt.Errorf("no release is recorded in %s", releasesFolder)
	}
	var breaks []error
	for _, release := range releases {
		released, err := os.ReadFile(release)
		if err != nil {
			return err
		}
		changes, err := incompatible(released, current)
		if err != nil {
			return fmt.Errorf("%s: %w", release, err)
		}
		for _, change := range changes {
			breaks = append(breaks, fmt.Errorf("incompatible with %s: %s", release, change))
		}
	}
	return errors.Join(breaks...)
}

// record returns the types of a project's pkg/, and all that they refer to, as the compiler sees them.
func record(project string) ([]byte, error) {
	loaded, err := packages.Load(&packages.Config{Dir: project, Mode: packages.NeedName | packages.NeedTypes}, "./pkg/...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the packages do not compile")
	}
	var public []*types.Package
	for _, pkg := range loaded {
		public = append(public, pkg.Types)
	}
	var recording bytes.Buffer
	err = gcexportdata.WriteBundle(&recording, token.NewFileSet(), public)
	return recording.Bytes(), err
}

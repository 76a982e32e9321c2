package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// project exposes internal types in each way that pkg/ does: by an alias, and through a field.
var project = map[string]string{
	"go.mod": "module example.test/m\ngo 1.26",
	"internal/stage/stage.go": `package stage
		type Log struct { Size int; hidden int }
		func (*Log) Trim(keep int) *Log { return nil }
		type Finder struct { Limit int }
		func (Finder) Find() Result { return Result{} }
		type Result struct { Found bool }
		type Private struct { Unseen int }`,
	"pkg/face/face.go": `package face
		import "example.test/m/internal/stage"
		type History = stage.Log
		type Provider struct { Workloads *stage.Finder; private stage.Private }
		func New() *History { return nil }`,
	"pkg/user/user.go": `package user
		import "example.test/m/internal/stage"
		func Use(*stage.Log) {}`,
}

// writeProject replaces each text with the one after it, in the files and in their paths.
func writeProject(t *testing.T, replacements ...string) string {
	t.Helper()
	folder := t.TempDir()
	edit := strings.NewReplacer(replacements...).Replace
	for path, text := range project {
		path = filepath.Join(folder, edit(path))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(edit(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestARecordingFindsBreaksAndNothingElse(t *testing.T) {
	releases := t.TempDir()
	if err := run(writeProject(t), filepath.Join(releases, "v1.api"), ""); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		replacements []string
		wantBreak    string
	}{
		"no change":                  {},
		"a package moves":            {replacements: []string{"internal/stage", "internal/core/step", "stage", "step"}},
		"internal types are renamed": {replacements: []string{"Log", "Journal", "Finder", "Seeker"}},
		"a field is added":           {replacements: []string{"Size int", "Size, Age int"}},
		"hidden parts change":        {replacements: []string{"hidden", "secret", "Unseen", "Other"}},

		"a function goes":                  {[]string{"func New", "func Make"}, "face.New: removed"},
		"a package goes":                   {[]string{"pkg/user", "internal/user"}, "pkg/user: removed"},
		"a field behind an alias goes":     {[]string{"Size", "Length"}, "History.Size: removed"},
		"a method behind an alias changes": {[]string{"keep int", "keep uint"}, "Trim: changed"},
		"a field goes in a move":           {[]string{"stage", "step", "Size", "Length"}, "History.Size: removed"},
		"a field behind a field changes":   {[]string{"Limit int", "Limit string"}, "Finder.Limit: changed"},
		"a field behind a method goes":     {[]string{"Found", "Exists"}, "Result.Found: removed"},
		"a function leaves an alias":       {[]string{"Use(*stage.Log)", "Use(*stage.Finder)"}, "user.Use: changed"},
	} {
		t.Run(name, func(t *testing.T) {
			err := run(writeProject(t, test.replacements...), "", releases)
			if test.wantBreak == "" && err != nil {
				t.Errorf("this is no break, and got: %v", err)
			}
			if test.wantBreak != "" && (err == nil || !strings.Contains(err.Error(), test.wantBreak)) {
				t.Errorf("got %v, want %q", err, test.wantBreak)
			}
		})
	}
}

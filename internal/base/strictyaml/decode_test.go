package strictyaml

import (
	"strings"
	"testing"
)

type file struct {
	Name  string `yaml:"name"`
	Count int    `yaml:"count"`
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{"name: a\ncount: 2", "name: a\r\ncount: 2\r\n", "\ufeffname: a\ncount: 2\n", "---\nname: a\ncount: 2\n---\n# the end\n"} {
		var got file
		if _, err := Decode("f.yaml", []byte(text), &got); err != nil || got != (file{"a", 2}) {
			t.Errorf("%q: got %+v and %v", text, got, err)
		}
	}
}

func TestAnErrorNamesTheFileAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":             "the file is empty",
		"name: a\n---\ncount: 2":  "line 3: a second document begins",
		"name: a\n\tcount: 2":     "check the indentation",
		"name: a\nconut: 2":       "conut",
		"name: a\ncount: several": "count",
	} {
		_, err := Decode("f.yaml", []byte(text), &file{})
		if err == nil || !strings.Contains(err.Error(), "f.yaml") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

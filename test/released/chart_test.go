package released

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const currentChart = "../../deploy/charts/gpu-metrics-adapter"

type chart struct {
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	files      map[string]string
}

func readChart(t *testing.T, folder string) chart {
	t.Helper()
	c := chart{files: map[string]string{}}
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			c.files[path] = string(readFile(t, filepath.Join(folder, path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(c.files["Chart.yaml"]), &c); err != nil || c.Version == "" {
		t.Fatalf("%s has no version: %v", folder, err)
	}
	return c
}

func (c chart) reusesVersionOf(released chart) bool {
	return c.Version == released.Version && !maps.Equal(c.files, released.files)
}

// The version is also the image's tag. If it stays the same, helm upgrade replaces no pod.
func TestAChangedChartHasANewVersion(t *testing.T) {
	current := readChart(t, currentChart)
	if current.AppVersion != "v"+current.Version {
		t.Errorf("the chart's version is %s, and its appVersion is %s", current.Version, current.AppVersion)
	}
	for _, release := range releases(t) {
		if current.reusesVersionOf(readChart(t, release+"/chart")) {
			t.Errorf("the chart differs from that in %s, and both are %s: raise version and appVersion, and run make manifests", release, current.Version)
		}
	}
	if !strings.Contains(string(readFile(t, "../../CHANGELOG.md")), fmt.Sprintf("\n## %s\n", current.Version)) {
		t.Errorf("CHANGELOG.md has no section for %s", current.Version)
	}
}

// The first two releases have different charts, and both are 0.1.0.
func TestAReusedVersionIsFound(t *testing.T) {
	earlier, later := readChart(t, first+"chart"), readChart(t, second+"chart")
	if !later.reusesVersionOf(earlier) {
		t.Error("a changed chart may keep its version")
	}
	if later.reusesVersionOf(later) {
		t.Error("an unchanged chart may not keep its version")
	}
}

//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

const (
	// The helpers in this file need no cluster, so they run in this package's folder.
	projectRoot  = "../../"
	currentChart = projectRoot + lab.Chart
	// releasedChart is a path from the project's folder, as lab.Chart is.
	releasedChart = "test/released/testdata/9d4c778/chart"
	// renderedName is that of the main objects that renderChart gives.
	renderedName = "r-gpu-metrics-adapter"
)

// rendering is the objects that a chart gives, by "Kind/name".
type rendering map[string]*unstructured.Unstructured

// renderChart renders the release "r" in the namespace "home".
func renderChart(chart, values string, args ...string) (rendering, error) {
	command := exec.CommandContext(ctx, projectRoot+".tools/bin/helm", "template", "r", chart, "-n", "home", "-f", "testdata/chart-values.yaml", "-f", "-")
	command.Args = append(command.Args, args...)
	command.Stdin = strings.NewReader(values)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &stderr)
	}
	return parseRendering(string(output))
}

func parseRendering(manifests string) (rendering, error) {
	objects := rendering{}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		if object.Object != nil {
			objects[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

func mustRender(t *testing.T, chart, values string, args ...string) rendering {
	t.Helper()
	objects, err := renderChart(chart, values, args...)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// typed returns the object under a key, and ends the test if there is none.
func typed[T any](t *testing.T, objects rendering, key string) *T {
	t.Helper()
	if objects[key] == nil {
		t.Fatalf("the chart gives no %s", key)
	}
	result := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[key].Object, result, true); err != nil {
		t.Fatal(err)
	}
	return result
}

// chartWith returns a copy of the current chart in which one file has other contents.
func chartWith(t *testing.T, file string, contents []byte) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(currentChart)); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, file), contents, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

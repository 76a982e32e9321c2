package attribution_test

import (
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// Each file's series have the labels that its platform is documented to give. The second is of another cluster.
func TestPlatformValuesSelectTheirSeries(t *testing.T) {
	const (
		gke = "UTIL{UUID=a,cluster=CLUSTER,job=gke-managed-dcgm-exporter,+web} 60\n\tUTIL{UUID=b,cluster=other,+web} 0"
		arn = "clusterArn=arn:aws:eks:REGION:ACCOUNT:cluster/"
	)
	byFile := map[string]string{
		"aks.yaml": "UTIL{uuid=a,cluster=CLUSTER,node=node-1,job=dcgm-exporter-with-pods,+web} 60\n\tUTIL{uuid=b,cluster=other,+web} 0" +
			"\n\tUTIL{gpu=0,cluster=CLUSTER,instance=node-1,job=dcgm-exporter} 60",
		"eks.yaml":           "UTIL{UUID=a," + arn + "CLUSTER,node=node-1,+web} 60\n\tUTIL{UUID=b," + arn + "other,+web} 0",
		"gke-standard.yaml":  gke,
		"gke-autopilot.yaml": gke,
		"gpu-operator.yaml":  "UTIL{UUID=a,job=nvidia-dcgm-exporter-dra,@web} 40\n\tUTIL{UUID=b,job=nvidia-dcgm-exporter,@web} 80\n\tUTIL{UUID=c,job=forged,@web} 0",
		"openshift.yaml":     "UTIL{UUID=a,namespace=nvidia-gpu-operator,pod=nvidia-dcgm-exporter-x,prometheus=openshift-monitoring/k8s,@web} 60",
		"tke.yaml":           "pod_core_usage{card=0,cluster=CLUSTER,namespace=team,pod_name=web} 60\n\tpod_core_usage{card=1,cluster=other,namespace=team,pod_name=web} 0",
	}
	files, _ := filepath.Glob("../../../deploy/values/*.yaml")
	if len(files) != len(byFile) {
		t.Fatalf("there are %d values files, and series for %d", len(files), len(byFile))
	}
	scenarios := map[string]scene.Scenario{}
	for _, file := range files {
		scenarios[filepath.Base(file)] = scene.Scenario{Series: byFile[filepath.Base(file)], Choose: choicesOf(t, file), Want: scene.Want{"web": "60"}}
	}
	scene.Run(t, scenarios)
}

func choicesOf(t *testing.T, file string) func(*dialect.Choices) {
	var values struct {
		Prometheus     struct{ Match, ExporterMatch []string }
		EnableDialects []string
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = yaml.Unmarshal(text, &values)
	}
	if err != nil {
		t.Fatal(err)
	}
	parse := func(texts []string) (matchers []dialect.Matcher) {
		for _, text := range texts {
			matcher, err := dialect.ParseMatcher(text)
			if err != nil {
				t.Fatal(err)
			}
			matchers = append(matchers, matcher)
		}
		return matchers
	}
	match, exporterMatch := parse(values.Prometheus.Match), parse(values.Prometheus.ExporterMatch)
	return func(choices *dialect.Choices) {
		choices.Match, choices.ExporterMatch, choices.Enable = match, exporterMatch, values.EnableDialects
	}
}

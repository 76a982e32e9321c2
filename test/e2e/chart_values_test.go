//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// everyObject turns on each optional object of the chart.
var everyObject = []string{"--api-versions", "monitoring.coreos.com/v1", "--set", "forwarding.enabled=true,networkPolicy.enabled=true"}

// json has sorted keys and no spaces, so that a test can look for a phrase in it.
func (r rendering) json(t *testing.T) string {
	t.Helper()
	text, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestChartValuesTakeEffect(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		values     string
		has, lacks []string
	}{
		{
			values: `{}`,
			has:    []string{`"maxSurge":1,"maxUnavailable":0`, `"spec":{"maxUnavailable":1,`, `"topologyKey":"topology.kubernetes.io/zone"`},
			lacks:  []string{"--v=", "dnsPolicy"},
		},
		{
			// A key with nothing after it is null, which Helm removes.
			values: `{config: null, secrets: null, podLabels: null, podAnnotations: null, apiService: {annotations: null}, rbac: {extraClusterRoles: null}}`,
			has:    []string{`"Deployment/` + renderedName},
		},
		{
			values: `{nameOverride: short, namespaceOverride: away}`,
			has:    []string{`"Deployment/r-short"`, `"app.kubernetes.io/name":"short"`, "r-short.away.svc", `"away/r-short"`},
			lacks:  []string{"home", `"app.kubernetes.io/name":"gpu-metrics-adapter`},
		},
		{
			values: `{serviceAccount: {name: mine}}`,
			has:    []string{`"ServiceAccount/mine"`, `"serviceAccountName":"mine"`, `{"kind":"ServiceAccount","name":"mine"`},
			lacks:  []string{`"kind":"ServiceAccount","name":"r-`, `"serviceAccountName":"r-`},
		},
		{
			values: `{serviceAccount: {create: false, name: mine}, rbac: {create: false}, podDisruptionBudget: {enabled: false}}`,
			has:    []string{`"serviceAccountName":"mine"`},
			lacks:  []string{`"ServiceAccount/`, "rbac.authorization.k8s.io/v1", `"PodDisruptionBudget/`},
		},
		{
			values: `{podDisruptionBudget: {minAvailable: 50%, unhealthyPodEvictionPolicy: IfHealthyBudget}, updateStrategy: {type: Recreate}}`,
			has:    []string{`"minAvailable":"50%"`, "IfHealthyBudget", `"strategy":{"type":"Recreate"}`},
			lacks:  []string{"maxUnavailable"},
		},
		{
			values: `{podDisruptionBudget: {maxUnavailable: 0}, logLevel: 4, hostNetwork: true, port: 10260, dnsPolicy: Default, shutdownDelay: 1m0.5s}`,
			has:    []string{`"spec":{"maxUnavailable":0,`, `"--v=4"`, `"dnsPolicy":"Default"`, `"terminationGracePeriodSeconds":91`},
		},
		{
			values: `{securityContext: {readOnlyRootFilesystem: false, runAsUser: 7}}`,
			has:    []string{`{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":false,"runAsUser":7}`},
		},
		{
			values: `{extraVolumes: [{name: data, emptyDir: {}}], extraVolumeMounts: [{name: data, mountPath: /data}]}`,
			has:    []string{`{"emptyDir":{},"name":"data"}`, `{"mountPath":"/data","name":"data"}`},
		},
		{
			values: `{topologySpreadConstraints: [{topologyKey: rack}, {topologyKey: row, labelSelector: {matchLabels: {a: b}}}]}`,
			has:    []string{`"gpu-metrics-adapter"}},"topologyKey":"rack"`, `{"a":"b"}},"topologyKey":"row"`},
			lacks:  []string{"topology.kubernetes.io/zone"},
		},
		{
			values: `{global: {imageRegistry: mirror.example, ofTheParentChart: 1}, image: {repository: team/adapter, tag: v1}}`,
			has:    []string{`"mirror.example/team/adapter:v1"`},
			lacks:  []string{`"team/adapter`},
		},
		{
			values: `{global: {imageRegistry: mirror.example/cache/}, image: {repository: "origin.example:5000/team/adapter", tag: v1}}`,
			has:    []string{`"mirror.example/cache/team/adapter:v1"`},
		},
		{
			values: `{prometheus: {url: "http://$(HOST):$(PORT)"}, extraArgs: ["--window=$(WINDOW)"], window: 1h}`,
			has:    []string{"--prometheus-url=http://$(HOST):$(PORT)"},
		},
	} {
		text := mustRender(t, currentChart, c.values, everyObject...).json(t)
		for _, phrase := range c.has {
			if !strings.Contains(text, phrase) {
				t.Errorf("%s does not give %s", c.values, phrase)
			}
		}
		for _, phrase := range c.lacks {
			if strings.Contains(text, phrase) {
				t.Errorf("%s gives %s", c.values, phrase)
			}
		}
	}
}

func TestChartLabels(t *testing.T) {
	t.Parallel()
	objects := mustRender(t, currentChart, `{commonLabels: {team: ml, app.kubernetes.io/name: wrong}}`, everyObject...)
	for key, object := range objects {
		if object.GetLabels()["team"] != "ml" {
			t.Errorf("%s lacks the common label", key)
		}
		object.SetLabels(nil)
	}
	if count := strings.Count(objects.json(t), `"team":"ml"`); count != 1 {
		t.Errorf("the common label is in %d other places, want it only in the pod template", count)
	}

	objects = mustRender(t, currentChart, `{commonLabels: {app.kubernetes.io/name: gpu-metrics-adapter, app.kubernetes.io/instance: wrong}}`)
	selector := labels.SelectorFromSet(typed[corev1.Service](t, objects, "Service/"+renderedName).Spec.Selector)
	adapterPod := typed[appsv1.Deployment](t, objects, "Deployment/"+renderedName).Spec.Template
	testPod := typed[corev1.Pod](t, objects, "Pod/"+renderedName+"-test")
	if !selector.Matches(labels.Set(adapterPod.Labels)) || selector.Matches(labels.Set(testPod.Labels)) {
		t.Errorf("%s must select %v, and not %v", selector, adapterPod.Labels, testPod.Labels)
	}
}

// With --reuse-values, Helm puts the released chart's values.yaml in place of the current one.
func TestChartDefaultsSurviveReusedValues(t *testing.T) {
	t.Parallel()
	releasedValues, err := os.ReadFile(projectRoot + releasedChart + "/values.yaml")
	if err != nil {
		t.Fatal(err)
	}
	reusing := chartWith(t, "values.yaml", releasedValues)
	for _, values := range []string{`{}`, `{podDisruptionBudget: {minAvailable: 1}, securityContext: {runAsUser: 7}}`} {
		got := mustRender(t, reusing, values, everyObject...)
		want := mustRender(t, currentChart, values, everyObject...)
		if len(got) != len(want) {
			t.Errorf("%s: got %d objects, want %d", values, len(got), len(want))
		}
		for key := range want {
			if !reflect.DeepEqual(got[key], want[key]) {
				t.Errorf("%s: got %v, want %v", values, got[key], want[key])
			}
		}
	}
}

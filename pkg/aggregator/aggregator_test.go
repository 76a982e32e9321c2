package aggregator_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// The stages have their own tests. These check that the released face reaches each of them.

var web = gpu.Ref{Namespace: fixture.Namespace, Name: "web"}

func viewOf(w *scene.World) *aggregator.View {
	return &aggregator.View{Snapshot: w.Snapshot, Cluster: w.Mirror, Rules: aggregator.DefaultRules(), Now: w.Now}
}

func TestViewReadsEachKindOfObject(t *testing.T) {
	w := scene.Scenario{
		Pods:   scene.Pods{"web": nil, "silent": scene.With(fixture.On("node-2"))},
		Config: "signals: [{name: q, series: depth, object: {kind: Deployment, name_label: backend}}]",
		Series: "UTIL{UUID=a,Hostname=node-1,@web} 80\n\tUTIL{UUID=b,Hostname=node-1} 0\n\tdepth{backend=web,+gateway} 4",
	}.Build(t)
	view, pods := viewOf(w), w.Mirror.Pods(fixture.Namespace, labels.Everything())
	metric, _ := w.Catalog.Metric(gpu.UtilizationMetric)
	q := aggregator.NewQuery(metric, view.Rules)

	pod := view.Pod(w.Mirror.Pod(web), q)
	if pod.Value != 80 || pod.At != w.Now || len(pod.Devices) != 1 {
		t.Fatalf("the pod reads %+v", pod)
	}
	if d := pod.Devices[0]; d.Device.UUID != "a" || d.Source.Dialect != "dcgm" || d.Value != 80 || len(d.Window) != 4 {
		t.Errorf("its device reads %+v", d)
	}
	group := view.Group(pods, w.Query(t, gpu.UtilizationMetric, "pods=sum"))
	if group.Value != 160 || group.Filled != 1 || len(group.Members) != 2 || group.Members[0].Omitted != gpu.NoSeries {
		t.Errorf("the group reads %+v", group)
	}
	if node := view.Node(fixture.Node, q); node.Value != 40 {
		t.Errorf("the node reads %+v", node)
	}
	if outside := view.Outside(web, w.Query(t, "q", "")); outside.Value != 4 {
		t.Errorf("the gateway reads %+v", outside)
	}
	if reason := view.Diagnose(pods[0], metric, gpu.NoSeries); reason != gpu.NoExporter {
		t.Errorf("the silent pod's reason is %s", reason)
	}
	if reason := view.DiagnoseNode("node-2", metric); reason != gpu.NoExporter {
		t.Errorf("the silent node's reason is %s", reason)
	}
}

func TestDemandIsOfPodsAlone(t *testing.T) {
	w := scene.Scenario{Series: "UTIL{UUID=a,@web} 80"}.Build(t)
	view, q := viewOf(w), w.Query(t, "gpu_demand", "")
	if pod := view.Pod(w.Mirror.Pod(web), q); pod.Value != 80 || pod.Terms == nil || pod.Terms.Busy != 80 {
		t.Errorf("the pod reads %+v", pod)
	}
	if outside := view.Outside(web, q); outside.Omitted != gpu.NoPods {
		t.Errorf("from outside it reads %+v, want NoPods", outside)
	}
}

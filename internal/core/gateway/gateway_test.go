package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/pools"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// pod has the labels, and serves the model "m" unless an option says otherwise.
func pod(pairs string, options ...fixture.PodOption) []fixture.PodOption {
	set, _ := labels.ConvertSelectorToLabelsMap(pairs)
	labelled := scene.Edit(func(pod *corev1.Pod) { pod.Labels = set })
	return slices.Concat(labelled, []fixture.PodOption{serving("m")}, options)
}

func serving(model string) fixture.PodOption {
	return func(pod *corev1.Pod, _ time.Time) { pod.Spec.Containers[0].Args = []string{"--model=" + model} }
}

func in(namespace string) fixture.PodOption {
	return func(pod *corev1.Pod, _ time.Time) { pod.Namespace = namespace }
}

func ofRouter(pod *corev1.Pod, _ time.Time) {
	pod.OwnerReferences = fixture.OwnedBy("StatefulSet", "router")
}

func withoutGPU(pod *corev1.Pod, _ time.Time) { pod.Spec.Containers[0].Resources.Limits = nil }

// frontOfWeb finds the gateway of the pod "web". Each picker names a Service, and gets a pool that selects app=web.
func frontOfWeb(t *testing.T, s scene.Scenario, pickers ...string) (*gateway.Front, *scene.World) {
	t.Helper()
	w := s.Build(t)
	for _, signal := range gateway.Signals() {
		w.Load(signal)
	}
	list := pools.List{}
	for _, picker := range pickers {
		w.Mirror.Put(cluster.Service, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, Name: picker},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": picker}},
		})
		pool := pools.Pool{Selector: labels.SelectorFromSet(labels.Set{"app": "web"}), Picker: picker}
		list[fixture.Namespace] = append(list[fixture.Namespace], pool)
	}
	gateways := gateway.Map{Cluster: w.Mirror, Pools: list, Kinds: w.Catalog.Gateways()}
	return gateways.Find(&w.View, w.Mirror.Pod(gpu.Ref{Namespace: fixture.Namespace, Name: "web"}), "web"), w
}

func namesOf(pods []*cluster.Pod) string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestFind(t *testing.T) {
	const (
		graph           = "nvidia.com/dynamo-graph-deployment-name="
		frontend        = ",nvidia.com/dynamo-component-type=frontend"
		routerElsewhere = "router_cpu_usage_percent{namespace=edge,pod=router} 1"
	)
	web := pod("app=web")
	for name, c := range map[string]struct {
		scene.Scenario
		pickers []string
		want    string
	}{
		"no gateway": {Scenario: scene.Scenario{Pods: scene.Pods{"web": web}}, want: "none"},
		"two pools name one picker": {
			Scenario: scene.Scenario{Pods: scene.Pods{"web": web, "epp": pod("app=epp")}},
			pickers:  []string{"epp", "epp"}, want: "endpoint-picker: epp before web",
		},
		"two pools name two pickers": {
			Scenario: scene.Scenario{Pods: scene.Pods{"web": web, "epp": pod("app=epp"), "old": pod("app=old")}},
			pickers:  []string{"epp", "old"}, want: "endpoint-picker: epp old before web",
		},
		"Dynamo's frontend of the same graph": {
			Scenario: scene.Scenario{Pods: scene.Pods{"web": pod(graph + "g"), "ours": pod(graph + "g" + frontend), "theirs": pod(graph + "h" + frontend)}},
			want:     "dynamo: ours before web",
		},
		"Dynamo's planner serves no request": {
			Scenario: scene.Scenario{Pods: scene.Pods{"web": pod(graph + "g"), "ours": pod(graph + "g" + frontend), "planner": pod(graph+"g", withoutGPU)}},
			want:     "dynamo: ours before web",
		},
		"a frontend is not behind itself": {Scenario: scene.Scenario{Pods: scene.Pods{"web": pod(graph + "g" + frontend)}}, want: "none"},
		"a router, and its sibling that is not scraped": {
			Scenario: scene.Scenario{
				Pods:   scene.Pods{"web": web, "r0": pod("app=router", ofRouter), "r1": pod("app=router", ofRouter)},
				Series: "router_cpu_usage_percent{+r0} 1",
			},
			want: "production-stack: r0 r1 before web",
		},
		"a router counts once while its siblings load": {
			Scenario: scene.Scenario{
				Pods: scene.Pods{
					"web": web, "r0": pod("app=router", ofRouter),
					"r1": pod("app=router", ofRouter, fixture.Started(time.Minute), fixture.Turned(false, time.Minute)),
					"r2": pod("app=router", ofRouter, fixture.Started(time.Minute), fixture.Turned(false, time.Minute)),
				},
				Series: "router_cpu_usage_percent{+r0} 1\nrouter_cpu_usage_percent{+r1} 1\nrouter_cpu_usage_percent{+r2} 1",
			},
			want: "production-stack: r0 before web",
		},
		"a router in another namespace": {
			Scenario: scene.Scenario{Pods: scene.Pods{"web": web, "router": pod("app=router", in("edge"))}, Series: routerElsewhere},
			want:     "none",
		},
		"and the operator allows it": {
			Scenario: scene.Scenario{
				Pods: scene.Pods{"web": web, "router": pod("app=router", in("edge"))}, Series: routerElsewhere,
				Config: "gateways: [{name: production-stack, namespace: edge}]",
			},
			want: "production-stack: router before web",
		},
		"a canary shares a gateway of the config file, and another model does not": {
			Scenario: scene.Scenario{
				Pods:   scene.Pods{"web": web, "canary": web, "other": pod("app=web", serving("n")), "router": pod("app=router")},
				Config: "gateways: [{name: own, pods: {app: router}, serves: {app: web}, model_label: model, witness: {series: alive}, arrived: {series: asked}}]",
			},
			want: "own: router before canary web",
		},
	} {
		got := "none"
		if front, _ := frontOfWeb(t, c.Scenario, c.pickers...); front != nil {
			got = fmt.Sprintf("%s: %s before %s", front.Kind.Name, namesOf(front.Pods), namesOf(front.Members))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// The samples are 15 seconds apart, and the last 30 seconds are read.
func TestRead(t *testing.T) {
	const (
		scrapes = " 1 1 1 1 1 1 1 1 1 1 1 1"
		witness = "llm_d_epp_ready_endpoints{+epp}" + scrapes
		sent    = "\nllm_d_epp_request_total{+epp,target_model_name=m"
		held    = "\nllm_d_epp_flow_control_queue_size{+epp,target_model_name=m}"
	)
	for name, c := range map[string]struct {
		series string
		// started is how long ago the picker started, if that was lately.
		started time.Duration
		want    gateway.Traffic
	}{
		"a steady counter":   {series: witness + sent + "} 0 30 60", want: gateway.Traffic{Served: 2, WasAsked: true}},
		"an idle counter":    {series: witness + sent + "} 7"},
		"a counter is born":  {series: witness + sent + "} _ 30", want: gateway.Traffic{Served: 1, WasAsked: true}},
		"a queue is deleted": {series: witness + held + " 9 9" + scene.Silent},
		"a reset loses the queue": {
			series: witness + sent + "} 900 930 30" + held + " 90 90 0",
			want:   gateway.Traffic{Served: 2, WasAsked: true},
		},
		"a counter is deleted, and born again with its old value": {
			series: witness + sent + "} 1 1 _ _ _ _ _ _ 1",
			want:   gateway.Traffic{WasAsked: true},
		},
		"a counter misses one scrape": {series: witness + sent + "} 1 1 _ 1"},
		"the first scrape after a restart has a request": {
			series: witness + sent + "} 10 10 10 10", started: 10 * time.Second,
			want: gateway.Traffic{Served: 1, WasAsked: true},
		},
		"the first scrape of an old picker has a count": {series: "llm_d_epp_ready_endpoints{+epp} _ 1" + sent + "} _ 900"},
		"the first scrape of an old picker has a queue": {
			series: "llm_d_epp_ready_endpoints{+epp} _ 1" + held + " _ 3",
			want:   gateway.Traffic{Held: 3, WasAsked: true},
		},
		"a queue with no model label": {
			series: "inference_pool_ready_pods{+epp} 1\ninference_extension_flow_control_queue_size{+epp,priority=0} 3",
			want:   gateway.Traffic{Held: 3, WasAsked: true},
		},
		"the oldest names": {
			series: "inference_pool_ready_pods{+epp} 1\ninference_model_request_total{+epp,target_model_name=m} 0 30 60" +
				"\ninference_model_request_error_total{+epp,target_model_name=m,error_code=InferencePoolResourceExhausted} 0 15 30",
			want: gateway.Traffic{Served: 2, Shed: 1, WasAsked: true},
		},
		"two jobs scrape it": {
			series: "llm_d_epp_ready_endpoints{+epp,job=a} 1\nllm_d_epp_ready_endpoints{+epp,job=b} 1" + sent + ",job=a} 0 30 60" + sent + ",job=b} 0 30 60",
			want:   gateway.Traffic{Served: 2, WasAsked: true},
		},
		"its target has got another address": {
			series: "llm_d_epp_ready_endpoints{+epp,instance=new} 1 1 1 1 1 1 1 1 1" +
				sent + ",instance=old} 1 2 3 4 5 6 7 8 9 10 11 12" + scene.Silent + sent + ",instance=new} 30 60 90 120 150 180 210 240 270",
			want: gateway.Traffic{Served: 2, WasAsked: true},
		},
		"a pod of that name in another namespace": {series: witness + "\nllm_d_epp_request_total{namespace=edge,pod=epp,target_model_name=m} 0 30 60"},
	} {
		picker := pod("app=epp", withoutGPU)
		if c.started > 0 {
			picker = append(picker, fixture.Started(c.started), fixture.Turned(true, c.started))
		}
		front, w := frontOfWeb(t, scene.Scenario{Pods: scene.Pods{"web": pod("app=web"), "epp": picker}, Series: c.series}, "epp")
		got := front.Read(&w.View, 30*time.Second, 0)
		if !front.IsWhole(got) || describe(got) != describe(c.want) {
			t.Errorf("%s: got %s from %d pods, want %s", name, describe(got), got.Scraped, describe(c.want))
		}
	}
}

func describe(t gateway.Traffic) string {
	return fmt.Sprintf("served %.2f, shed %.2f, growth %.2f, held %.0f, asked %t", t.Served, t.Shed, t.Growth, t.Held, t.WasAsked)
}

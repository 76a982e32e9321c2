package offered_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/pools"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// behind is the StatefulSet "web" behind a gateway.
type behind struct {
	// pods are the workload's. others are the gateway's, and those of other workloads. They default to the picker "epp".
	pods, others   scene.Pods
	config, series string
	// replicas is the workload's size, if it has no pod in service.
	replicas int
	// question is a metric and its options. want is a whole number or a reason.
	question, want string
}

func labelled(pairs string, more ...fixture.PodOption) []fixture.PodOption {
	set, _ := labels.ConvertSelectorToLabelsMap(pairs)
	return append(more, scene.Edit(func(pod *corev1.Pod) { pod.Labels = set })...)
}

func (b behind) read(t *testing.T) string {
	t.Helper()
	if b.others == nil {
		b.others = scene.Pods{"epp": labelled("app=epp")}
	}
	all := maps.Clone(b.others)
	maps.Copy(all, b.pods)
	w := scene.Scenario{Pods: all, Config: b.config, Series: b.series}.Build(t)
	for _, signal := range gateway.Signals() {
		w.Load(signal)
	}
	w.Mirror.Put(cluster.Service, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, Name: "epp"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "epp"}},
	})
	list := pools.List{fixture.Namespace: {{Selector: labels.SelectorFromSet(labels.Set{"app": "web"}), Picker: "epp"}}}
	aggregator := rollup.Aggregator{View: w.View, Offered: offered.Reader{Gateways: gateway.Map{Cluster: w.Mirror, Pools: list, Kinds: w.Catalog.Gateways()}}}

	group := rollup.Group{Role: kinds.Replicas, Name: offered.Name{Kind: cluster.StatefulSet, Ref: gpu.Ref{Namespace: fixture.Namespace, Name: "web"}}}
	for name := range b.pods {
		group.Pods = append(group.Pods, w.Mirror.Pod(gpu.Ref{Namespace: fixture.Namespace, Name: name}))
	}
	if !slices.ContainsFunc(group.Pods, (*cluster.Pod).InService) {
		servesM := scene.Edit(func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Args = []string{"--model=m"}
			pod.Status = corev1.PodStatus{}
		})
		group.Blueprint = &lookup.Blueprint{Pod: cluster.TrimPod(fixture.Pod("", scene.Now, servesM...)), Replicas: b.replicas}
	}
	metric, options, _ := strings.Cut(cmp.Or(b.question, "gpu_demand capacity=64,pods=total"), " ")
	reading := aggregator.Group(group, w.Query(t, metric, options))
	return cmp.Or(string(reading.Omitted), fmt.Sprintf("%.0f", reading.Value))
}

func checkBehind(t *testing.T, cases map[string]behind) {
	t.Helper()
	for name, c := range cases {
		if got := c.read(t); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// line is a series of ten minutes. Its value is given by the seconds before now.
func line(series string, valueAt func(ago float64) float64) string {
	text := "\n\t" + series
	for ago := 600.0; ago >= 0; ago -= fixture.Step.Seconds() {
		text += fmt.Sprint(" ", valueAt(ago))
	}
	return text
}

func rising(perSecond float64) func(float64) float64 {
	return func(ago float64) float64 { return perSecond * (600 - ago) }
}

// picker is a pod that reads one server, sends it 10 requests a second, sheds so many, and holds the others.
func picker(pod string, shed float64, held func(ago float64) float64) string {
	of := "{+" + pod + ",target_model_name=m"
	return line("llm_d_epp_ready_endpoints{+"+pod+"}", always(9)) +
		line("llm_d_epp_request_total"+of+"}", rising(10)) +
		line("llm_d_epp_request_error_total"+of+",error_code=ResourceExhausted}", rising(shed)) +
		line("llm_d_epp_flow_control_queue_size"+of+"}", held)
}

func fullPod() string {
	return steady("web", 64).with(func(e *engine) { e.batches = slices.Repeat([]float64{64}, 45) }).String()
}

func TestDemandIncludesWhatTheGatewayHoldsBack(t *testing.T) {
	web := scene.Siblings("web")
	full, light := fullPod(), steady("web", 8).String()
	threefold := picker("epp", 0, rising(20))
	oldNames := strings.NewReplacer("llm_d_epp_ready_endpoints", "inference_pool_ready_pods",
		"llm_d_epp_flow", "inference_extension_flow", "llm_d_epp_", "inference_objective_").Replace(threefold)
	twoPickers := scene.Pods{"epp": labelled("app=epp"), "epp2": labelled("app=epp")}
	checkBehind(t, map[string]behind{
		"it holds nothing":              {pods: web, series: light + picker("epp", 0, always(0)), want: "30"},
		"three times as much arrives":   {pods: web, series: full + threefold, want: "350"},
		"under the older names":         {pods: web, series: full + oldNames, want: "350"},
		"under both names":              {pods: web, series: full + threefold + oldNames, want: "350"},
		"two replicas add up":           {pods: web, others: twoPickers, series: full + threefold + picker("epp2", 0, always(0)), want: "250"},
		"a standing queue is a backlog": {pods: web, series: full + picker("epp", 0, always(120)), want: "120"},
		"requests time out in a queue":  {pods: web, series: full + picker("epp", 30, always(2400)), want: "450"},
		"refused clients try again":     {pods: web, series: full + picker("epp", 500, always(120)), want: "220"},
		"a quota refuses requests":      {pods: web, series: light + picker("epp", 500, always(0)), want: "30"},
		"another pod has those series":  {pods: web, series: light + picker("web", 0, rising(20)), want: "30"},
		"it cannot read the pods": {
			pods: web, series: light + threefold + line("llm_d_epp_flow_control_stale_endpoints{+epp}", always(1)), want: "GatewayBlind",
		},
		"the held requests": {pods: web, series: full + picker("epp", 0, always(120)), question: "inference_gateway_requests_held", want: "120"},
		"with a replica that is not scraped": {
			pods: web, others: twoPickers, series: full + threefold, question: "inference_gateway_requests_held", want: "GatewayNotScraped",
		},
	})
}

// Work for three pods is about 150 for each of two, and the backlog adds 50.
func TestNewPodsAreNotAskedForTwice(t *testing.T) {
	newcomer := labelled("app=web", fixture.Started(time.Minute), fixture.Turned(true, time.Second))
	checkBehind(t, map[string]behind{
		"a second pod has just turned Ready": {
			pods: scene.Siblings("web"), others: scene.Pods{"epp": labelled("app=epp"), "new": newcomer},
			series: fullPod() + picker("epp", 0, rising(20)), want: "205",
		},
	})
}

// Clients time out at about the same moment as the gateway would drop them. It then dispatches nearly all, and the pod finishes a third.
func TestADispatchThatNoPodFinishesIsNotServed(t *testing.T) {
	pod := fullPod() + line("vllm:request_success_total{+web}", rising(10.0/3))
	checkBehind(t, map[string]behind{
		"a queue stands": {pods: scene.Siblings("web"), series: pod + picker("epp", 0, always(600)), want: "346"},
		"none does":      {pods: scene.Siblings("web"), series: pod + picker("epp", 0, always(0)), want: "99"},
	})
}

// The pod finishes 20 requests a second, the picker that is read has sent it 10, and its queue gains 20.
func TestWhatAMissingReplicaSentCountsAsServed(t *testing.T) {
	series := fullPod() + line("vllm:request_success_total{+web}", rising(20)) + picker("epp", 0, rising(20))
	beside := func(other ...fixture.PodOption) scene.Pods {
		return scene.Pods{"epp": labelled("app=epp"), "epp2": labelled("app=epp", other...)}
	}
	web := scene.Siblings("web")
	checkBehind(t, map[string]behind{
		"it is not scraped":                       {pods: web, others: beside(), series: series, want: "250"},
		"it has just failed":                      {pods: web, others: beside(fixture.Turned(false, 10*time.Second)), series: series, want: "250"},
		"it has never served":                     {pods: web, others: beside(fixture.Started(10*time.Second), fixture.Turned(false, 10*time.Second)), series: series, want: "350"},
		"it failed long ago":                      {pods: web, others: beside(fixture.Turned(false, 10*time.Minute)), series: series, want: "350"},
		"there is none, so a call has two inputs": {pods: web, series: series, want: "350"},
	})
}

func TestABriefQueueIsNoOverload(t *testing.T) {
	web := scene.Siblings("web")
	fromLastScrape := func(before, now float64) func(float64) float64 {
		return func(ago float64) float64 {
			if ago == 0 {
				return now
			}
			return before
		}
	}
	oneWaits := steady("web", 8).with(func(e *engine) { e.waiting = always(1) }).String()
	dispatchesPause := func(ago float64) float64 { return rising(10)(max(ago, 15)) }
	paused := line("llm_d_epp_ready_endpoints{+epp}", always(1)) +
		line("llm_d_epp_request_total{+epp,target_model_name=m}", dispatchesPause) +
		line("llm_d_epp_flow_control_queue_size{+epp,target_model_name=m}", fromLastScrape(0, 150))
	checkBehind(t, map[string]behind{
		"a second's requests are held":         {pods: web, series: oneWaits + picker("epp", 0, fromLastScrape(0, 10)), want: "33"},
		"a full pod takes in none for a while": {pods: web, series: fullPod() + paused, want: "164"},
	})
}

func TestARoleDoesNotShrinkWhileTheOtherIsFull(t *testing.T) {
	others := scene.Pods{"epp": labelled("app=epp"), "reader": labelled("app=web,llm-d.ai/role=prefill")}
	prefill := func(waiting func(float64) float64) string {
		return line("vllm:num_requests_running{+reader}", always(4)) + line("vllm:num_requests_waiting{+reader}", waiting)
	}
	decode := steady("web", 8).String() + picker("epp", 0, always(0))
	shedding := func(perSecond, held float64) string {
		return steady("web", 8).String() + picker("epp", perSecond, always(held)) + prefill(always(5))
	}
	checkBehind(t, map[string]behind{
		"half of the requests pile up there": {pods: scene.Siblings("web"), others: others, series: decode + prefill(rising(5)), want: "60"},
		"clients give up there":              {pods: scene.Siblings("web"), others: others, series: decode + prefill(always(50)), want: "Starved"},
		"the gateway is not scraped":         {pods: scene.Siblings("web"), others: others, series: steady("web", 8).String() + prefill(always(50)), want: "Starved"},
		"a burst from the gateway's queue":   {pods: scene.Siblings("web"), others: others, series: steady("web", 8).String() + picker("epp", 10, always(20)) + prefill(rising(9)), want: "61"},
		"the gateway sheds half":             {pods: scene.Siblings("web"), others: others, series: shedding(10, 20), want: "61"},
		"it sheds more than counts":          {pods: scene.Siblings("web"), others: others, series: shedding(40, 50), want: "Starved"},
	})
}

func TestSleepAndWake(t *testing.T) {
	witness := line("llm_d_epp_ready_endpoints{+epp}", always(0))
	const refused = "\n\tllm_d_epp_request_error_total{+epp,error_code=ServiceUnavailable,target_model_name="
	loading := scene.Pods{"web": scene.With(fixture.Started(time.Minute), fixture.Turned(false, time.Minute))}
	idle := "\n\tvllm:num_requests_running{+web} 0\n\tvllm:num_requests_waiting{+web} 0"
	router := scene.Pods{"router": labelled("app=router")}
	checkBehind(t, map[string]behind{
		"nothing is asked for":             {series: witness, want: "0"},
		"the gateway is not scraped":       {series: witness + scene.Silent, want: "GatewayNotScraped"},
		"a counter is born at 1":           {series: witness + refused + "m} _ 1", want: "1"},
		"a request is held":                {series: witness + "\n\tllm_d_epp_flow_control_queue_size{+epp,target_model_name=m} _ 1", want: "1"},
		"a request for another model":      {series: witness + refused + "made-up} _ 1", want: "0"},
		"a request of long ago":            {series: witness + line(strings.TrimSpace(refused)+"m}", always(1)), want: "0"},
		"the pod that it woke still loads": {pods: loading, replicas: 1, series: witness, want: "1"},
		"several pods restart":             {pods: loading, replicas: 4, series: witness + refused + "m} _ 1", want: "NotReady"},
		"several pods start, as the cached size does not yet say": {
			pods: scene.Pods{"web": loading["web"], "web2": loading["web"]}, replicas: 1, series: witness + refused + "m} _ 1", want: "NotReady",
		},
		"an idle pod may sleep":              {pods: scene.Siblings("web"), series: idle + line("llm_d_epp_ready_endpoints{+epp}", always(1)), want: "0"},
		"but not if nothing could wake it":   {pods: scene.Siblings("web"), series: idle, want: "1"},
		"one of two replicas is not scraped": {others: scene.Pods{"epp": labelled("app=epp"), "epp2": labelled("app=epp")}, series: witness, want: "GatewayNotScraped"},
		"a gateway of the config file": {
			others: router,
			config: "gateways:\n- {name: own, pods: {app: router}, serves: {app: web}, keys: {route: '{name}'}, witness: {series: alive}, arrived: {series: asked}}",
			series: line("alive{+router}", always(1)) + "\n\tasked{+router,route=web} 7 7 8", want: "1",
		},
		"and a request for another of its routes": {
			others: router,
			config: "gateways:\n- {name: own, pods: {app: router}, serves: {app: web}, keys: {route: '{name}'}, witness: {series: alive}, arrived: {series: asked}}",
			series: line("alive{+router}", always(1)) + "\n\tasked{+router,route=web2} 7 7 8", want: "0",
		},
	})
}

func TestAPoolDoesNotShrinkWhileItsGatewayIsDown(t *testing.T) {
	justDown := scene.Pods{"epp": labelled("app=epp", fixture.Turned(false, time.Minute))}
	down := scene.Pods{"epp": labelled("app=epp", fixture.Turned(false, 10*time.Minute))}
	idle := "\n\tvllm:num_requests_running{+web} 0\n\tvllm:num_requests_waiting{+web} 0"
	checkBehind(t, map[string]behind{
		"no request gets through":        {pods: scene.Siblings("web"), others: down, series: idle, want: "GatewayNotScraped"},
		"its last requests still run":    {pods: scene.Siblings("web"), others: justDown, series: steady("web", 8).String(), want: "GatewayNotScraped"},
		"requests go round it":           {pods: scene.Siblings("web"), others: down, series: steady("web", 8).String(), want: "30"},
		"the pool's picker was not made": {pods: scene.Siblings("web"), others: scene.Pods{}, series: idle, want: "1"},
	})
}

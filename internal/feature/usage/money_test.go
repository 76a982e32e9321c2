package usage

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func podIn(mirror *cluster.Mirror, name string, change func(*corev1.Pod)) {
	pod := fixture.Pod(name, start)
	pod.Namespace = "ml"
	pod.OwnerReferences = nil
	change(pod)
	mirror.PutPod(pod)
}

func TestEndedPodsAreNotCharged(t *testing.T) {
	mirror := cluster.NewMirror()
	mirror.Put(cluster.Node, &metav1.ObjectMeta{Name: "n"})
	podIn(mirror, "done", func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodSucceeded
		ended := &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(start.Add(4 * time.Hour))}
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: ended}
	})
	s := summarize(t, "", mirror,
		during(0, 2, "UTIL{UUID=a,Hostname=n,@done}", 100), during(2, 11, "UTIL{UUID=a,Hostname=n,@done}", 0),
		during(0, 1, "UTIL{UUID=b,Hostname=n,@deleted}", 100), during(1, 11, "UTIL{UUID=b,Hostname=n,@deleted}", 0),
		during(0, 11, "UTIL{UUID=c,Hostname=unknown,@elsewhere}", 0))
	if got, want := rowsOf(s), "elsewhere 10.0/0.0/0.0, done 4.0/2.0/0.0, deleted 1.0/1.0/0.0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if math.Abs(s.FreeHours-6) > 0.01 || !slices.Equal(s.StalePods(), []string{"ml/deleted"}) {
		t.Errorf("got %g free hours and the stale pods %v", s.FreeHours, s.StalePods())
	}
}

func TestPrices(t *testing.T) {
	var prices Prices
	if err := prices.Set("l4=0.70,A100=1,A100-80GB=2,9.0"); err != nil {
		t.Fatal(err)
	}
	for model, want := range map[string]float64{"NVIDIA L4": 0.7, "nvidia-l4": 0.7, "NVIDIA L40S": 9, "NVIDIA A100-SXM4-40GB": 1, "NVIDIA A100-SXM4-80GB": 2, "": 9} {
		if got, _ := prices.Of(model); got != want {
			t.Errorf("%q: got %g, want %g", model, got, want)
		}
	}
	for _, bad := range []string{"", "2,50", "H100=2,50", "H100=2,5,L4=1", "-1", "NaN", "L4=", "=1", "L4=1,l4=2"} {
		if new(Prices).Set(bad) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestMoneyByLabel(t *testing.T) {
	mirror := cluster.NewMirror()
	podIn(mirror, "web-7d9f8c6b5-bcdfg", func(pod *corev1.Pod) { pod.Labels = map[string]string{"team": "search"} })
	s := summarize(t, "", mirror,
		during(0, 11, "UTIL{UUID=a,modelName=NVIDIA L4,@web-7d9f8c6b5-hjklm}", 0),
		during(0, 11, "UTIL{UUID=b,modelName=NVIDIA H100,@train}", 50), during(0, 11, "kube_pod_labels{namespace=ml,pod=train,label_team=research}", 1),
		during(0, 11, "UTIL{UUID=c,modelName=Tesla T4,@other}", 0),
		during(0, 11, "UTIL{UUID=d,modelName=NVIDIA H100,Hostname=spare}", 0))
	if err := s.Prices.Set("H100=3,L4=1"); err != nil {
		t.Fatal(err)
	}
	rows, total := s.Rows("label:team")
	got := fmt.Sprintf("%s %.0f, %s %.0f, %s %v, total %.0f, %s %.0f, unpriced %s",
		rows[0].Label, *rows[0].IdleCost, rows[1].Label, *rows[1].IdleCost, rows[2].Label, rows[2].Cost, *total.Cost, s.Free()[0].Node, *s.Free()[0].Cost, s.Unpriced())
	if want := "research 15, search 10, <none> <nil>, total 40, spare 30, unpriced [Tesla T4]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnLLMServerIsJudgedByItsLoad(t *testing.T) {
	var series []fixture.Series
	for _, pod := range []string{"big-0", "big-1", "big-2", "big-3", "full-0", "unread-0"} {
		series = append(series,
			during(0, 11, "UTIL{UUID=a"+pod+",@"+pod+"}", 98), during(0, 11, "UTIL{UUID=b"+pod+",@"+pod+"}", 98),
			during(0, 11, "vllm:generation_tokens_total{@"+pod+"}", 1))
	}
	s := summarize(t, "", cluster.NewMirror(), series...)
	steps := map[string]recorded.Step{
		"big":  {Pods: 4, Load: recorded.Range{Low: 0.2, High: 0.2}},
		"full": {Pods: 1, Load: recorded.Range{Low: 1.2, High: 1.2}, IsSaturated: true},
	}
	for _, request := range s.Servers() {
		past := &recorded.Past{IsLLM: true, Step: time.Hour, Steps: slices.Repeat([]recorded.Step{steps[request.Workload.Name]}, 10)}
		s.AddLoad(request.Workload, loadOf(past))
	}
	if got, want := rowsOf(s), "big 80.0/4.0/0.0, unread 20.0/19.6/0.0, full 20.0/20.0/0.0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	got := ""
	for _, size := range s.RightSizes() {
		if size.KnownHours != 10 {
			t.Errorf("%s: got %g known hours, want 10", size.Workload, size.KnownHours)
		}
		got += fmt.Sprintf("%s/%s %.0f, %.0f%% full; ", size.Kind, size.Workload, size.SavedHours.Low, size.LowerBoundPercent)
	}
	if want := "StatefulSet/big 60, 0% full; StatefulSet/full -20, 100% full; "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package usage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

var start = time.Now().Truncate(time.Hour).Add(-12 * time.Hour)

// during returns a series that has one value between two hours of the report.
func during(from, until float64, series string, value float64) fixture.Series {
	at := func(hours float64) time.Time {
		return start.Add(time.Duration(hours*float64(time.Hour)) + 30*time.Second)
	}
	series = strings.NewReplacer("UTIL{", "DCGM_FI_DEV_GPU_UTIL{", "@", "exported_namespace=ml,exported_pod=").Replace(series)
	return fixture.Steady(series, at(from), at(until), value)
}

// onlyOnes drops a comparison that the fixture cannot parse. The tests give such series no other value than 1.
type onlyOnes struct{ promql.Client }

func (c onlyOnes) Steps(ctx context.Context, query string, first, last time.Time, step time.Duration, visit func(*querier.Series)) error {
	return c.Client.Steps(ctx, strings.TrimSuffix(query, " == 1"), first, last, step, visit)
}

// summarize counts ten hours, in parts of 100 minutes.
func summarize(t *testing.T, namespace string, mirror *cluster.Mirror, series ...fixture.Series) *Summary {
	store := fixture.Store(series...)
	store.Client = onlyOnes{store.Client}
	summary := NewSummary(Span{From: start, To: start.Add(10 * time.Hour)})
	for r := (Request{Namespace: namespace, From: start, Step: time.Minute, Points: MaxPoints, Label: "team"}); r.From.Before(summary.To); r.From = r.End() {
		part, err := Measure(t.Context(), store, mirror, r)
		if err != nil {
			t.Fatal(err)
		}
		summary.Add(part)
	}
	return summary
}

// rowsOf writes each workload's hours as held/used/no data.
func rowsOf(s *Summary) string {
	rows, _ := s.Rows(ByWorkload)
	var texts []string
	for _, row := range rows {
		texts = append(texts, fmt.Sprintf("%s %.1f/%.1f/%.1f", row.Workload, row.Held, row.Used, row.NoData))
	}
	return strings.Join(texts, ", ")
}

func TestHours(t *testing.T) {
	const hami = "hami_container_device_utilization_ratio{device_uuid=a,container=c,"
	for name, test := range map[string]struct {
		series []fixture.Series
		want   string
	}{
		"pods that are gone add up to their workload": {[]fixture.Series{
			during(0, 4, "UTIL{UUID=a,@web-7d9f8c6b5-bcdfg}", 50),
			during(4, 6, "UTIL{UUID=a,@web-5c6d7f8b9-hjklm}", 100),
			during(0, 10, "UTIL{UUID=b,@db-0}", 10),
		}, "db 10.0/1.0/0.0, web 6.0/4.0/0.0"},
		"two scrapes and a new label count once": {[]fixture.Series{
			during(0, 10, "UTIL{UUID=a,job=one,@web}", 50),
			during(0, 5, "UTIL{UUID=a,job=two,@web}", 50),
			during(5, 10, "UTIL{UUID=a,job=three,@web}", 50),
			during(0, 10, "nvidia_gpu_duty_cycle{UUID=a,@web}", 90),
		}, "web 10.0/5.0/0.0"},
		"copies split a card": {[]fixture.Series{
			during(0, 10, "UTIL{UUID=a,vgpu=0,@one}", 80),
			during(0, 5, "UTIL{UUID=a,vgpu=1,@two}", 80),
		}, "one 7.5/6.0/0.0, two 2.5/2.0/0.0"},
		"shares are each pod's own": {[]fixture.Series{
			during(0, 10, hami+"@one}", 10),
			during(0, 10, hami+"@two}", 40),
			during(0, 10, "UTIL{UUID=a,@two}", 50),
		}, "one 5.0/1.0/0.0, two 5.0/4.0/0.0"},
		"a slice is a part of its card": {[]fixture.Series{
			during(0, 7, "DCGM_FI_PROF_GR_ENGINE_ACTIVE{UUID=a,GPU_I_ID=1,GPU_I_PROFILE=2g.20gb,@web}", 0.5),
			during(0, 7, "UTIL{UUID=a,GPU_I_ID=1,GPU_I_PROFILE=2g.20gb,@web}", 0),
		}, "web 2.0/1.0/0.0"},
		"a free GPU is not its exporter's": {[]fixture.Series{
			during(0, 10, "UTIL{UUID=a,namespace=ml,pod=dcgm-exporter-bcdfg}", 0),
			during(0, 10, "UTIL{UUID=b,namespace=ml,pod=web}", 20),
		}, "web 10.0/2.0/0.0"},
		"a dead exporter and garbage are neither used nor idle": {[]fixture.Series{
			during(0, 1, "UTIL{UUID=a,@web}", 50),
			during(4, 8, "UTIL{UUID=a,@web}", 50),
			during(8, 10, "UTIL{UUID=a,@web}", math.MaxUint32),
		}, "web 10.0/2.5/5.0"},
		"one silent card of two is unknown": {[]fixture.Series{
			during(0, 11, "UTIL{UUID=a,@db-0}", 50),
			during(0, 2, "UTIL{UUID=b,@db-0}", 50),
			during(6, 8, "UTIL{UUID=b,@db-0}", 50),
		}, "db 20.0/7.0/6.0"},
		"a card that begins to report late was held before": {[]fixture.Series{
			during(0, 11, "UTIL{UUID=a,@job-bcdfg}", 50),
			during(4, 11, "UTIL{UUID=b,@job-bcdfg}", 50),
		}, "job 20.0/8.0/4.0"},
		"a name that comes back with fewer cards is a new pod": {[]fixture.Series{
			during(0, 11, "UTIL{UUID=a,@db-0}", 100),
			during(0, 4, "UTIL{UUID=b,@db-0}", 100),
			during(4, 11, "UTIL{UUID=b}", 0),
		}, "db 14.0/14.0/0.0"},
		"kube-state-metrics knows that a pod has failed": {[]fixture.Series{
			during(0, 3, "UTIL{UUID=a,@job}", 100),
			during(3, 11, "UTIL{UUID=a,@job}", 0),
			during(3, 11, "kube_pod_status_phase{phase=Failed,namespace=ml,pod=job}", 1),
		}, "job 3.0/3.0/0.0"},
		"a pod that comes back under its name held nothing between": {[]fixture.Series{
			during(0, 1, "UTIL{UUID=a,@db-0}", 100),
			during(1, 9, "UTIL{UUID=a}", 0),
			during(9, 10, "UTIL{UUID=a,@db-0}", 100),
		}, "db 2.0/2.0/0.0"},
	} {
		if got := rowsOf(summarize(t, "", cluster.NewMirror(), test.series...)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestANamespaceSeesOnlyItsOwn(t *testing.T) {
	s := summarize(t, "ml", cluster.NewMirror(),
		during(0, 6, "UTIL{UUID=a,vgpu=0,@ours}", 100),
		during(0, 6, "UTIL{UUID=a,vgpu=1,exported_namespace=other,exported_pod=theirs}", 100),
		during(0, 6, "UTIL{UUID=b}", 0))
	if got := rowsOf(s); got != "ours 3.0/3.0/0.0" || len(s.workloads) != 1 || s.FreeHours != 0 {
		t.Errorf("got %s, %v and %g free hours", got, s.workloads, s.FreeHours)
	}
	if len(s.Gaps) != 1 || s.Gaps[0].To.Sub(s.Gaps[0].From) != 4*time.Hour {
		t.Errorf("got the gaps %v, want the last four hours", s.Gaps)
	}
}

func TestTwoClustersAreRefused(t *testing.T) {
	store := fixture.Store(during(0, 1, "UTIL{UUID=a,cluster=east,@web}", 1), during(0, 1, "UTIL{UUID=b,cluster=west,@web}", 1))
	_, err := Measure(t.Context(), store, cluster.NewMirror(), Request{From: start, Step: time.Minute, Points: 10})
	if !errors.Is(err, promql.ErrMixedClusters) {
		t.Errorf("got %v", err)
	}
}

func TestSavings(t *testing.T) {
	mirror := cluster.NewMirror()
	notebook := fixture.Pod("notebook", start)
	notebook.Namespace = "ml"
	mirror.PutPod(notebook)
	for _, name := range []string{"web", "chat"} {
		mirror.PutAutoscaler(&autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: name},
			Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{MinReplicas: new(int32(2)), ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Name: name}},
		})
	}
	const h100 = "modelName=NVIDIA H100 80GB HBM3,"
	s := summarize(t, "", mirror,
		during(0, 2, "UTIL{UUID=n,@notebook}", 90), during(2, 11, "UTIL{UUID=n,@notebook}", 0),
		during(0, 11, "UTIL{UUID=g,@gone}", 0),
		during(0, 11, "UTIL{UUID=a,"+h100+"@web-0}", 20), during(0, 11, "UTIL{UUID=b,"+h100+"@web-1}", 20),
		during(0, 11, "DCGM_FI_DEV_FB_USED{UUID=a,@web-0}", 6000),
		during(0, 11, "UTIL{UUID=c,"+h100+"@chat-0}", 5), during(0, 11, "vllm:num_requests_running{@chat-0}", 0))

	if idle := s.IdlePods(); len(idle) != 1 || idle[0].Name != "notebook" || !idle[0].Since.Equal(start.Add(2*time.Hour)) {
		t.Errorf("got the idle pods %+v", idle)
	}
	want := Saving{Namespace: "ml", Workload: "web", Minimum: 2, FittingMinimum: 1, Slice: "2g.20gb", PeakPercent: 20, PeakMemory: 6000 << 20}
	if got := s.Savings(); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSilenceIsNotIdleness(t *testing.T) {
	mirror := cluster.NewMirror()
	for _, name := range []string{"db-0", "back", "dead"} {
		pod := fixture.Pod(name, start)
		pod.Namespace = "ml"
		mirror.PutPod(pod)
	}
	s := summarize(t, "", mirror,
		during(0, 4, "UTIL{UUID=a,Hostname=old,@db-0}", 0), during(4, 11, "UTIL{UUID=b,Hostname=new,@db-0}", 100),
		during(0, 1, "UTIL{UUID=c,@back}", 100), during(9.5, 11, "UTIL{UUID=c,@back}", 0),
		during(0, 2, "UTIL{UUID=d,@dead}", 100))
	if got, want := rowsOf(s), "db 10.0/6.0/0.0, back 10.0/1.0/8.5, dead 10.0/2.0/8.0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if idle := s.IdlePods(); len(idle) != 0 {
		t.Errorf("got the idle pods %+v", idle)
	}
}

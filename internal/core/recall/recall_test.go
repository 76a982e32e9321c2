package recall_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	pastreader "github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

const (
	day     = 24 * time.Hour
	livePod = "web-6d5f7c8b9d-b2c4d"
)

// served returns a pod's series of some minutes. It runs a fixed batch, with a queue if it is full.
func served(pod string, ago, length time.Duration, batch float64, isFull bool) []fixture.Series {
	from := time.Now().Add(-ago)
	waiting := 0.0
	if isFull {
		waiting = 20
	}
	labels := fmt.Sprintf("{namespace=%s,pod=%s}", fixture.Namespace, pod)
	return []fixture.Series{
		fixture.Steady("vllm:num_requests_running"+labels, from, from.Add(length), batch),
		fixture.Steady("vllm:num_requests_waiting"+labels, from, from.Add(length), waiting),
	}
}

// newAdapter has just started. The Deployment "web" has one pod, which runs 4 requests.
func newAdapter(t *testing.T, past ...fixture.Series) (*serving.Server, *fixture.Backend) {
	return newAdapterWithPod(t, fixture.Pod(livePod, time.Now()), past...)
}

func newAdapterWithPod(t *testing.T, pod *corev1.Pod, past ...fixture.Series) (*serving.Server, *fixture.Backend) {
	live := scene.Start(t, "")
	pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "6d5f7c8b9d"}
	pod.OwnerReferences = fixture.OwnedBy("ReplicaSet", "web-6d5f7c8b9d")
	live.Mirror.PutPod(pod)
	all := append(served(livePod, 20*time.Minute, time.Hour, 4, false), past...)
	live.Backend.ServeSeries(func() []fixture.Series { return all })
	return &serving.Server{
		Directory:      lookup.Directory{Cluster: live.Mirror},
		ClusterCurrent: func() bool { return true },
		Samples:        live.Poller,
		Rules:          live.Rules,
		Learning:       serving.NewLearning(t.Context(), func() pastreader.Backend { return live.Backend.Client() }),
	}, live.Backend
}

func capacityOf(t *testing.T, s *serving.Server) string {
	t.Helper()
	c := reportedCapacity(t, s)
	return fmt.Sprintf("%s, peak %g, inherited %t", c.Limit, c.Peak, c.Inherited)
}

func reportedCapacity(t *testing.T, s *serving.Server) *report.Capacity {
	t.Helper()
	request := report.Request{Namespace: fixture.Namespace, Kind: "Pod", Metrics: []string{gpu.DemandMetric}}
	reply, err := s.Report(t.Context(), request, new(sync.Mutex))
	if err != nil {
		t.Fatal(err)
	}
	c := reply.Items[0].Values[gpu.DemandMetric].Capacity
	if c == nil {
		t.Fatalf("got %+v", reply.Items[0].Values[gpu.DemandMetric].Problem)
	}
	return c
}

func TestANewAdapterKnowsThePast(t *testing.T) {
	const ofThisTemplate, ofAnother = "web-6d5f7c8b9d-zzzzz", "web-7777777777-zzzzz"
	for name, c := range map[string]struct {
		pod  string
		ago  time.Duration
		want string
	}{
		"a queue of three minutes, six days ago": {ofThisTemplate, 6 * day, "queue, peak 16, inherited false"},
		"one of an earlier template":             {ofAnother, 6 * day, "queue, peak 4, inherited true"},
		"one that is too long ago":               {ofThisTemplate, 9 * day, "peak, peak 4, inherited false"},
		"one of another workload":                {"web-canary-6d5f7c8b9d-zzzzz", day, "peak, peak 4, inherited false"},
	} {
		synctest.Test(t, func(t *testing.T) {
			adapter, backend := newAdapter(t, served(c.pod, c.ago, 3*time.Minute, 16, true)...)
			if got := capacityOf(t, adapter); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
			backend.Queries("")
			time.Sleep(time.Minute)
			capacityOf(t, adapter)
			if again := backend.Queries("max("); len(again) > 0 {
				t.Errorf("%s: the past was searched again, with %q", name, again)
			}
		})
	}
}

// A pod's status shows only its last turn to Ready.
func TestAPodsPastCountsFromBeforeItFailedAProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := fixture.Pod(livePod, time.Now(), fixture.Started(2*day), fixture.Turned(true, 10*time.Minute))
		adapter, _ := newAdapterWithPod(t, pod, served(livePod, day, 3*time.Minute, 16, true)...)
		c := reportedCapacity(t, adapter)
		if age := time.Since(c.SeenAt).Round(time.Hour); c.Peak != 16 || age != day {
			t.Errorf("got a peak of %g from %s ago, want 16 from a day ago", c.Peak, age)
		}
	})
}

func TestThePastIsSearchedWithTheLabelsOfThePresent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		adapter, backend := newAdapter(t)
		capacityOf(t, adapter)
		if searches := backend.Queries("max("); len(searches) != 2 {
			t.Errorf("want one search for the batch and one for the queue, got %q", searches)
		}
	})
}

func TestAFailedReadOfThePastIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		adapter, backend := newAdapter(t, served("web-6d5f7c8b9d-zzzzz", day, 3*time.Minute, 16, true)...)
		backend.Fail(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/query_range") {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			backend.Answer(w, r)
		})
		if got, want := capacityOf(t, adapter), "peak, peak 4, inherited false"; got != want {
			t.Errorf("while it fails: got %s, want %s", got, want)
		}
		backend.Fail(nil)
		time.Sleep(12 * time.Minute)
		if got, want := capacityOf(t, adapter), "queue, peak 16, inherited false"; got != want {
			t.Errorf("later: got %s, want %s", got, want)
		}
	})
}

package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
)

// serveCluster answers for two vLLM Deployments: idle has an HPA on utilization, and full has a ScaledObject on its queue.
func serveCluster(t *testing.T) string {
	const target = `"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":%q}`
	onUtilization := fmt.Sprintf(`{"metadata":{"name":"old","namespace":"ml"},"spec":{`+target+`,"maxReplicas":4,"metrics":[
		{"type":"Pods","pods":{"metric":{"name":"DCGM_FI_DEV_GPU_UTIL"},"target":{"type":"AverageValue","averageValue":"50"}}}]}}`, "idle")
	ofKEDA := fmt.Sprintf(`{"metadata":{"name":"keda-hpa-queue","namespace":"ml","labels":{"scaledobject.keda.sh/name":"queue"}},"spec":{`+target+`,"maxReplicas":2,"metrics":[
		{"type":"External","external":{"metric":{"name":"s0-prometheus"},"target":{"type":"AverageValue","averageValue":"5"}}}]}}`, "full")
	const hpas = "/apis/autoscaling/v2/namespaces/ml/horizontalpodautoscalers"
	objects := map[string]string{
		hpas:          `{"items":[` + onUtilization + "," + ofKEDA + "]}",
		hpas + "/old": onUtilization,
		"/apis/keda.sh/v1alpha1/namespaces/ml/scaledobjects/queue": `{"metadata":{"name":"queue"},"spec":{"scaleTargetRef":{"name":"full"},
			"triggers":[{"type":"prometheus","metadata":{"query":"sum(vllm:num_requests_waiting{app=\"full\"})"}}]}}`,
	}
	for _, name := range []string{"idle", "full"} {
		path := "/apis/apps/v1/namespaces/ml/deployments/" + name
		objects[path+"/scale"] = `{"spec":{"replicas":2}}`
		objects[path] = `{"spec":{"template":{"spec":{"containers":[
			{"name":"main","image":"vllm/vllm-openai","args":["--max-num-seqs=64"],"resources":{"limits":{"nvidia.com/gpu":"1"}}}]}}}}`
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if objects[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, objects[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func execute(words string) (string, error) {
	var out bytes.Buffer
	root := &cobra.Command{SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(Command(env.New(root, genericiooptions.IOStreams{Out: &out, ErrOut: io.Discard})))
	root.SetArgs(strings.Fields("replay " + words))
	err := root.Execute()
	return out.String(), err
}

func compared(t *testing.T, words string) *comparison {
	t.Helper()
	said, err := execute(words + " -o json")
	if err != nil {
		t.Fatal(err)
	}
	var got struct{ Comparison *comparison }
	if err := json.Unmarshal([]byte(said), &got); err != nil {
		t.Fatal(err)
	}
	return got.Comparison
}

func wantNear(t *testing.T, what string, got recorded.Range, want float64) {
	t.Helper()
	if math.Abs(got.Low/want-1) > 0.15 || math.Abs(got.High/want-1) > 0.15 {
		t.Errorf("%s: got %+v, want within 15%% of %g", what, got, want)
	}
}

func wantWords(t *testing.T, command string, phrases ...string) {
	t.Helper()
	said, err := execute(command)
	said += fmt.Sprint(err)
	t.Log(said)
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			t.Errorf("%q is missing", phrase)
		}
	}
}

func TestModelCheckWarnsOfAnotherShareWithinTheGoal(t *testing.T) {
	c := comparison{
		Happened: run{WithinGoalPercent: &recorded.Range{}},
		Present: &modelCheck{
			Simulated:  &run{WithinGoalPercent: new(between(30, 30))},
			OffPercent: &recorded.Range{}, OffPods: new(0.0), OffGoalPoints: new(30.0),
		},
	}
	if got := c.Trust(); !strings.Contains(got, "30.0% of the requests within the goal, where 0.0% really were") {
		t.Error(got)
	}
}

func recordFleet() scrapes {
	s := scrapes{start: time.Now().Add(-recordSeconds * time.Second), lines: map[string][]string{}}
	s.addLLM("idle", 4, func(int) float64 { return 0.12 })
	s.addLLM("full", 2, func(int) float64 { return 3 })
	s.addLLM("wave", 6, func(second int) float64 { return 2 - 1.5*math.Cos(2*math.Pi*float64(second)/recordSeconds) })
	for second := 0; second < recordSeconds; second += scrapeSeconds {
		s.addSteadyLLM(podName("steady", 0), second)
		s.addGPU(podName("web", 0), second, 60)
		s.addGPU(podName("web-api", 0), second, 100)
		for n := range 3 {
			s.addGPU(podName("flat", n), second, 85)
		}
		s.addGPU(podName("pair", 0), second, 50)
		if second < recordSeconds/2 {
			s.add("DCGM_FI_DEV_GPU_UTIL", podName("pair", 0), `,UUID="GPU-second",gpu="1"`, second, 50)
		}
		if second < recordSeconds/4 || second >= recordSeconds*3/4 {
			s.addGPU(podName("holed", 0), second, 10)
		}
		if second >= recordSeconds/2 {
			s.addGPU(podName("web", 1), second, 40)
		}
	}
	return s
}

func TestReplayOfARecordedPast(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	alone := " -n ml --since=3h --price=2.50 --prometheus-url=" + recordFleet().serve(t)
	inCluster := alone + " --server=" + serveCluster(t)

	t.Run("four pods at 3% need one", func(t *testing.T) {
		c := compared(t, "hpa/old"+inCluster)
		wantNear(t, "pods that ran", c.Happened.Pods, 4)
		wantNear(t, "requests within the goal", *c.Happened.WithinGoalPercent, 100)
		wantNear(t, "saving", *c.Saved, 3*2*2.50)
		wantNear(t, "pods of the present autoscaler", c.Present.Simulated.Pods, 4)
		wantWords(t, "hpa/old"+inCluster, "would have saved", "name: old", "maxReplicas: 4")
	})
	t.Run("an unknown batch limit gives a range", func(t *testing.T) {
		c := compared(t, "deployment/idle"+alone)
		if c.Load.Low > 0.12 || c.Load.High < 0.12 || c.WhyRange == "" {
			t.Errorf("the load is %+v, because %q; the true one is 0.12", c.Load, c.WhyRange)
		}
		wantNear(t, "our pods", c.Ours.Pods, 1)
		wantWords(t, "deployment/idle"+alone, "how many requests a pod can run at once")
	})
	t.Run("an overloaded service needs a higher maximum", func(t *testing.T) {
		c := compared(t, "scaledobject/queue --max=8"+inCluster)
		wantNear(t, "load", c.Load, 3)
		wantNear(t, "our pods", c.Ours.Pods, 5)
		wantNear(t, "pods of the present autoscaler", c.Present.Simulated.Pods, 2)
		if got := c.Happened.WithinGoalPercent.High; got > 5 {
			t.Errorf("%g%% of the requests met the goal, and nearly none did", got)
		}
		wantWords(t, "scaledobject/queue"+inCluster, "too few for the peak", "Delete scaledobject/queue first")
	})
	t.Run("the page follows a load that changes", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "replay.html")
		wantNear(t, "load", compared(t, "deployment/wave --capacity=64 --report="+file+alone).Load, 2)
		page, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range []string{"ran", "ours", "load"} {
			if !bytes.Contains(page, []byte(`<polyline class="`+line+`"`)) {
				t.Errorf("the line %q is missing", line)
			}
		}
	})
	t.Run("a load that never changes does not show a pod's speed", func(t *testing.T) {
		c := compared(t, "deployment/steady --capacity=64"+alone)
		if c.Load.Low > steadyLoad || c.Load.High < steadyLoad || c.WhyRange == "" {
			t.Errorf("the load is %+v, because %q; the true one is %g", c.Load, c.WhyRange, steadyLoad)
		}
	})
	t.Run("a plain server goes by utilization", func(t *testing.T) {
		c := compared(t, "deployment/web --metric=gpu_utilization --window=1m --target=55"+alone)
		wantNear(t, "pods that ran", c.Happened.Pods, 1.5)
		wantNear(t, "load", c.Load, 0.8)
	})
	t.Run("an outage counts on neither side", func(t *testing.T) {
		c := compared(t, "deployment/holed"+alone)
		wantNear(t, "pods that ran", c.Happened.Pods, 1)
		wantNear(t, "our GPU-hours", c.Ours.GPUHours, c.Happened.GPUHours.Low)
		wantNear(t, "load", c.Load, 0.1)
		wantWords(t, "deployment/holed"+alone, "about the same", "leaves that time out")
	})
	t.Run("a scaled load is not compared with what happened", func(t *testing.T) {
		const scaled = "deployment/web --mean-pods=5 --metric=gpu_utilization --window=1m --target=55"
		if c := compared(t, scaled+alone); c != nil {
			t.Errorf("got %+v", c)
		}
		wantWords(t, scaled+alone, "5.0 busy pods", "maxReplicas: 100")
	})
	t.Run("a minimum may pass the default maximum", func(t *testing.T) {
		wantWords(t, "deployment/holed --min=101"+alone, "minReplicas: 101")
		wantWords(t, "hpa/old --min=101 --max=100"+inCluster, "--max from there")
	})
	t.Run("a silent card is still held", func(t *testing.T) {
		wantNear(t, "GPU-hours", compared(t, "deployment/pair"+alone).Happened.GPUHours, 4)
	})
	t.Run("a smooth load is not played as bursts", func(t *testing.T) {
		c := compared(t, "deployment/flat"+alone)
		if math.Abs(c.Ours.Pods.High-4) > 0.1 || c.Ours.WithinGoalPercent.Low < 99 {
			t.Errorf("got %+v pods and %+v percent within the goal, want 4 and all", c.Ours.Pods, *c.Ours.WithinGoalPercent)
		}
	})
	t.Run("an overload leads the headline", func(t *testing.T) {
		wantWords(t, "scaledobject/queue"+inCluster, "was overloaded", "held at its maximum of 2 pods", "until the maximum is raised", "at most ")
	})
	t.Run("a costly minimum leads the headline", func(t *testing.T) {
		wantWords(t, "hpa/old --min=4"+inCluster, "The minimum of 4 pods is what costs: with --min=1", "or 75%", "It keeps 4 pods", "within 1% of")
	})
	t.Run("guesses are called so", func(t *testing.T) {
		wantWords(t, "deployment/flat"+alone, "2m, which is a guess", "autoscalers could not be read", "of the last 3h")
		wantWords(t, "deployment/flat"+alone+" --price=H100=2.5", "give one number")
	})
	t.Run("a wrong name is explained", func(t *testing.T) {
		wantWords(t, "deployment/nothing"+alone, "check the name and -n")
	})
}

package replay

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

const (
	tools          = "../../../../.tools/bin/"
	recordSeconds  = 2 * 3600
	scrapeSeconds  = 30
	prompt, output = 1000, 200
)

// scrapes holds the lines of each series, in time order.
type scrapes struct {
	start time.Time
	lines map[string][]string
}

func (s scrapes) add(name, pod, labels string, second int, value float64) {
	series := fmt.Sprintf(`%s{namespace="ml",pod=%q%s}`, name, pod, labels)
	s.lines[series] = append(s.lines[series], fmt.Sprintf("%s %g %d\n", series, value, s.start.Unix()+int64(second)))
}

func (s scrapes) addGPU(pod string, second int, percent float64) {
	s.add("DCGM_FI_DEV_GPU_UTIL", pod, fmt.Sprintf(`,UUID="GPU-%s",gpu="0"`, pod), second, percent)
}

func podName(workload string, n int) string {
	return fmt.Sprintf("%s-7d9f8c6b5-bcdf%c", workload, "ghjklmnp"[n])
}

// addLLM records a Deployment of fixed size. Its true load, in busy pods, is known from the work in its requests.
func (s scrapes) addLLM(name string, pods int, load func(second int) float64) {
	spec, random := servermodel.Large(), rand.New(rand.NewPCG(1, 1))
	servers := make([]*servermodel.Server, pods)
	for n := range servers {
		servers[n] = servermodel.New(spec, -3600)
	}
	work := spec.Work(servermodel.Request{Prompt: prompt, Output: output})
	var router servermodel.Router
	for second := range recordSeconds {
		router.Use(servers)
		gap := func() float64 { return random.ExpFloat64() * work / load(second) }
		for offset := gap(); offset < 1; offset += gap() {
			router.Send(servermodel.Request{At: float64(second) + offset, Prompt: prompt, Output: output})
		}
		for n, server := range servers {
			server.Advance(float64(second + 1))
			if second%scrapeSeconds == 0 {
				s.addServer(podName(name, n), second, server)
			}
		}
	}
}

func (s scrapes) addServer(pod string, second int, server *servermodel.Server) {
	s.addGPU(pod, second, float64(100*min(1, server.Running())))
	for _, reading := range slices.Concat(server.Scrape(), server.ScrapeBuckets()) {
		labels := `,engine="0",model_name="m"`
		if reading.Bound != "" {
			labels += fmt.Sprintf(",le=%q", reading.Bound)
		}
		s.add(reading.Name, pod, labels, second, reading.Value)
	}
}

// steadyLoad is that of addSteadyLLM: 182 tokens a second, of the 1,231 that a batch of 64 would make.
const steadyLoad = 0.148

// addSteadyLLM always runs 4 requests. A token takes 20 ms, and 0.5 ms more for each request.
func (s scrapes) addSteadyLLM(pod string, second int) {
	const batch, tokenTime = 4, 0.022
	s.add("vllm:num_requests_running", pod, "", second, batch)
	s.add("vllm:inter_token_latency_seconds_sum", pod, "", second, batch*float64(second))
	s.add("vllm:generation_tokens_total", pod, "", second, batch*float64(second)/tokenTime)
}

// serve starts a real Prometheus that holds the scrapes, and returns its URL.
func (s scrapes) serve(t *testing.T) string {
	dir := t.TempDir()
	var text strings.Builder
	for _, series := range slices.Sorted(maps.Keys(s.lines)) {
		text.WriteString(strings.Join(s.lines[series], ""))
	}
	file, data := filepath.Join(dir, "past.txt"), filepath.Join(dir, "data")
	if err := os.WriteFile(file, []byte(text.String()+"# EOF\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if said, err := exec.Command(tools+"promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=500h", file, data).CombinedOutput(); err != nil {
		t.Fatalf("promtool, which make test-tools installs: %v\n%s", err, said)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	_ = free.Close()
	prometheus := exec.CommandContext(t.Context(), tools+"prometheus", "--config.file="+os.DevNull, "--storage.tsdb.path="+data, "--web.listen-address="+address)
	if err := prometheus.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = prometheus.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if reply, err := http.Get("http://" + address + "/-/ready"); err == nil {
			_ = reply.Body.Close()
			if reply.StatusCode == http.StatusOK {
				return "http://" + address
			}
		}
	}
	t.Fatal("Prometheus did not become ready")
	return ""
}

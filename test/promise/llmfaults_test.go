package promise

import (
	"flag"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// llmFaults begin now, and last. Some are of one series, which the case picks.
var llmFaults = map[string]func(w *llmWorld, series string){
	"a series is late after an outage": func(w *llmWorld, series string) {
		back := time.Now().Add(2 * time.Minute)
		w.adapter.backend.Fail(func(reply http.ResponseWriter, r *http.Request) {
			if time.Now().Before(back) {
				reply.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			if strings.HasPrefix(r.FormValue("query"), series) {
				select {
				case <-time.After(40 * time.Second):
				case <-r.Context().Done():
				}
			}
			w.adapter.backend.Answer(reply, r)
		})
	},
	"a series is stale": func(w *llmWorld, series string) {
		w.edit = func(_ *llmPod, r *servermodel.Reading) bool { return r.Name != series }
	},
	"a series' queries fail": func(w *llmWorld, series string) {
		w.adapter.backend.Fail(func(reply http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.FormValue("query"), series) {
				reply.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			w.adapter.backend.Answer(reply, r)
		})
	},
	"a pod is slow": func(w *llmWorld, _ string) { w.pods[0].server.SlowDown(1.5) },
	"a pod's queue is stuck": func(w *llmWorld, _ string) {
		w.edit = func(p *llmPod, r *servermodel.Reading) bool {
			if p == w.pods[0] && r.Name == "vllm:num_requests_waiting" {
				r.Value += 10
			}
			return true
		}
	},
}

var faultMinutes = flag.Int("fault-minutes", 4, "How long each fault of an LLM server lasts.")

// Random arrivals move an HPA's wish by themselves, so each fault is compared with the same arrivals without it.
func TestDemandKeepsThePromise(t *testing.T) {
	forEachCase(t, func(t *testing.T, c llmCase) {
		const pods = 6
		load := pods * c.target
		if c.goal > 0 {
			// A goal changes the right size. The promise is about a workload that has it, so the target moves instead.
			inLLMWorld(t, c, pods, load, func(w *llmWorld) { c.target = meanTotal(t, w.watch(2*minute)) / pods })
		}
		wishesWith := func(fault func(*llmWorld)) (wishes []int) {
			inLLMWorld(t, c, pods, load, func(w *llmWorld) {
				before := w.watch(minute)
				fault(w)
				for _, seen := range slices.Concat(before, w.watch(*faultMinutes*minute)) {
					wishes = append(wishes, c.wish(seen))
				}
			})
			return wishes
		}
		usual := wishesWith(func(*llmWorld) {})
		fewest, most := min(pods, slices.Min(usual)), 1.5*float64(max(pods, slices.Max(usual)))

		random := rand.New(rand.NewPCG(c.seed, 7))
		isUnread := func(r servermodel.Reading) bool { return strings.HasSuffix(r.Name, "_count") }
		all := slices.DeleteFunc(servermodel.New(c.spec, 0).Scrape(), isUnread)
		for _, name := range slices.Sorted(maps.Keys(llmFaults)) {
			series := all[random.IntN(len(all))].Name
			wishes := wishesWith(func(w *llmWorld) { llmFaults[name](w, series) })
			if slices.Min(wishes) < fewest || float64(slices.Max(wishes)) > most {
				t.Errorf("%s (%s): the HPA asks for %v, and without that for %v", name, series, wishes, usual)
			}
		}
	})
}

package replay

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestALiveReplayPrefersTheServersCounters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pod = "{namespace=ml,pod=chat-0}"
		from, now := time.Now().Add(-20*time.Minute), time.Now()
		tokens := fixture.Steady("vllm:generation_tokens_total"+pod, from, now, 0)
		for i := 1; i < len(tokens.Samples); i++ { // four times as many in the second half
			tokens.Samples[i].Value = tokens.Samples[i-1].Value + float64(100+300*(2*i/len(tokens.Samples)))
		}
		store := fixture.Store(tokens, fixture.Steady("DCGM_FI_DEV_GPU_UTIL"+pod, from, now, 100), fixture.Steady("vllm:num_requests_running"+pod, from, now, 12))
		reader := podReader{
			Setup:    poll.Setup{Catalog: store.Catalog, Backend: store},
			workload: env.Target{Kind: cluster.StatefulSet, Namespace: "ml", Name: "chat"},
			since:    time.Hour,
		}
		p, err := reader.readPast(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %d %.2f %.2f", p.counter, p.batch, p.Load[120], p.Load[900]); got != "generated tokens 12 0.25 1.00" {
			t.Errorf("got %s", got)
		}
	})
}

package promrules

import (
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/turns"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// lane is one namespace's use of one rule. Turns, results and pauses are all by lane,
// so a query that is slow, large or throttled costs other namespaces and rules nothing.
type lane struct{ namespace, ruleID string }

// queryLimits keep slow queries from filling the 20 query slots of Prometheus.
var queryLimits = turns.Limits{Each: 4, Waiting: 64, Quick: 16, Slow: 12, SlowAfter: slowQuery}

// turnWait is one period of the HPA controller. After it, the HPA asks again.
const turnWait = 15 * time.Second

// ask sends a query in its lane's turn.
func (f *fetcher) ask(ctx context.Context, in lane, query string) (rows []promql.Row, err error) {
	if throttled := f.pauseOf(in); throttled != nil {
		return nil, throttled
	}
	waiting, cancel := context.WithTimeout(ctx, turnWait)
	defer cancel()
	if busy := f.turns.Run(waiting, in, func() { rows, err = promql.Instant(ctx, f.backend, query) }); busy != nil {
		return nil, errSlow
	}
	if pause := retryAfterOf(err); pause > 0 {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.quietUntil[in] = time.Now().Add(pause)
	}
	return rows, err
}

// pauseOf returns an error while a lane waits as the backend has asked.
func (f *fetcher) pauseOf(in lane) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Now().Before(f.quietUntil[in]) {
		return &querier.Error{Fault: querier.Throttled, Err: errors.New("waiting as Retry-After asked")}
	}
	return nil
}

func retryAfterOf(err error) time.Duration {
	if failure, isBackends := errors.AsType[*querier.Error](err); isBackends {
		return failure.RetryAfter
	}
	return 0
}

// logFailure writes one line a minute for a rule at most, since in an outage every query fails in the same words.
func (f *fetcher) logFailure(rule *Rule, query string, err error) {
	f.mu.Lock()
	isDue := time.Since(f.loggedAt[rule.ID]) >= time.Minute
	if isDue {
		f.loggedAt[rule.ID] = time.Now()
	}
	f.mu.Unlock()
	if isDue {
		klog.ErrorS(err, "A rule's query failed", "rule", rule.place(), "query", query[:min(len(query), 1000)])
	}
}

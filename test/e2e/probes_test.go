//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/metrics/pkg/client/custom_metrics"
)

// missesInAGap is how many rounds in a row make a gap. A starved machine loses a single request now and then.
const missesInAGap = 3

var errWrongValue = errors.New("a wrong value")

// probes read every metric of a move, as HPAs do. A value may never be wrong, and may be missing only while APIServices switch.
type probes struct {
	*workload
	switching atomic.Bool
	// served counts the rounds that had every value.
	served atomic.Int64
	finish func()
}

func (w *workload) startProbes() *probes {
	w.t.Helper()
	p := &probes{workload: w}
	w.await(p.readAll)
	misses, lastServed := 0, time.Now()
	p.finish = w.hammer(func() error {
		mayMiss := p.switching.Load()
		err := p.readAll()
		if err == nil {
			if misses > 0 {
				w.t.Logf("%d rounds had a value missing, within %s.", misses, time.Since(lastServed).Round(time.Millisecond))
			}
			misses, lastServed = 0, time.Now()
			p.served.Add(1)
			return nil
		}
		misses++
		isGap := misses >= missesInAGap && !mayMiss && !p.switching.Load()
		if isGap || errors.Is(err, errWrongValue) {
			return fmt.Errorf("at %s: %w", time.Now().Format(time.TimeOnly), err)
		}
		return nil
	})
	return p
}

// switchAPIServices allows a gap during a change that starts no pod, and waits until it has closed.
func (p *probes) switchAPIServices(change func()) {
	p.t.Helper()
	p.switching.Store(true)
	defer p.switching.Store(false)
	change()
	before := p.served.Load()
	p.await(func() error {
		if p.served.Load() < before+missesInAGap {
			return errors.Join(errors.New("the values have not returned"), p.readAll())
		}
		return nil
	})
}

func (p *probes) readAll() error {
	externalErr := p.read("/apis/external.metrics.k8s.io/v1beta1/namespaces/"+p.namespace+"/broker_messages?labelSelector=queue%3Dimages", 25)
	version, err := custom_metrics.NewAvailableAPIsGetter(p.Client.Discovery()).PreferredVersion()
	if err != nil {
		return errors.Join(externalErr, err)
	}
	api := "/apis/" + version.String()
	return errors.Join(externalErr, p.read(api+p.pods("http_requests"), 100), p.read(api+p.pods("gpu_utilization"), 0.5))
}

func (p *probes) read(path string, want float64) error {
	body, err := p.Client.CoreV1().RESTClient().Get().RequestURI(path).SetHeader("Accept", "application/json").MaxRetries(0).DoRaw(ctx)
	var list struct {
		Items []struct{ Value resource.Quantity }
	}
	if err != nil || json.Unmarshal(body, &list) != nil || len(list.Items) == 0 {
		return errors.Join(fmt.Errorf("%s has no value: %s", path, body), err)
	}
	for _, item := range list.Items {
		if got := item.Value.AsApproximateFloat64(); math.Abs(got-want) > want/10 {
			return fmt.Errorf("%w: %s is %v, want %v", errWrongValue, path, got, want)
		}
	}
	return nil
}

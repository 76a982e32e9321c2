//go:build e2e

package e2e

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// patience is only ever used up by a failure.
const patience = 3 * time.Minute

var (
	ctx context.Context
	// clusters bounds how many run at once beside the shared one.
	clusters = make(chan struct{}, 3)
	// tenants bounds how many tests use the shared one at once. More would starve two cores, and finish no sooner.
	tenants = make(chan struct{}, 12)
	started sync.WaitGroup
)

func TestMain(m *testing.M) {
	var stop context.CancelFunc
	ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := m.Run()
	stop()
	started.Wait()
	os.Exit(code)
}

var sharedLab = sync.OnceValues(func() (*lab.Lab, error) {
	l, err := lab.Start(ctx, lab.Options{})
	if err != nil {
		return nil, err
	}
	started.Go(func() {
		<-ctx.Done()
		l.Close()
	})
	return l, l.Install(lab.Chart, "-f", "deploy/examples/gateway-values.yaml", "--set", "replicas=1")
})

// cluster is a lab seen from one test, which any error ends.
type cluster struct {
	*lab.Lab
	t *testing.T
}

// takeTurn makes a test parallel, and waits for one of the places, which it holds until it ends.
func takeTurn(t *testing.T, places chan struct{}) {
	t.Parallel()
	places <- struct{}{}
	t.Cleanup(func() { <-places })
}

// shared returns the cluster for tests that break nothing outside their namespace.
func shared(t *testing.T) cluster {
	t.Helper()
	takeTurn(t, tenants)
	l, err := sharedLab()
	c := cluster{l, t}
	c.must(err)
	return c
}

// TestOnAQuietMachine ends before the parallel tests begin. In its parts, an HPA follows a single
// low value at once. A lab's second stands for 15, so a starved machine would look like a fault of minutes.
func TestOnAQuietMachine(t *testing.T) {
	t.Run("the replay's model matches the controller", modelMatchesTheController)
	t.Run("overloaded pods fail their probes", overloadedPodsFailTheirProbes)
	t.Run("pods drop out and return", podsDropOutAndReturn)
	t.Run("the rest are full while deleted pods are replaced", theRestAreFullWhileDeletedPodsAreReplaced)
	t.Run("a rollout under a total", rolloutUnderATotal)
	t.Run("a Spot node vanishes", spotNodeVanishes)
	t.Run("steady LLM traffic holds still", steadyLLMTrafficHoldsStill)
	t.Run("a step behind a gateway", aStepBehindAGateway)
	t.Run("prefill is the limit", prefillIsTheLimit)
}

// own starts a cluster for one test, with nothing installed.
func own(t *testing.T, options lab.Options) cluster {
	t.Helper()
	takeTurn(t, clusters)
	l, err := lab.Start(ctx, options)
	c := cluster{l, t}
	c.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(l.Logs())
		}
		l.Close()
	})
	return c
}

func (c cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c cluster) await(check func() error) {
	c.t.Helper()
	c.must(c.Await(patience, check))
}

func (c cluster) run(program string, args ...string) string {
	c.t.Helper()
	output, err := c.Run("", program, args...)
	if err != nil {
		c.t.Fatalf("%v\n%s", err, output)
	}
	return output
}

func (c cluster) apply(namespace, manifest string) {
	c.t.Helper()
	_, err := c.Run(manifest, "kubectl", "apply", "-n", namespace, "-f", "-")
	c.must(err)
}

// contains fails unless text has every one of the phrases.
func contains(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return errors.New("want " + phrase + " in:\n" + text)
		}
	}
	return nil
}

// refused fails unless err is an error that has every one of the phrases.
func refused(err error, phrases ...string) error {
	if err == nil {
		return errors.New("it succeeded, and should have failed with " + strings.Join(phrases, ", "))
	}
	return contains(err.Error(), phrases...)
}

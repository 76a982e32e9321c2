// Package selftest checks an installed adapter from outside. The chart runs it for "helm test".
package selftest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

const retryInterval = 500 * time.Millisecond

// errNoData marks a fault that the adapter itself has found, so that waiting would not help.
var errNoData = errors.New("the adapter answers, but it has no data")

// run asks until the adapter has data or names a fault. Other failures are tried again until ctx
// ends, because the adapter and the test's own RoleBinding may both be only seconds old.
//
// It asks for no pod's value: a healthy cluster may have no GPU pods, or no GPU nodes for now.
func run(ctx context.Context, api rest.Interface, namespace string, out io.Writer) error {
	var lastFailure error
	for {
		err := check(ctx, api, namespace)
		if err == nil {
			fmt.Fprintln(out, "The adapter answers through the Kubernetes API, and it can read the cluster and Prometheus.")
			return nil
		}
		if errors.Is(err, errNoData) {
			return err
		}
		// A request that the time limit cut off says less than the one before it.
		if lastFailure == nil || ctx.Err() == nil {
			lastFailure = err
		}
		select {
		case <-ctx.Done():
			return lastFailure
		case <-time.After(retryInterval):
		}
	}
}

func check(ctx context.Context, api rest.Interface, namespace string) error {
	path := report.Request{Namespace: namespace}.Path()
	body, err := api.Get().AbsPath(path).Param("metric", gpu.UtilizationMetric).DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("the adapter does not answer: %w\nNext step: %s", err, nextStep(err, namespace))
	}
	var answer report.Report
	if err := json.Unmarshal(body, &answer); err != nil || answer.Version != report.Version {
		return fmt.Errorf("the answer is not a report of gpu-metrics-adapter\nNext step: %s", checkOwner)
	}
	problem := answer.Adapter.Problem
	switch {
	case problem == nil:
		return nil
	case problem.Reason == report.Loading:
		return fmt.Errorf("%s\nNext step: %s", problem.Cause, problem.NextStep)
	default:
		return fmt.Errorf("%w: %s\nNext step: %s", errNoData, problem.Cause, problem.NextStep)
	}
}

const checkOwner = `check that "kubectl get apiservice v1beta2.custom.metrics.k8s.io" names the adapter's Service`

func nextStep(err error, namespace string) string {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("let the caller get %s.custom.metrics.k8s.io in the namespace %s", report.Resource, namespace)
	case apierrors.IsNotFound(err):
		return checkOwner
	default:
		return `check that the adapter's pods are Ready, and run "kubectl describe apiservice v1beta2.custom.metrics.k8s.io"`
	}
}

package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// A source measures parts: the adapter, or the same code in the plugin.
type source struct {
	now          time.Time
	maxSampleAge time.Duration
	lacksCluster bool
	measure      func(context.Context, usage.Request) (*usage.Part, error)
	measureLoad  func(context.Context, usage.LoadRequest) (*usage.ServerLoad, error)
}

func (o *options) openSource(ctx context.Context, namespace string) (source, error) {
	if o.backend.URL != "" {
		return o.openPrometheus(ctx, namespace)
	}
	about, err := o.Report(ctx, report.Request{Namespace: namespace})
	if errors.Is(err, env.ErrNoAdapter) || err != nil && !o.HasCluster() {
		return source{}, fmt.Errorf("%w\nWith --prometheus-url, this command needs no adapter", err)
	}
	if err != nil {
		return source{}, err
	}
	measure := func(ctx context.Context, r usage.Request) (*usage.Part, error) {
		return env.Ask[usage.Part](ctx, o.Env, r.Namespace, wire.UsageRoute, r.Params())
	}
	measureLoad := func(ctx context.Context, r usage.LoadRequest) (*usage.ServerLoad, error) {
		return env.Ask[usage.ServerLoad](ctx, o.Env, r.Workload.Namespace, wire.ServerLoadRoute, r.Params())
	}
	return source{now: about.Time, maxSampleAge: about.Adapter.MaxSampleAge.Duration, measure: measure, measureLoad: measureLoad}, nil
}

func (o *options) openPrometheus(ctx context.Context, namespace string) (source, error) {
	o.backend.Timeout = cmp.Or(o.backend.Timeout, 2*time.Minute)
	setup, err := o.backend.Load()
	if err != nil {
		return source{}, err
	}
	store := &promql.Store{Client: setup.Backend.(promql.Client), Catalog: setup.Catalog}
	mirror, err := o.readCluster(ctx, namespace)
	if err != nil {
		const message = "Note: the cluster's pods were not read (%s). Ended pods and labels are known only from kube-state-metrics.\n"
		fmt.Fprintf(o.ErrOut, message, show.Text(err.Error()))
		mirror = cluster.NewMirror()
	}
	measure := func(ctx context.Context, r usage.Request) (*usage.Part, error) {
		part, err := usage.Measure(ctx, store, mirror, r)
		return part, withNextStep(err)
	}
	measureLoad := func(ctx context.Context, r usage.LoadRequest) (*usage.ServerLoad, error) {
		return usage.MeasureLoad(ctx, store, mirror, r)
	}
	return source{now: time.Now(), maxSampleAge: timing.Default().MaxSampleAge, lacksCluster: err != nil, measure: measure, measureLoad: measureLoad}, nil
}

// withNextStep says what to do about a backend's fault. Like the adapter, it gives 413 where a smaller part may work.
func withNextStep(err error) error {
	failure, isBackends := errors.AsType[*querier.Error](err)
	if !isBackends {
		return err
	}
	err = fmt.Errorf("%w; %s", err, failure.Fault.NextStep())
	if promql.LessMayWork(failure.Fault) {
		return apierrors.NewRequestEntityTooLargeError(err.Error())
	}
	return err
}

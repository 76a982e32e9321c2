// Package usage is "kubectl gpu usage".
package usage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

type options struct {
	*env.Env
	allNamespaces bool
	since         env.Since
	by            string
	price         float64
	format        *show.Format
}

var groupings = []string{string(usage.ByWorkload), string(usage.ByNamespace), string(usage.ByNode)}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	command := &cobra.Command{
		Use:     "usage",
		Short:   "Show the GPU-hours that were held and used, the most waste first",
		Example: "  kubectl gpu usage -A --since=7d --price=2.50\n  kubectl gpu usage -A --since=30d --by=namespace -o csv",
		Args:    cobra.NoArgs,
	}
	o := &options{Env: e, since: env.Since(24 * time.Hour), format: show.AddFormat(command, "csv")}
	flags := command.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Count all namespaces.")
	flags.Var(&o.since, "since", "How far back to count, up to 62d.")
	flags.StringVar(&o.by, "by", groupings[0], "What a row is: "+strings.Join(groupings, ", ")+".")
	flags.Float64Var(&o.price, "price", 0, "Price of a GPU-hour.")
	o.format.AddNoHeaders(command)
	env.Choices(command, "by", groupings...)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := o.check(); err != nil {
			return err
		}
		return o.run(command.Context())
	}
	return command
}

func (o *options) check() error {
	o.by = strings.TrimSuffix(o.by, "s")
	switch {
	case !slices.Contains(groupings, o.by):
		return fmt.Errorf("--by must be one of %s", strings.Join(groupings, ", "))
	case time.Duration(o.since) > usage.MaxSince:
		return errors.New("--since may be at most 62d")
	case !(o.price >= 0 && o.price < 1e12):
		return errors.New("--price must be a number of 0 or more")
	default:
		return nil
	}
}

func (o *options) run(ctx context.Context) error {
	namespace, err := o.Namespace()
	if err != nil {
		return err
	}
	if o.allNamespaces {
		namespace = ""
	}
	about, err := o.Report(ctx, report.Request{Namespace: namespace})
	if err != nil {
		return err
	}
	whole := plan(about, time.Duration(o.since))
	whole.Namespace = namespace
	summary, err := o.read(ctx, whole)
	if err != nil {
		return err
	}
	r := newReport(summary, usage.Grouping(o.by), o.price, whole.Step)
	switch {
	case o.format.Structured():
		return show.Encode(o.Out, o.format, r)
	case o.format.String() == "csv":
		r.gapFindings().Print(o.ErrOut)
		return show.CSV(o.Out, o.format.WithHeaders(r.csvRows()))
	default:
		r.print(o.Out, o.format)
		return nil
	}
}

// plan spaces the instants. They end by the adapter's clock, and are no closer than scrapes usually are.
func plan(about *report.Report, since time.Duration) usage.Request {
	finest := about.Adapter.MaxSampleAge.Duration / 8
	step := max(since/usage.Instants, min(finest, since), time.Second)
	step = (step + time.Second - 1).Truncate(time.Second)
	points := max(1, int(since.Round(step)/step))
	end := about.Time.Truncate(time.Second)
	return usage.Request{From: end.Add(-time.Duration(points) * step), Step: step, Points: points}
}

// read asks for one part after another. It asks for smaller ones if the backend or the adapter finds them too large.
func (o *options) read(ctx context.Context, whole usage.Request) (*usage.Summary, error) {
	const fewestPoints = 10
	summary := usage.NewSummary(usage.Span{From: whole.From, To: whole.End()})
	next, size := whole, usage.MaxPoints
	for done := 0; done < whole.Points; {
		show.Progress(o.ErrOut, done, whole.Points, "instants")
		next.Points = min(size, whole.Points-done)
		part, err := env.Ask[usage.Part](ctx, o.Env, whole.Namespace, wire.UsageRoute, next.Params())
		if apierrors.IsRequestEntityTooLargeError(err) && size > fewestPoints {
			size /= 2
			continue
		}
		if err != nil {
			return nil, err
		}
		summary.Add(part)
		done += next.Points
		next.From = next.End()
	}
	show.Progress(o.ErrOut, whole.Points, whole.Points, "instants")
	return summary, nil
}

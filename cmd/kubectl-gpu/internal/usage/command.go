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
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/setup"
)

type options struct {
	*env.Env
	allNamespaces bool
	since         env.Since
	by            string
	prices        usage.Prices
	backend       setup.Flags
	// backendFlags are those that fill backend.
	backendFlags *pflag.FlagSet
	page         string
	format       *show.Format
}

var groupings = []string{string(usage.ByWorkload), string(usage.ByNamespace), string(usage.ByNode)}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	command := &cobra.Command{
		Use:     "usage",
		Short:   "Show the GPU-hours that were held and used, the most waste first",
		Example: "  kubectl gpu usage -A --since=7d --price=2.50\n  kubectl gpu usage -A --prometheus-url=http://localhost:9090 --price=H100=2.50,L4=0.70 --by=label:team --report=usage.html\n  kubectl gpu usage -A --since=30d --by=namespace -o csv",
		Args:    cobra.NoArgs,
	}
	o := &options{Env: e, since: env.Since(24 * time.Hour), format: show.AddFormat(command, "csv"), backendFlags: pflag.NewFlagSet("backend", pflag.ContinueOnError)}
	flags := command.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Count all namespaces.")
	flags.Var(&o.since, "since", "How far back to count, up to 62d.")
	flags.StringVar(&o.by, "by", groupings[0], "What a row is: "+strings.Join(groupings, ", ")+" or label:KEY.")
	flags.Var(&o.prices, "price", "Price of a GPU-hour: one number, or one for each model, as in H100=2.50,L4=0.70.")
	flags.StringVar(&o.page, "report", "", "Write one self-contained HTML page here.")
	o.backend.AddTo(o.backendFlags)
	flags.AddFlagSet(o.backendFlags)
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
	key, isLabel := usage.Grouping(o.by).Label()
	if !isLabel {
		o.by = strings.TrimSuffix(o.by, "s")
	}
	switch {
	case isLabel && len(validation.IsQualifiedName(key)) > 0:
		return fmt.Errorf("--by: %q is not the key of a label, such as team", key)
	case !isLabel && !slices.Contains(groupings, o.by):
		return fmt.Errorf("--by must be one of %s or label:KEY", strings.Join(groupings, ", "))
	case time.Duration(o.since) > usage.MaxSince:
		return errors.New("--since may be at most 62d")
	case o.backend.URL == "" && len(o.givenBackendFlags()) > 0:
		return fmt.Errorf("--%s goes with --prometheus-url", o.givenBackendFlags()[0].Name)
	default:
		return nil
	}
}

func (o *options) givenBackendFlags() (given []*pflag.Flag) {
	o.backendFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			given = append(given, flag)
		}
	})
	return given
}

func (o *options) run(ctx context.Context) error {
	namespace, err := o.Namespace()
	if err != nil {
		return err
	}
	if o.allNamespaces {
		namespace = ""
	}
	from, err := o.openSource(ctx, namespace)
	if err != nil {
		return err
	}
	whole := plan(from, time.Duration(o.since))
	whole.Namespace = namespace
	whole.Label, _ = usage.Grouping(o.by).Label()
	summary, err := o.read(ctx, from, whole)
	if err != nil {
		return err
	}
	summary.Prices = o.prices
	summary.LacksCluster = from.lacksCluster
	unread, err := o.readServers(ctx, from, summary)
	if err != nil {
		return err
	}
	r := newReport(summary, usage.Grouping(o.by), whole)
	r.UnreadServers = unread
	for i := range r.RightSizes {
		r.RightSizes[i].Replay = o.replayCommand(r.RightSizes[i])
	}
	if err := o.write(r); err != nil || o.page == "" {
		return err
	}
	return r.writePage(o.page)
}

func (o *options) write(r *Report) error {
	switch {
	case o.format.Structured():
		return show.Encode(o.Out, o.format, r)
	case o.format.String() == "csv":
		r.warnings().Print(o.ErrOut)
		return show.CSV(o.Out, o.format.WithHeaders(r.csvRows()))
	default:
		r.print(o.Out, o.format)
		return nil
	}
}

// plan spaces the instants. They end by the source's clock, and are no closer than scrapes usually are.
func plan(from source, since time.Duration) usage.Request {
	finest := from.maxSampleAge / 8
	step := max(since/usage.Instants, min(finest, since), time.Second)
	step = evenStep(since, (step + time.Second - 1).Truncate(time.Second))
	points := max(1, int(since.Round(step)/step))
	end := from.now.Truncate(time.Second)
	return usage.Request{From: end.Add(-time.Duration(points) * step), Step: step, Points: points}
}

// evenStep lengthens a step by up to a quarter if it then divides the time, so that a report on 7d covers exactly 7d.
func evenStep(since, shortest time.Duration) time.Duration {
	for step := shortest; step <= shortest*5/4; step += time.Second {
		if since%step == 0 {
			return step
		}
	}
	return shortest
}

// read asks for one part after another. It asks for smaller ones if the backend or the adapter finds them too large.
func (o *options) read(ctx context.Context, from source, whole usage.Request) (*usage.Summary, error) {
	const fewestPoints = 10
	summary := usage.NewSummary(usage.Span{From: whole.From, To: whole.End()})
	next, size := whole, usage.MaxPoints
	for done := 0; done < whole.Points; {
		show.Progress(o.ErrOut, done, whole.Points, "instants")
		next.Points = min(size, whole.Points-done)
		part, err := from.measure(ctx, next)
		if apierrors.IsRequestEntityTooLargeError(err) && size > fewestPoints {
			size /= 2
			continue
		}
		if err != nil {
			return nil, err
		}
		summary.Add(part)
		if summary.IsOld && (whole.Label != "" || o.prices.NamesModels()) {
			return nil, errors.New("the adapter in this cluster is too old for --by=label and for prices by model: upgrade it, or give --prometheus-url")
		}
		done += next.Points
		next.From = next.End()
	}
	show.Progress(o.ErrOut, whole.Points, whole.Points, "instants")
	return summary, nil
}

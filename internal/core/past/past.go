// Package past answers one question: what would the adapter have seen of a workload at an earlier time?
// It reads the raw samples of that time into a view, so that the live stages can be asked about it.
package past

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Backend is the querier's client.
type Backend interface {
	Past(ctx context.Context, selector string, span, ago time.Duration, visit func(*querier.Series)) error
	Steps(ctx context.Context, query string, first, last time.Time, step time.Duration, visit func(*querier.Series)) error
}

// Pods picks pods by their names, since those that are gone have left nothing else behind.
type Pods struct {
	Namespace string
	// Pattern is a regular expression for the whole name.
	Pattern string
}

// Named picks just the given pods of the same namespace.
func (p Pods) Named(pods []gpu.Ref) Pods {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = regexp.QuoteMeta(pod.Name)
	}
	return Pods{Namespace: p.Namespace, Pattern: strings.Join(names, "|")}
}

// Listed returns the sources that are among a backend's names, also under another spelling. With no list of names, it returns all.
func Listed(sources []*dialect.Source, names []string) []*dialect.Source {
	sources = slices.Clone(dialect.WithRenamed(sources, names))
	return slices.DeleteFunc(sources, func(source *dialect.Source) bool {
		isSame := func(name string) bool { return strings.EqualFold(name, source.Name) }
		return names != nil && !slices.ContainsFunc(names, isSame)
	})
}

// Reader finds out which labels name the pods, and keeps that for its later queries. It is not safe for concurrent use.
type Reader struct {
	Backend Backend
	// Families are the labels that may name the pods.
	Families []dialect.Family
	// found holds, for each dialect, the labels that were found to name its pods.
	found map[string]dialect.Family
}

// ask runs a query with each family of labels in turn, until one has series.
func (r *Reader) ask(source *dialect.Source, pods Pods, run func(selector string) (found bool, err error)) error {
	families := r.Families
	if known, isKnown := r.found[source.Dialect]; isKnown {
		families = []dialect.Family{known}
	}
	for _, family := range families {
		narrowed := *source
		narrowed.Match = append(slices.Clip(source.Match),
			dialect.Matcher{Label: family.Namespace, Op: dialect.Equal, Value: pods.Namespace},
			dialect.Matcher{Label: family.Pod, Op: dialect.Regexp, Value: pods.Pattern})
		found, err := run(narrowed.Selector())
		if err != nil {
			return err
		}
		if found {
			if r.found == nil {
				r.found = map[string]dialect.Family{}
			}
			r.found[source.Dialect] = family
			return nil
		}
	}
	return nil
}

// Highest returns a gauge's highest value on any of the pods, in each step up to the last time. It returns none if the pods had no series.
func (r *Reader) Highest(ctx context.Context, source *dialect.Source, pods Pods, last time.Time, steps int, step time.Duration) ([]gpu.Sample, error) {
	var highest []gpu.Sample
	err := r.ask(source, pods, func(selector string) (bool, error) {
		query := fmt.Sprintf("max(max_over_time(%s[%s]))", selector, model.Duration(step))
		first := last.Add(-time.Duration(steps-1) * step)
		err := r.Backend.Steps(ctx, query, first, last, step, func(s *querier.Series) { highest = slices.Clone(s.Samples) })
		return highest != nil, err
	})
	return highest, err
}

// Read adds to a view the pods' samples of some sources, for the view's MaxWindow up to its Now.
// The sources of one signal must be in the catalog's order.
func (r *Reader) Read(ctx context.Context, view *attribution.View, pods Pods, sources []*dialect.Source) error {
	for _, source := range sources {
		update := samples.New(source).Update(view.Rules)
		err := r.ask(source, pods, func(selector string) (found bool, err error) {
			err = r.Backend.Past(ctx, selector, view.Rules.MaxWindow, time.Since(view.Now.Wall()), func(s *querier.Series) {
				found = true
				update.Add(s.ID(), s.Labels, window.Before(s.Samples, view.Now+1), view.Now)
			})
			return found, err
		})
		if err != nil {
			return err
		}
		history, _ := update.Finish(view.Now)
		view.Snapshot[source.Signal] = append(view.Snapshot[source.Signal], history)
	}
	return nil
}

// Lives returns the time that each pod's series of a signal cover in a view.
func Lives(view *attribution.View, signal gpu.Signal) map[gpu.Ref]samples.Span {
	lives := map[gpu.Ref]samples.Span{}
	for _, h := range view.Snapshot[signal] {
		for s := range samples.All(h) {
			pod, span := s.Origin().Owner.Ref, s.Span()
			if earlier, known := lives[pod]; known {
				span = span.Join(earlier)
			}
			lives[pod] = span
		}
	}
	return lives
}

package promrules

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// Claim says whether the rules give a name.
type Claim uint8

// The claims.
const (
	NoClaim Claim = iota
	// MayClaim is for a pattern that fits the name, while its series are not listed yet.
	MayClaim
	FirmClaim
)

// Claimant says which names the rules claim, and where. It is safe for concurrent use.
//
// A rule that spells out a built-in name has it everywhere. A rule that only finds the name by a pattern
// has it in the namespaces that have the series, since any tenant can export a series of any name.
type Claimant struct {
	engine *Engine
	survey atomic.Pointer[survey]
}

// survey is where the patterns have found built-in names. It is immutable.
type survey struct {
	table *table
	at    time.Time
	// covered has the namingKey of each rule whose finds are all in places.
	covered sets.Set[string]
	// places has the namespaces for each name. One stays when its series end, so that the scale does not switch back.
	places map[string]sets.Set[string]
}

const (
	surveyPause   = time.Second
	surveyTimeout = 30 * time.Second
	// surveySpan outlasts a restart of the pods that export a series.
	surveySpan = time.Hour
)

// NewClaimant knows only the names that rules spell out, until Run has looked for the others.
func NewClaimant(engine *Engine) *Claimant {
	c := &Claimant{engine: engine}
	c.survey.Store(&survey{})
	return c
}

// Claim answers for one namespace, or for the objects outside any if that is "".
func (c *Claimant) Claim(namespace, name string) Claim {
	s := c.survey.Load() // first, so that the table is no older
	if !c.engine.options.IsBuiltin(name) && c.engine.Defines(name) {
		return FirmClaim
	}
	claim := NoClaim
	for _, rule := range c.engine.table.Load().file.Custom {
		switch {
		case !rule.MayGive(name):
		case rule.OnlyName() == name, s.places[name].Has(namespace):
			return FirmClaim
		case !s.covered.Has(rule.namingKey()):
			claim = MayClaim
		}
	}
	return claim
}

// ClaimsEverywhere reports whether a rule spells out the name.
func (c *Claimant) ClaimsEverywhere(name string) bool {
	spellsOut := func(rule *Rule) bool { return rule.OnlyName() == name }
	return slices.ContainsFunc(c.engine.table.Load().file.Custom, spellsOut)
}

// namingKey is the same across a reload, unless the rule could now give other names.
func (r *Rule) namingKey() string {
	return fmt.Sprint(r.Spec.SeriesQuery, r.Spec.SeriesFilters, r.Spec.Name, r.Spec.Resources.Template, r.Spec.Resources.Overrides)
}

// Run follows the engine's table until ctx ends.
func (c *Claimant) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := c.update(ctx); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot find out where a rule gives a built-in name")
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
		}
	}, surveyPause)
}

func (c *Claimant) update(ctx context.Context) error {
	last := c.survey.Load()
	// In this order, the table has the names of every covered rule.
	covered := c.listedPatterns()
	t := c.engine.table.Load()
	isCurrent := t == last.table && covered.Equal(last.covered) && time.Since(last.at) < c.engine.options.RelistInterval
	if isCurrent || t.cluster == nil {
		return nil
	}

	next := &survey{table: t, at: time.Now(), covered: covered, places: map[string]sets.Set[string]{}}
	maps.Copy(next.places, last.places)
	for found := range c.builtinsFound(t) {
		places, err := c.namespacesOf(ctx, found)
		if err != nil && querier.FaultOf(err) != querier.TooLarge { // one tenant's flood must not keep all others in doubt
			return err
		}
		next.places[found.name] = places.Union(next.places[found.name])
	}
	c.survey.Store(next)
	return nil
}

// listedPatterns also counts a rule that can never be listed, because it gives no name at all.
func (c *Claimant) listedPatterns() sets.Set[string] {
	keys := sets.New[string]()
	for _, rule := range c.engine.table.Load().file.Custom {
		if rule.OnlyName() != "" {
			continue
		}
		if l := c.engine.listingOf(rule); l.listed || l.fault == querier.TooLarge || l.fault == querier.Refused {
			keys.Insert(rule.namingKey())
		}
	}
	return keys
}

// find is a series that a pattern serves under a built-in name.
type find struct{ name, series, namespaceLabel string }

func (c *Claimant) builtinsFound(t *table) sets.Set[find] {
	finds := sets.New[find]()
	for info, b := range t.custom {
		if c.engine.options.IsBuiltin(info.Metric) && b.rule.OnlyName() == "" {
			finds.Insert(find{name: info.Metric, series: b.series, namespaceLabel: b.namespaceLabel})
		}
	}
	return finds
}

func (c *Claimant) namespacesOf(ctx context.Context, found find) (sets.Set[string], error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	places := sets.New[string]()
	err := promql.Series(ctx, c.engine.fetcher.Load().backend, found.series, max(surveySpan, c.engine.options.MaxAge), func(labels gpu.Labels) error {
		places.Insert(labels[found.namespaceLabel])
		return nil
	})
	return places, err
}

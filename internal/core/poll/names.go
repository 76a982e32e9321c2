package poll

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	// namesEvery is how many intervals pass between two questions for the backend's names.
	namesEvery = 2
	// namesWait is how long that question may take. Polls wait for the first answer.
	namesWait = 2 * time.Second
	// distrustNamesAfter is how often a name is polled even if it is not listed, in case the list is cut short.
	distrustNamesAfter = 10 * time.Minute
	// namesSpan is long, so that a clock's error hides no name.
	namesSpan = time.Hour
)

// A Backend may also list its metric names. If it does not, or refuses to, every known name is probed.
type nameLister interface {
	Names(ctx context.Context, span time.Duration) ([]string, error)
}

// nameList is one answer. It is immutable.
type nameList struct {
	// of is the setup that was asked.
	of *Setup
	// sorted has the names as they are, and folded in lower case, since some backends ignore case.
	sorted []string
	folded map[string]bool
}

func newNameList(of *Setup, names []string) *nameList {
	list := &nameList{of: of, sorted: slices.Sorted(slices.Values(names)), folded: map[string]bool{}}
	for _, name := range names {
		list.folded[strings.ToLower(name)] = true
	}
	return list
}

// lacks reports whether the backend has just said that it has no such name.
func (p *Poller) lacks(name string) bool {
	list := p.names.Load()
	isCurrent := list != nil && list.of == p.setup.Load()
	return isCurrent && !list.folded[strings.ToLower(name)]
}

// sourcesOf adds the renamed sources to a catalog's. The caller holds mu.
func (p *Poller) sourcesOf(catalog *dialect.Catalog, signal gpu.Signal) []*dialect.Source {
	return dialect.WithRenamed(catalog.Sources(signal), p.lastNames)
}

// watchNames asks only while a signal is in use, since some backends bill each call.
func (p *Poller) watchNames() {
	select {
	case <-p.firstUse:
	case <-p.ctx.Done():
	}
	p.refreshNames()
	close(p.namesAsked)
	for p.ctx.Err() == nil {
		sleep(p.ctx, namesEvery*p.options.Interval)
		if len(p.State().signals) > 0 {
			p.refreshNames()
		} else {
			p.names.Store(nil)
		}
	}
}

func (p *Poller) refreshNames() {
	setup := p.setup.Load()
	lister, canList := setup.Backend.(nameLister)
	if !canList {
		return
	}
	ctx, cancel := context.WithTimeout(p.ctx, namesWait)
	defer cancel()
	names, err := lister.Names(ctx, namesSpan)
	// An empty list is more likely a proxy's refusal than a backend with no series at all.
	if err != nil || len(names) == 0 {
		klog.V(2).InfoS("No list of names, so each known name is probed", "err", err)
		p.names.Store(nil)
		return
	}
	list := newNameList(setup, names)
	p.names.Store(list)
	p.followNames(list.sorted)
}

// followNames starts the sources of new spellings. After a failed question the earlier ones go on.
func (p *Poller) followNames(names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Equal(names, p.lastNames) {
		return
	}
	p.lastNames = names
	next := p.State().clone()
	next.names = names
	var feeds []*feed
	for signal, s := range next.signals {
		s.feed.follow(p.sourcesOf(next.catalog, signal))
		feeds = append(feeds, s.feed)
	}
	p.publish(next, feeds...)
}

package hpalog

import (
	"cmp"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// home is the adapter's own namespace. It is empty outside a cluster.
var home = sync.OnceValue(func() string {
	name, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return string(name)
})

// sieve keeps forged series out. Any pod can export a series of ours, but Prometheus labels it with that pod's namespace.
//
// Series from other namespaces count only for the time before the adapter's own begin. So the record
// outlives a move of the adapter, and nobody can add to it while the adapter writes it.
type sieve struct {
	home string
	// ownSince is the time of the first of the adapter's own samples.
	ownSince gpu.Time
	// foreign waits until ownSince is known.
	foreign        []series
	foreignSamples int
}

type series struct {
	labels  gpu.Labels
	samples []gpu.Sample
}

func newSieve(home string) *sieve { return &sieve{home: home, ownSince: math.MaxInt64} }

// pass runs one query, and visits what can be trusted of its reply.
func (v *sieve) pass(query func(visit func(*querier.Series)) error, visit func(series)) error {
	err := query(func(s *querier.Series) {
		labels := s.Labels()
		switch {
		case len(s.Samples) == 0:
		case v.isOwn(labels):
			v.ownSince = min(v.ownSince, s.Samples[0].At)
			visit(series{labels, s.Samples})
		case v.foreignSamples <= maxSamples:
			v.foreignSamples += len(s.Samples)
			v.foreign = append(v.foreign, series{labels, slices.Clone(s.Samples)})
		}
	})
	for _, s := range v.foreign {
		s.samples = slices.DeleteFunc(s.samples, func(sample gpu.Sample) bool { return sample.At >= v.ownSince })
		if len(s.samples) > 0 {
			visit(s)
		}
	}
	v.foreign = nil
	return err
}

// isOwn is also true for a series with no namespace. That comes from a job with a fixed address, which only an admin can add.
func (v *sieve) isOwn(labels gpu.Labels) bool {
	scrapedIn := cmp.Or(labels["namespace"], labels["kubernetes_namespace"])
	return scrapedIn == "" || scrapedIn == v.home
}

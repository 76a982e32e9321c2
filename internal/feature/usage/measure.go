package usage

import (
	"cmp"
	"context"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// meter adds up one part.
type meter struct {
	*fetcher
	mirror *cluster.Mirror
	pods   map[PodKey]*podMeter
	// reported is set for each instant that has any series.
	reported []bool
	free     map[Cards]float64
	ended    endings
}

// podMeter has a pod's GPUs at each instant.
type podMeter struct {
	points []podPoint
	// model is that of its card, or notOneCard.
	model       string
	heldByModel map[string]float64
}

type podPoint struct {
	// measured is the part of held that has a reading.
	held, measured, used float32
	devices              uint16
	thenSilent           bool
}

const notOneCard = "-"

// Measure works out one part. It reads the whole fleet even for one namespace,
// because a pod's part of a card depends on who else is on it. The reply names only that namespace.
func Measure(ctx context.Context, store *promql.Store, mirror *cluster.Mirror, r Request) (*Part, error) {
	m := &meter{
		fetcher:  newFetcher(ctx, store, r),
		mirror:   mirror,
		pods:     map[PodKey]*podMeter{},
		reported: make([]bool, r.Points+1),
		free:     map[Cards]float64{},
	}
	cards, err := m.cards(ctx)
	if err != nil {
		return nil, err
	}
	if m.ended, err = m.endingsOf(ctx, cards); err != nil {
		return nil, err
	}
	for key, card := range cards {
		m.addCard(card)
		delete(cards, key) // its memory can go
	}
	memory, err := m.peaks(ctx, m.sourcesOf(gpu.MemoryUsed))
	if err != nil {
		return nil, err
	}
	llmServers, err := m.peaks(ctx, m.llmSources())
	if err != nil {
		return nil, err
	}
	part := m.part(memory, llmServers)
	if r.Label != "" {
		err = m.label(ctx, part.Pods)
	}
	return part, err
}

func (m *meter) addCard(card []*series) {
	epochs := m.epochsOf(card, m.ended)
	model := modelOf(card)
	for i, e := range epochs[:len(epochs)-1] {
		if e.series == nil {
			continue
		}
		for point := e.first; point < e.end; point++ {
			m.reported[point] = true
		}
		free := 1.0
		for _, c := range m.claimsOn(e, holdersOf(e, m.mirror, m.ended)) {
			free -= c.held
			if m.Namespace == "" || c.pod.Namespace == m.Namespace {
				m.addClaim(c, e, model, epochs[i+1].series == nil)
			}
		}
		if free > roundingError {
			m.free[Cards{Node: m.nodeOf(e, gpu.Ref{}), Model: model}] += free * m.hoursOf(e)
		}
	}
}

// roundingError is what seven sevenths may leave of a card.
const roundingError = 1e-9

func (m *meter) hoursOf(e epoch) float64 { return float64(e.end-e.first) * m.Step.Hours() }

// modelOf asks all of a card's series, since not every exporter names the model.
func modelOf(card []*series) (model string) {
	for _, s := range card {
		model = cmp.Or(model, s.origin.Model)
	}
	return model
}

func (m *meter) addClaim(c claim, e epoch, model string, thenSilent bool) {
	key := PodKey{Namespace: c.pod.Namespace, Name: c.pod.Name, Node: m.nodeOf(e, c.pod)}
	pod := m.pods[key]
	if pod == nil {
		pod = &podMeter{points: make([]podPoint, m.Points), model: c.track.Model(), heldByModel: map[string]float64{}}
		m.pods[key] = pod
	}
	pod.heldByModel[model] += c.held * m.hoursOf(e)
	for point := e.first; point < e.end; point++ {
		pod.points[point].devices++
		pod.points[point].held += float32(c.held)
		if pod.points[point].held != 1 || pod.model != c.track.Model() {
			pod.model = notOneCard
		}
	}
	if thenSilent {
		pod.points[e.end-1].thenSilent = true
	}
	if !c.track.Usable() {
		return
	}
	for _, sample := range window.Since(c.track.Samples, gpu.At(m.instant(e.first))) {
		point := &pod.points[m.pointOf(sample.At)]
		point.measured += float32(c.held)
		point.used += float32(c.perPercent * sample.Value)
	}
}

// nodeOf prefers a name that the cluster knows, since an exporter may give its own pod's name as the host.
func (m *meter) nodeOf(e epoch, pod gpu.Ref) string {
	origin := e.series[0].origin
	for _, name := range []string{origin.Host, origin.Node} {
		if m.mirror.HasNode(name) {
			return name
		}
	}
	if live := m.mirror.Pod(pod); live != nil && live.RandomName && live.Node != "" {
		return live.Node
	}
	return cmp.Or(origin.Node, origin.Host, "<unknown>")
}

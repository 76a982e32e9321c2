package querier

import (
	"bytes"
	"hash/maphash"

	"github.com/go-json-experiment/json"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/envelope"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Series is one series of a reply. It is reused, so it is valid only during the visit.
type Series struct {
	// Samples are in increasing time order, and may hold NaN or infinities.
	Samples []gpu.Sample
	metric  []byte
}

var seed = maphash.MakeSeed()

// ID identifies the series within this process, whatever the order of its
// labels. It lets a caller skip Labels for the series that it knows.
func (s *Series) ID() uint64 {
	var id uint64
	pairs := bytes.TrimSuffix(bytes.TrimPrefix(s.metric, []byte(`{"`)), []byte(`"}`))
	for pair := range bytes.SplitSeq(pairs, []byte(`","`)) {
		id += maphash.Bytes(seed, pair)
	}
	return id
}

// Labels decodes the labels. Ones that are not text give none at all, so the series names nothing.
func (s *Series) Labels() gpu.Labels {
	labels := make(gpu.Labels, 16)
	if json.Unmarshal(s.metric, &labels, envelope.Lenient) != nil {
		return nil
	}
	return labels
}

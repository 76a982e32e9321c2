package attribution

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Outside finds the gateways that report on a Deployment or Service from outside its pods.
func (v *View) Outside(object gpu.Ref, signal gpu.Signal) Found {
	var tracks []Track
	for _, h := range v.Snapshot[signal] {
		if samples.IsFlooding(h, object) {
			return absent(gpu.TooManySeries)
		}
		filed := filing{history: h}
		for s := range samples.ByOwner(h, object) {
			origin := s.Origin()
			if v.mayBeOtherCluster(signal, &origin, "") {
				return absent(gpu.MixedClusters)
			}
			filed.add(&origin, strand{Series: s})
		}
		tracks = append(tracks, filed.tracks...)
	}
	if len(tracks) == 0 {
		return absent(gpu.NoSeries)
	}
	v.mergeSamples(tracks, Period{})
	v.decideGatewayPresence(tracks)
	return Found{Tracks: sorted(dropDuplicateScrapes(tracks))}
}

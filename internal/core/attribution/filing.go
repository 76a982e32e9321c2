package attribution

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// filing sorts the series of one source into tracks.
type filing struct {
	history *samples.History
	tracks  []Track
	// engines finds a track among many. It is nil while a search is faster.
	engines map[engineKey]int
}

type engineKey struct {
	engine string
	bucket float64
}

// manyTracks is the number from which engines are looked up in a map.
const manyTracks = 32

// add files a series under its device.
func (f *filing) add(origin *gpu.Origin, s strand) {
	source := f.history.Source()
	device := origin.Device
	if source.Scope == gpu.PerCard && device.Slice != "" {
		// A slice only repeats its card's temperature or power.
		device.Slice = ""
		s.cardsOwn = false
	}
	if i, known := f.find(device, origin.Bucket); known {
		f.tracks[i].strands = append(f.tracks[i].strands, s)
		return
	}
	f.tracks = append(f.tracks, Track{
		Device:  device,
		Bucket:  origin.Bucket,
		Source:  source,
		Part:    partOf(source, device),
		history: f.history,
		strands: []strand{s},
	})
	if len(f.tracks) >= manyTracks && !source.Scope.Hardware() {
		f.indexEngines()
	}
}

func (f *filing) find(device gpu.Device, bucket float64) (position int, known bool) {
	if f.engines != nil {
		position, known = f.engines[engineKey{device.Engine, bucket}]
		return position, known
	}
	for i := range f.tracks {
		if f.tracks[i].isOf(device, bucket) {
			return i, true
		}
	}
	return 0, false
}

// indexEngines adds the tracks that the map does not have yet.
func (f *filing) indexEngines() {
	if f.engines == nil {
		f.engines = map[engineKey]int{}
	}
	for i := len(f.engines); i < len(f.tracks); i++ {
		f.engines[engineKey{f.tracks[i].Device.Engine, f.tracks[i].Bucket}] = i
	}
}

func (t *Track) isOf(device gpu.Device, bucket float64) bool {
	sameCard, _ := t.Device.SameCard(device)
	sameUnit := t.Device.Slice == device.Slice && t.Device.Engine == device.Engine
	return sameCard && sameUnit && t.Bucket == bucket
}

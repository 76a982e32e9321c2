package aggregator

import (
	"cmp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// countHeld counts the devices of served pods, a shared one once.
func (v *View) countHeld(pods []*cluster.Pod, q Query) Reading {
	reading := Reading{Members: make([]Reading, len(pods)), At: v.Now}
	held := map[deviceKey]bool{}
	for i, pod := range pods {
		member := v.Pod(pod, q)
		if reading.Members[i] = member; member.Omitted != "" {
			continue
		}
		reading.At = min(reading.At, member.At)
		for _, d := range member.Devices {
			key := keyOf(pod.Node, d.Device)
			if key.card == "" {
				key.card = pod.Name
			}
			held[key] = true
		}
	}
	if reading.Value = float64(len(held)); len(held) == 0 {
		reading.Omitted = reading.Members[0].Omitted
	}
	return reading
}

// count returns each reporting device with a value of 1, whichever signal shows it.
func count(q Query, find tracksOf) Reading {
	var devices []track
	why := gpu.NoSeries
	for _, signal := range q.Metric.Signals {
		tracks, reason := find(signal)
		if len(tracks) > 0 {
			reason = tracks[0].omitted
		}
		if why == gpu.NoSeries {
			why = cmp.Or(reason, why)
		}
		devices = prefer(devices, slices.DeleteFunc(tracks, func(t track) bool { return !t.usable() }))
	}
	if len(devices) == 0 {
		return Reading{Omitted: why}
	}
	all := slices.Clone(devices)
	devices = slices.DeleteFunc(devices, func(t track) bool {
		return t.device.Slice == "" && slices.ContainsFunc(all, func(s track) bool { return s.device.Slice != "" && s.sameCard(&t) })
	})
	readings := measure(devices, Query{Stat: window.Last})
	for i := range readings {
		readings[i].Value = 1
	}
	return fold(readings, gpu.Sum)
}

// allocated counts those of a node's devices that a pod holds, Ready or not.
func (v *View) allocated(node string, pods []*cluster.Pod, q Query, devices Reading) Reading {
	// Any source may be the one that names the holder.
	var held []track
	for _, signal := range q.Metric.Signals {
		for _, h := range v.Snapshot[signal] {
			held = append(held, slices.DeleteFunc(v.nodeTracksIn(h, node, pods), func(t track) bool {
				return !slices.ContainsFunc(t.strands, v.isHeld)
			})...)
		}
	}
	devices.Value = 0
	for i := range devices.Devices {
		d := &devices.Devices[i]
		if d.Value = 0; slices.ContainsFunc(held, func(t track) bool { return t.sameDevice(d.track) }) {
			d.Value = 1
		}
		devices.Value += d.Value
	}
	running := func(pod *cluster.Pod) bool { return pod.WantsGPU && pod.State == cluster.Ready && !v.isNew(pod) }
	if devices.Value == 0 && slices.ContainsFunc(pods, running) {
		// An exporter that maps no pods makes every GPU look free.
		return Reading{Omitted: gpu.Unattributed}
	}
	return devices
}

func (v *View) isHeld(s strand) bool {
	origin := s.origin.Value()
	pod, _ := v.holder(&origin)
	return v.fresh(s.seen) && pod != nil && pod.State != cluster.Finished && v.objection(&origin, pod) == ""
}

package trace

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// packedReading takes 8 bytes. Readings must be kept, because a pod's may come in any order.
type packedReading struct{ millis, parts uint32 }

// partsPerPercent keeps seven decimals.
const partsPerPercent = 1e7

// packedPod has one pod's readings, and the highest as it was written.
type packedPod struct {
	readings []packedReading
	top      float64
	topLine  int
}

func (t *table) percentRole() role {
	if t.has(utilizationRole) {
		return utilizationRole
	}
	return loadRole
}

func (t *table) pods() (*Trace, error) {
	pods, err := t.packPods()
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(pods))
	var unpacked []Reading
	repeating := map[string]bool{}
	trace, err := sumPods(names, func(name string) []Reading {
		unpacked = unpacked[:0]
		for _, r := range pods[name].readings {
			unpacked = append(unpacked, Reading{At: seconds(int64(r.millis)), Load: float64(r.parts) / partsPerPercent / 100})
		}
		merged := onePerTime(unpacked)
		repeating[name] = len(merged) < len(unpacked)
		return merged
	}, &t.warnings)
	if i := slices.IndexFunc(names, func(name string) bool { return repeating[name] }); i >= 0 && !t.labelsGPUs {
		t.warnings.add("%.60q has several readings for one time: such duplicates are averaged, as one pod's GPUs", names[i])
	}
	for _, name := range names {
		if pod := pods[name]; pod.top > 0 && pod.top < 1 && !t.numbers[t.percentRole()].hasPercentSign {
			t.warnings.addAt(pod.topLine, "this pod's highest utilization is below 1, which is read as under 1%: if it is a ratio, write it from 0 to 100")
		}
	}
	return trace, err
}

func (t *table) packPods() (map[string]*packedPod, error) {
	column := t.percentRole()
	percents := &t.numbers[column]
	top, topLine := percents.fit.top, percents.fit.topLine
	if top > 0 && top <= 1 && !percents.hasPercentSign {
		return nil, fmt.Errorf("line %d: the highest utilization is %g, which could be a ratio or a percentage: write it from 0 to 100", topLine, top)
	}
	if top > 100 {
		return nil, fmt.Errorf("line %d: a utilization of %g%% is impossible: correct it, or remove the row", topLine, top)
	}
	pods := map[string]*packedPod{}
	err := t.timedRows(func(r *row, millis int64) error {
		name := strings.ToLower(r.cells[podRole])
		pod := pods[name]
		if pod == nil {
			pod = &packedPod{}
			pods[strings.Clone(name)] = pod
		}
		percent := t.number(r, column)
		if percent > pod.top {
			pod.top, pod.topLine = percent, r.line
		}
		if percents.hasPercentSign && percent > 0 && percent <= 1 && !strings.Contains(r.cells[column], "%") {
			t.warnings.addAt(r.line, "a bare number of 1 or less stands among percentages, so 0.63 is read as 0.63%: if it is a ratio, write 63%")
		}
		pod.readings = append(pod.readings, packedReading{uint32(millis), uint32(math.Round(percent * partsPerPercent))})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return pods, checkSpan(seconds(t.times.span())) // far beyond that limit, the milliseconds overflow a packedReading
}

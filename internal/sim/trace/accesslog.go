package trace

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// accessLog gathers requests. The first one's keys say which fields are read.
type accessLog struct {
	table
	keys map[role]string
	// unit is that of the durations.
	unit time.Duration
}

// durationUnits are by key. Envoy's duration is in milliseconds, and nginx's request_time in seconds.
var durationUnits = map[string]time.Duration{
	"duration": time.Millisecond, "durationms": time.Millisecond, "latencyms": time.Millisecond,
	"durationseconds": time.Second, "durations": time.Second, "requesttime": time.Second,
}

func (l *accessLog) add(o object) error {
	if l.keys == nil {
		if err := l.chooseKeys(o); err != nil {
			return err
		}
	}
	cells := map[role]string{}
	for r, key := range l.keys {
		cells[r] = textOf(o.fields[key])
		if slices.Contains(noReading, cells[r]) {
			return fmt.Errorf("line %d: %q has no value, and missing is not zero: fill it in, or remove the line", o.line, key)
		}
	}
	l.addRow(o.line, cells)
	return nil
}

func (l *accessLog) chooseKeys(first object) error {
	find := func(names []string) string {
		for _, name := range names {
			for _, key := range slices.Sorted(maps.Keys(first.fields)) {
				if normalHeading(key) == name {
					return key
				}
			}
		}
		return ""
	}
	l.separator = ','
	at := find(append([]string{"starttime"}, headings[timeRole]...))
	prompt, generated := find(headings[promptRole]), find(headings[generatedRole])
	duration := find(slices.Sorted(maps.Keys(durationUnits)))
	switch {
	case at != "" && prompt != "" && generated != "":
		l.keys = map[role]string{timeRole: at, promptRole: prompt, generatedRole: generated}
	case at != "" && duration != "":
		l.keys = map[role]string{timeRole: at, loadRole: duration}
		l.unit = durationUnits[normalHeading(duration)]
	default:
		return fmt.Errorf("line %d: a request needs start_time, and either duration in milliseconds, or prompt_tokens and completion_tokens", first.line)
	}
	return nil
}

func (l *accessLog) trace() (*Trace, error) {
	if err := l.checkNotEmpty(1); err != nil {
		return nil, err
	}
	starts, err := l.times()
	if err != nil {
		return nil, err
	}
	if l.has(promptRole) {
		return l.requests(starts)
	}
	durations, err := l.numbers(loadRole)
	if err != nil {
		return nil, err
	}
	if err := l.checkUnit(durations); err != nil {
		return nil, err
	}
	for i := range durations {
		durations[i] *= l.unit.Seconds()
	}
	return fromDurations(starts, durations)
}

// checkUnit doubts a plain "duration" that looks like seconds, as Caddy's is, or like nanoseconds, as Traefik's is.
func (l *accessLog) checkUnit(durations []float64) error {
	usual := slices.Sorted(slices.Values(durations))[len(durations)/2]
	fraction := slices.IndexFunc(durations, func(d float64) bool { return d != math.Trunc(d) })
	looksLikeSeconds := fraction >= 0 && usual < 30
	looksTooLong := usual > float64(time.Hour.Milliseconds())
	if normalHeading(l.keys[loadRole]) != "duration" || !looksLikeSeconds && !looksTooLong {
		return nil
	}
	i := max(0, fraction)
	return fmt.Errorf("line %d: a duration of %g may not be in milliseconds: name the field duration_ms or duration_seconds", l.lines[i], durations[i])
}

// fromDurations takes the requests in flight for the load, since each keeps one pod busy.
func fromDurations(starts, durations []float64) (*Trace, error) {
	t, err := blank(0, slices.Max(starts))
	if err != nil {
		return nil, err
	}
	t.InFlight = true
	// A request adds to the changes at its two ends, so that a long one costs no more than a short one.
	changes := make([]float64, len(t.Load)+2)
	change := func(at, by float64) {
		second, part := math.Modf(min(at, float64(len(t.Load))))
		changes[int(second)] += by * (1 - part)
		changes[int(second)+1] += by * part
	}
	for i, start := range starts {
		change(start, 1)
		change(start+durations[i], -1)
	}
	inFlight := 0.0
	for second := range t.Load {
		inFlight += changes[second]
		t.Load[second] = math.Abs(math.Round(inFlight*1e6) / 1e6) // without the sum's rounding errors
	}
	return t.checked()
}

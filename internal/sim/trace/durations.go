package trace

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

func readDurations(file text, keys logKeys) (*Trace, error) {
	t := logTable(file, [roles]string{timeRole: keys.at, loadRole: keys.duration})
	return t.addUp(func() (*Trace, error) { return t.inFlight(normalHeading(keys.duration)) }, loadRole)
}

// inFlight takes the requests in flight for the load, since each keeps one pod busy.
func (t *table) inFlight(durationKey string) (*Trace, error) {
	// A request adds to the changes at its two ends, so that a long one costs no more than a short one.
	length := int(min(seconds(t.times.span()), maxSpan.Seconds())) + 1
	changes := make([]float64, length+2)
	change := func(at, by float64) {
		second, part := math.Modf(min(at, float64(length)))
		changes[int(second)] += by * (1 - part)
		changes[int(second)+1] += by * part
	}
	var doubt unitDoubt
	unit := durationUnits[durationKey].Seconds()
	err := t.timedRows(func(r *row, millis int64) error {
		duration := t.number(r, loadRole)
		doubt.see(r, duration)
		change(seconds(millis), 1)
		change(seconds(millis)+duration*unit, -1)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if at, doubted := doubt.verdict(t.count); doubted && durationKey == "duration" {
		return nil, fmt.Errorf("line %d: a duration of %.40s may not be in milliseconds: name the field duration_ms or duration_seconds", at.line, at.cell)
	}
	trace, err := t.blank()
	if err != nil {
		return nil, err
	}
	trace.InFlight = true
	inFlight := 0.0
	for second := range trace.Load {
		inFlight += changes[second]
		trace.Load[second] = math.Abs(math.Round(inFlight*1e6) / 1e6) // without the sum's rounding errors
	}
	t.warnOfSilence(trace.Load)
	return trace, nil
}

// unitDoubt doubts milliseconds that look like seconds, as Caddy's are, or like nanoseconds, as Traefik's are.
type unitDoubt struct {
	short, long              int
	firstFraction, firstLong place
}

func (d *unitDoubt) see(r *row, duration float64) {
	at := place{r.line, r.cells[loadRole]}
	if duration != math.Trunc(duration) {
		d.firstFraction = cmp.Or(d.firstFraction, at)
	}
	if duration < 30 {
		d.short++
	}
	if duration > float64(time.Hour.Milliseconds()) {
		d.long++
		d.firstLong = cmp.Or(d.firstLong, at)
	}
}

// verdict goes by the median of all the requests.
func (d *unitDoubt) verdict(requests int) (at place, doubted bool) {
	if d.firstFraction.line > 0 && d.short > requests/2 {
		return d.firstFraction, true
	}
	return d.firstLong, d.long >= requests-requests/2
}

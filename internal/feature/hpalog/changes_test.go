package hpalog

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// piece is a steady series from one minute of the last hour until another.
type piece struct {
	from, until  int
	name, labels string
	value        float64
}

func minute(n int) time.Time { return time.Now().Add(time.Duration(n-60) * time.Minute) }

func stamp(from, until int) piece {
	return piece{from, until, LastChange, "", float64(minute(from).Unix())}
}

func size(from, until int, which string, value float64) piece {
	return piece{from, until, Replicas, "size=" + which, value}
}

func describeChanges(changes []history.Change) string {
	var lines []string
	for _, c := range changes {
		line := fmt.Sprint(c.From, ">", c.To, " ", c.By)
		if c.Cause != nil {
			line += " " + c.Cause.Metric
		}
		if c.OutOfBounds {
			line += " bounds"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

func TestWhoChangedTheSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const a, b = "metric=a,position=0", "metric=b,position=1"
		rise := func(more ...piece) []piece {
			return append(more, size(0, 20, Desired, 4), size(20, 60, Desired, 5), stamp(20, 60))
		}
		steady := func(more ...piece) []piece { return append(more, size(0, 60, Desired, 4), stamp(20, 60)) }
		for name, c := range map[string]struct {
			pieces []piece
			want   string
		}{
			"the first change":                     {rise(piece{20, 60, ValueAtChange, a, 80}), "4>5 HPA a"},
			"a later value is no cause":            {rise(piece{20, 60, Value, a, 99}), "4>5 HPA"},
			"a metric with no value at the change": {rise(piece{20, 60, ValueAtChange, a, 80}, piece{20, 60, Value, b, 99}), "4>5 HPA a"},
			"the highest metric counted few pods": {
				rise(piece{20, 60, ValueAtChange, a, 100}, piece{0, 60, PodsCounted, a, 2}, piece{20, 60, ValueAtChange, b, 80}), "4>5 HPA b"},
			"a wake, whose average reads 0": {
				[]piece{size(0, 20, Desired, 0), size(20, 60, Desired, 1), stamp(0, 20), stamp(20, 60), {20, 60, ValueAtChange, a, 0}}, "0>1 HPA"},
			"a raised minimum": {rise(size(20, 60, Min, 5), piece{20, 60, Value, a, 99}), "4>5 HPA bounds"},
			"a raised minimum with no values": {
				[]piece{size(0, 21, Desired, 4), size(21, 60, Desired, 5), size(20, 60, Min, 5), stamp(20, 60)}, "4>5 HPA bounds"},
			"a reset": {
				steady(piece{20, 60, SizeAtChange, "size=left", 4}, piece{20, 60, SizeAtChange, "size=found", 1}, piece{20, 60, SizeAtChange, "size=set", 4}),
				"4>1 Other, 1>4 HPA"},
			"a reset in older series":    {steady(size(20, 21, Current, 1)), "4>1 Unknown, 1>4 HPA"},
			"a reset that no scrape saw": {steady(), "Restored"},
			"by hand":                    {[]piece{size(0, 20, Desired, 4), size(20, 60, Desired, 2)}, "4>2 Other"},
			"a lost stamp":               {[]piece{size(0, 20, Desired, 4), size(20, 60, Desired, 2), {0, 60, Value, a, 30}}, "4>2 Unknown"},
			"an HPA made anew":           {[]piece{size(0, 20, Desired, 4), stamp(0, 20), size(20, 60, Desired, 2)}, "4>2 Unknown"},
			"an HPA made before its workload": {
				[]piece{size(0, 20, Desired, 0), {0, 20, Limited, "reason=FailedGetScale", 1}, size(20, 60, Desired, 2)}, ""},
		} {
			// The second replica is scraped out of phase, and may see everything a minute late.
			for _, phase := range []time.Duration{time.Second, 7 * time.Second, 14 * time.Second} {
				for _, lag := range []int{0, 1} {
					var series []fixture.Series
					for _, p := range append(c.pieces, piece{0, 60, Target, a, 70}, piece{0, 60, Target, b, 70}) {
						text := p.name + "{hpa_namespace=ml,hpa=web," + p.labels
						series = append(series, fixture.Steady(text+",instance=one}", minute(p.from), minute(p.until), p.value))
						from := minute(p.from + min(lag, p.from)).Add(phase)
						series = append(series, fixture.Steady(text+",instance=two}", from, minute(min(60, p.until+lag)), p.value))
					}
					past, err := ReadTimeline(t.Context(), fixture.Store(series...), gpu.Ref{Namespace: "ml", Name: "web"}, Last(time.Hour))
					if err != nil {
						t.Fatal(err)
					}
					got := describeChanges(past.Changes)
					for _, span := range past.Spans {
						if span.Kind == history.Restored {
							got += string(span.Kind)
						}
					}
					if got != c.want {
						t.Fatalf("%s, phase %s, lag %d: got %q, want %q", name, phase, lag, got, c.want)
					}
				}
			}
		}
	})
}

func TestTimeBeforeTheInstall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, labels := range []string{"namespace=ml", "namespace=monitoring,exported_namespace=ml"} {
			const current = "kube_horizontalpodautoscaler_status_current_replicas{horizontalpodautoscaler=web,"
			store := fixture.Store(
				fixture.Steady(current+labels+"}", minute(0), minute(10), 1),
				fixture.Steady(current+labels+"}", minute(10), minute(20), 2),
				fixture.Steady(current+labels+"}", minute(20), minute(50), 3),
				fixture.Steady(current+labels+"}", minute(50), minute(60), 4),
				fixture.Steady(current+"namespace=ml,exported_namespace=other}", minute(0), minute(60), 9),
				fixture.Steady(Replicas+"{hpa_namespace=ml,hpa=web,size=desired}", minute(40), minute(50), 3),
				fixture.Steady(Replicas+"{hpa_namespace=ml,hpa=web,size=desired}", minute(50), minute(60), 4),
			)
			for period, want := range map[Period]string{
				{minute(0), minute(60)}:  "1>2 Unknown, 2>3 Unknown; 3>4 Other",
				{minute(15), minute(45)}: "2>3 Unknown; ",
				{minute(5), minute(15)}:  "1>2 Unknown; ",
			} {
				past, err := ReadTimeline(t.Context(), store, gpu.Ref{Namespace: "ml", Name: "web"}, period)
				if err != nil || past.Earlier == nil || len(past.Spans) > 0 {
					t.Fatalf("%s: got %+v, %v", labels, past, err)
				}
				if got := describeChanges(past.Earlier.Changes) + "; " + describeChanges(past.Changes); got != want {
					t.Errorf("%s: got %q, want %q", labels, got, want)
				}
			}
		}
	})
}

package forecast

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"
)

var berlin, _ = time.LoadLocation("Europe/Berlin")

// learned plays a load until a time, and returns the forecast there.
func learned(days int, now time.Time, load func(time.Time) float64) *Forecast {
	h := &History{}
	for at := now.AddDate(0, 0, -days); !at.After(now); at = at.Add(Step) {
		h.Add(at, load(at.In(berlin)))
	}
	return Learn(h, now, Options{Lead: 20 * time.Minute, Zone: berlin})
}

func officeHours(at time.Time) float64 {
	if at.Hour() >= 9 && at.Hour() < 17 {
		return 1000
	}
	return 100
}

func workdays(at time.Time) float64 {
	if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
		return 100
	}
	return officeHours(at)
}

// marchAt8 gives a time after 8:00 in March 2026. The 9th is a Monday, and summer time begins on the 29th.
func marchAt8(day, minute int) time.Time {
	return time.Date(2026, 3, day, 8, minute, 0, 0, berlin)
}

func TestFloor(t *testing.T) {
	freakYesterday := func(at time.Time) float64 {
		if at.Day() == 10 {
			return 9000
		}
		return officeHours(at)
	}
	random := rand.New(rand.NewPCG(1, 1))
	level := 300.0
	wandering := func(time.Time) float64 {
		if random.IntN(40) == 0 {
			level = 100 + 900*random.Float64()
		}
		return level
	}
	for name, test := range map[string]struct {
		days int
		now  time.Time
		load func(time.Time) float64
		want float64
	}{
		"before the peak":              {10, marchAt8(11, 45), officeHours, 1000},
		"too early for it":             {10, marchAt8(11, 30), officeHours, 100},
		"after three days and a half":  {4, marchAt8(11, 45), officeHours, 1000},
		"too little history":           {2, marchAt8(11, 45), officeHours, 0},
		"one freak day":                {10, marchAt8(11, 45), freakYesterday, 1000},
		"a Monday":                     {21, marchAt8(9, 45), workdays, 1000},
		"a Saturday":                   {21, marchAt8(14, 45), workdays, 100},
		"the first day of summer time": {10, marchAt8(29, 45), officeHours, 1000},
		"a steady load":                {21, marchAt8(11, 45), func(time.Time) float64 { return 500 }, 0},
		"no pattern":                   {21, marchAt8(11, 45), wandering, 0},
	} {
		f := learned(test.days, test.now, test.load)
		if got := f.Floor(test.now); got != test.want {
			t.Errorf("%s: got %g with %+v, want %g", name, got, f, test.want)
		}
		if f.LacksHistory() != (test.days < 3) {
			t.Errorf("%s: %g days were tested", name, f.TestedDays)
		}
	}
}

func TestAGapIsNotALowLoad(t *testing.T) {
	now := marchAt8(11, 45)
	f := learned(10, now, func(at time.Time) float64 {
		if at.Day() == 9 || at.Day() == 10 {
			return math.NaN()
		}
		return officeHours(at)
	})
	if got := f.Floor(now); got != 1000 {
		t.Errorf("got %g, want 1000", got)
	}
}

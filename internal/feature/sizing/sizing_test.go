package sizing

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
)

// smooth is a load that grows by 2% a minute for an hour, with all that a hot target needs.
func smooth() Facts {
	f := Facts{StartTime: 2 * time.Minute, Step: time.Minute, HasGoals: true, HasTolerance: true}
	for minute := range 60 {
		f.Load = append(f.Load, 5*math.Pow(1.02, float64(minute)))
	}
	return f
}

func TestWithNoFactsItGivesTheUsualSetting(t *testing.T) {
	got := Advise(Facts{})
	want := hpa.Behavior{
		Up:   hpa.WithScaleDownWindow(0).Up,
		Down: hpa.Rules{Stabilization: 5 * time.Minute, Policies: []hpa.Policy{{Pods: 1, Period: time.Minute}}},
	}
	if got.Target != 70 || got.Tolerance != nil || !reflect.DeepEqual(got.Behavior, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAdvice(t *testing.T) {
	const soon, slowly = 2 * time.Minute, 5 * time.Minute
	for name, test := range map[string]struct {
		change func(*Facts)
		target float64
		window time.Duration
	}{
		"smooth, with a goal":     {func(*Facts) {}, 85, soon},
		"no tolerance of its own": {func(f *Facts) { f.HasTolerance = false }, 80, soon},
		"no goal":                 {func(f *Facts) { f.HasGoals = false }, 70, soon},
		"a goal for each token":   {func(f *Facts) { f.HasTokenTime = true }, 70, soon},
		"too steep for its start": {func(f *Facts) { f.StartTime = 12 * time.Minute }, 70, slowly},
		"one burst":               {func(f *Facts) { f.Load[40] *= 3 }, 70, slowly},
		"no start time":           {func(f *Facts) { f.StartTime = 0 }, 70, slowly},
		"a short history":         {func(f *Facts) { f.Load = f.Load[:20] }, 70, slowly},
		"too coarse for a burst":  {func(f *Facts) { f.Step = 10 * time.Minute }, 70, slowly},
		"no step":                 {func(f *Facts) { f.Step = 0 }, 70, slowly},
		"idle":                    {func(f *Facts) { f.Load = make([]float64, 60) }, 70, slowly},
		"not a number":            {func(f *Facts) { f.Load[9] = math.NaN() }, 70, slowly},
	} {
		facts := smooth()
		test.change(&facts)
		got := Advise(facts)
		if got.Target != test.target || got.Behavior.Down.Stabilization != test.window {
			t.Errorf("%s: a target of %g and a window of %s, want %g and %s", name, got.Target, got.Behavior.Down.Stabilization, test.target, test.window)
		}
		if hasTolerance := got.Tolerance != nil; hasTolerance != (test.target == 85) || hasTolerance != (got.Why.Tolerance != "") {
			t.Errorf("%s: the tolerance is %v, because %q", name, got.Tolerance, got.Why.Tolerance)
		}
		if slices.Contains([]string{got.Why.Target, got.Why.ScaleUp, got.Why.ScaleDown}, "") {
			t.Errorf("%s: a reason is missing in %+v", name, got.Why)
		}
	}
}

func TestAStepIsAnsweredInOneTurn(t *testing.T) {
	advice := Advise(Facts{StartTime: time.Minute})
	controller := hpa.Controller{Min: 1, Max: 100, Behavior: &advice.Behavior}
	if got := controller.Decide(0, 3, 24); got != 24 {
		t.Errorf("3 pods became %d, want 24", got)
	}
}

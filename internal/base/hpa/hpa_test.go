package hpa

import (
	"testing"
	"time"
)

func TestPropose(t *testing.T) {
	for name, test := range map[string]struct {
		Pods
		want int
	}{
		"within tolerance":             {Pods{Replicas: 2, Values: []float64{77, 77}}, 2},
		"saturated":                    {Pods{Replicas: 3, Values: []float64{100, 100, 100}}, 5},
		"loading pods that report 0":   {Pods{Replicas: 4, Values: []float64{100, 100, 0, 0}}, 3},
		"loading pods left out":        {Pods{Replicas: 4, Values: []float64{100, 100}, Missing: 2}, 4},
		"left out, on the way down":    {Pods{Replicas: 4, Values: []float64{50, 50}, Missing: 2}, 4},
		"Pending, on the way down":     {Pods{Replicas: 4, Values: []float64{50, 50}, Pending: 2}, 2},
		"a surge pod adds no replica":  {Pods{Replicas: 1, Values: []float64{10}, Missing: 1}, 1},
		"demand outgrows loading pods": {Pods{Replicas: 4, Values: []float64{350, 350}, Missing: 2}, 10},
	} {
		if got := test.Propose(70, Stock()); got.Replicas != test.want {
			t.Errorf("%s: got %+v, want %d", name, got, test.want)
		}
	}
}

func TestDecide(t *testing.T) {
	c, size := Controller{Min: 2, Max: 12}, 1
	for _, step := range []struct{ second, wish, want int }{{0, 50, 4}, {15, 50, 8}, {30, 1, 12}, {315, 1, 12}, {316, 1, 2}} {
		if size = c.Decide(time.Duration(step.second)*time.Second, size, step.wish); size != step.want {
			t.Fatalf("%+v: got %d", step, size)
		}
	}
}

func TestDecideWithBehavior(t *testing.T) {
	twoPerMinute := Rules{Stabilization: time.Minute, Policies: []Policy{{Pods: 2, Period: time.Minute}}}
	onePerMinute := Rules{Stabilization: 5 * time.Minute, Policies: []Policy{{Pods: 1, Period: time.Minute}}}
	c := Controller{Min: 1, Max: 12, Behavior: &Behavior{Up: twoPerMinute, Down: onePerMinute}}
	size := 2
	for _, step := range []struct{ second, wish, want int }{
		{0, 7, 2}, {45, 7, 2}, {60, 7, 4}, {75, 7, 4}, {120, 7, 6}, {180, 7, 7},
		{195, 1, 7}, {465, 1, 7}, {480, 1, 6}, {495, 1, 6}, {540, 1, 5},
	} {
		size = c.Decide(time.Duration(step.second)*time.Second, size, step.wish)
		if size != step.want {
			t.Fatalf("%+v: got %d", step, size)
		}
	}
}

func TestProposeForAnObject(t *testing.T) {
	for name, test := range map[string]struct {
		Object
		forAverage, forValue int
	}{
		"on target for an average": {Object{Replicas: 3, Existing: 3, Ready: 3, Value: 220}, 3, 10},
		"on target for a value":    {Object{Replicas: 3, Existing: 3, Ready: 3, Value: 70}, 1, 3},
		"a pod is not Ready":       {Object{Replicas: 3, Existing: 3, Ready: 2, Value: 140}, 2, 4},
		"waking from zero":         {Object{Value: 100}, 2, 2},
	} {
		forAverage := test.ProposeForAverage(70, Stock()).Replicas
		forValue := test.ProposeForValue(70, Stock()).Replicas
		if forAverage != test.forAverage || forValue != test.forValue {
			t.Errorf("%s: got %d and %d, want %d and %d", name, forAverage, forValue, test.forAverage, test.forValue)
		}
	}
}

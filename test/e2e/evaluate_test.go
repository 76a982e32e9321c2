//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

const (
	pastPrice = 2.50
	// usualTarget is what the plugin chooses for a service that has no latency goal.
	usualTarget = 0.7
)

// bounds is a figure that the plugin may know only as a range.
type bounds struct{ Low, High float64 }

// trueSaving is negative for a service that needed more pods than it had.
func trueSaving(s lab.PastService) float64 {
	return (float64(s.Pods) - s.NeededPods(usualTarget)) * lab.PastLength.Hours() * pastPrice
}

func (c cluster) wantTrueSaving(s lab.PastService, got bounds) {
	c.t.Helper()
	want := trueSaving(s)
	c.t.Logf("%s: the saving is %+v, and the true one %.0f", s.Name, got, want)
	if math.Abs(got.Low/want-1) > 0.15 || math.Abs(got.High/want-1) > 0.15 {
		c.t.Errorf("the saving of %s is off by over 15%%", s.Name)
	}
}

// askOfThePast runs a command of the plugin on the generated days, and decodes its JSON.
func (c cluster) askOfThePast(command string, reply any) {
	c.t.Helper()
	line := fmt.Sprintf("gpu %s --since=%s --price=%g -o json %s", command, lab.PastLength, pastPrice, c.PrometheusFlags())
	c.must(json.Unmarshal([]byte(c.run("kubectl", strings.Fields(line)...)), reply))
}

// TestAdviceBeforeInstalling has no adapter, only a Prometheus with a past whose true loads are known.
func TestAdviceBeforeInstalling(t *testing.T) {
	c := own(t, lab.Options{APIOnly: true})
	c.must(c.AddPast(lab.Oversized, lab.Overloaded))

	t.Run("usage ranks the services by their savings", func(t *testing.T) {
		c := cluster{c.Lab, t}
		var got struct {
			RightSizes []struct {
				Workload, Replay string
				SavedCost        bounds
			}
		}
		c.askOfThePast("usage -A", &got)
		if len(got.RightSizes) != 2 {
			t.Fatalf("want advice for both services, got %+v", got.RightSizes)
		}
		for i, s := range []lab.PastService{lab.Oversized, lab.Overloaded} {
			c.must(contains(got.RightSizes[i].Replay, "kubectl gpu replay", "/"+s.Name, s.Namespace, c.PrometheusURL))
			c.wantTrueSaving(s, got.RightSizes[i].SavedCost)
		}
	})
	t.Run("the oversized service gets fewer pods", func(t *testing.T) {
		got := cluster{c.Lab, t}.replayPast("hpa", lab.Oversized)
		if most := int(got.HPA.Spec.MaxReplicas); most != lab.Oversized.Pods {
			t.Errorf("the maximum is %d, and should stay that of the present HPA", most)
		}
	})
	t.Run("the overloaded service gets more pods", func(t *testing.T) {
		got := cluster{c.Lab, t}.replayPast("deployment", lab.Overloaded)
		if within := got.Comparison.Happened.WithinGoalPercent; within.High > 80 {
			t.Errorf("%+v percent are said to have met the goal, but each rush left a queue for over an hour", within)
		}
	})
}

// replayJSON is the part of the command's JSON that the tests read.
type replayJSON struct {
	HPA        autoscalingv2.HorizontalPodAutoscaler
	Comparison struct {
		Happened, Ours struct{ MeanPods, WithinGoalPercent bounds }
		Saved          bounds
	}
}

// replayPast checks what holds for any service: the pods that ran, the saving, and an HPA that serves the load.
func (c cluster) replayPast(kind string, s lab.PastService) replayJSON {
	var got replayJSON
	page := c.Path(s.Name + ".html")
	c.askOfThePast(fmt.Sprintf("replay %s/%s -n %s --report=%s", kind, s.Name, s.Namespace, page), &got)
	c.t.Logf("%+v", got.Comparison)
	c.wantTrueSaving(s, got.Comparison.Saved)
	if ran := got.Comparison.Happened.MeanPods.Low; math.Abs(ran-float64(s.Pods)) > 0.05 {
		c.t.Errorf("%g pods are said to have run, and %d did", ran, s.Pods)
	}
	if within := got.Comparison.Ours.WithinGoalPercent.Low; within < 95 {
		c.t.Errorf("the advice keeps only %g%% of the requests within the goal", within)
	}

	manifest, err := json.Marshal(got.HPA)
	c.must(err)
	c.must(contains(string(manifest), "gpu_demand"))
	c.apply(s.Namespace, string(manifest))

	html, err := os.ReadFile(page)
	c.must(err)
	c.must(contains(string(html), "What happened", "HorizontalPodAutoscaler"))
	return got
}

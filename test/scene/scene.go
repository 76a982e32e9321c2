// Package scene lets a test describe a fleet in a few lines, and say what must be read from it.
// It reads through the stages that serve an HPA. It must not import the API server, which is slow to link.
package scene

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// Now is the time at which every scenario is read.
var Now = time.Unix(1_800_000_000, 0)

// Scenario is a fleet, and what must be read from it.
type Scenario struct {
	// Pods defaults to one Ready pod, "web".
	Pods  Pods
	Later Later
	Left  Left
	// Role is that of the group. Without one, its pods share a load and may come from several workloads.
	Role   kinds.Role
	Config string
	// Choose changes the choices that the config has made.
	Choose func(*dialect.Choices)
	// Series are lines for fixture.Parse. They may abbreviate DCGM's fields: UTIL, USED, FREE, TEMP, POWER and ENGINE.
	Series string
	Want   Want
}

// Pods holds each pod's first version, by name.
type Pods map[string][]fixture.PodOption

// Later holds the versions that pods go through after their first.
type Later map[string][][]fixture.PodOption

// Left holds the pods that the group has lost, by name.
type Left map[string]Departure

// Departure says when a pod that had served for an hour left.
type Departure struct {
	// Ago is when the adapter learned of it.
	Ago time.Duration
	// Unwatched is how long the watch had been broken by then. The pod left at some time in that gap.
	Unwatched time.Duration
	Pod       []fixture.PodOption
}

// Want maps "OBJECT [METRIC [OPTIONS]]" to a reason, a number, or "about" a whole number. OBJECT is a
// pod, or "group", "node" or "outside". METRIC defaults to gpu_utilization.
type Want map[string]string

// Silent ends a series longer ago than the sample age limit.
const Silent = " _ _ _ _ _ _ _ _ _"

// Run checks each scenario in a subtest.
func Run(t *testing.T, scenarios map[string]Scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			w := s.Build(t)
			for question, want := range s.Want {
				reading := w.Read(t, question)
				number := fmt.Sprintf("%.12g", math.Round(reading.Value*100)/100)
				if strings.HasPrefix(want, "about ") {
					number = fmt.Sprintf("about %.0f", reading.Value)
				}
				if got := cmp.Or(string(reading.Omitted), number); got != want {
					t.Errorf("%s = %s, want %s", question, got, want)
				}
				if reading.Omitted != "" && (reading.Omitted.Cause() == "" || reading.Omitted.NextStep() == "") {
					t.Errorf("%s has no explanation", reading.Omitted)
				}
			}
		})
	}
}

// With describes a pod by its options.
func With(options ...fixture.PodOption) []fixture.PodOption { return options }

// GPUs describes a pod that asks for so many.
func GPUs(n int64) []fixture.PodOption { return With(fixture.Wants("nvidia.com/gpu", n)) }

// Edit describes a pod by any change.
func Edit(change func(*corev1.Pod)) []fixture.PodOption {
	return With(func(pod *corev1.Pod, _ time.Time) { change(pod) })
}

// Siblings come from one template.
func Siblings(names ...string) Pods {
	all := Pods{}
	for _, name := range names {
		all[name] = Edit(func(pod *corev1.Pod) { pod.OwnerReferences = fixture.OwnedBy("StatefulSet", "web") })
	}
	return all
}

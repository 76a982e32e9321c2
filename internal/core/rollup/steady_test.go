package rollup_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// utilization gives each pod a GPU that has read a value for five minutes, and then the latest ones.
func utilization(value, latest string, pods ...string) string {
	var lines string
	for _, pod := range pods {
		lines += fmt.Sprintf("\n\tUTIL{UUID=%[1]s,@%[1]s} %[2]s %[3]s", pod, strings.Repeat(value+" ", 20), latest)
	}
	return lines
}

// Four pods have shared a load of 240, and one has left.
func TestASumHoldsWhenAPodLeaves(t *testing.T) {
	three := scene.Siblings("a", "b", "c")
	justNow := scene.Left{"gone": {Ago: 20 * time.Second}}
	// The windows of the three add up to 195.
	takingOver := utilization("60", "60 80", "a", "b", "c") + utilization("60", "_ _", "gone")
	scene.Run(t, map[string]scene.Scenario{
		"the rest do not show its work yet": {Pods: three, Left: justNow, Series: takingOver, Want: scene.Want{sum: "240", total: "240", "group": "65"}},
		"it did more than its part": {
			Pods: three, Left: justNow,
			Series: utilization("50", "50 80", "a", "b", "c") + utilization("90", "_ _", "gone"),
			Want:   scene.Want{sum: "240"},
		},
		"the exporters were slow to show it": {
			Pods: three, Left: scene.Left{"gone": {Ago: 70 * time.Second}},
			Series: utilization("60", "80 80 80", "a", "b", "c"),
			Want:   scene.Want{sum: "240"},
		},
		"the load has risen since":         {Pods: three, Left: justNow, Series: utilization("20", "90 90", "a", "b", "c"), Want: scene.Want{sum: "165"}},
		"a Job's pods do not share a load": {Pods: three, Left: justNow, Role: kinds.Batch, Series: takingOver, Want: scene.Want{sum: "195"}},
		"it had no GPU": {
			Pods: three, Left: scene.Left{"router": {Ago: 20 * time.Second, Pod: scene.GPUs(0)}},
			Series: takingOver, Want: scene.Want{sum: "195"},
		},
	})
}

func TestOnePodOfManyIsNotMissed(t *testing.T) {
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprint("web-", i))
	}
	scene.Run(t, map[string]scene.Scenario{
		"one of 21": {Pods: scene.Siblings(names...), Left: scene.Left{"gone": {Ago: 20 * time.Second}}, Series: utilization("60", "", names...), Want: scene.Want{sum: "1200"}},
	})
}

func TestASumWaitsAfterAPodLeftUnseen(t *testing.T) {
	unseen := scene.Left{"gone": {Ago: 10 * time.Second, Unwatched: 140 * time.Second}}
	replaced := scene.Siblings("a", "b", "c")
	replaced["d"] = scene.With(fixture.Started(3*time.Minute), fixture.Turned(true, 100*time.Second))
	series := utilization("60", "", "a", "b", "c", "d")
	scene.Run(t, map[string]scene.Scenario{
		"the last steady time is too old": {Pods: scene.Siblings("a", "b", "c"), Left: unseen, Series: series, Want: scene.Want{sum: "Settling", "group": "60"}},
		"even if it has been replaced":    {Pods: replaced, Left: unseen, Series: series, Want: scene.Want{sum: "Settling"}},
	})
}

// Full pods cannot show the work of one that has left, so its replacement counts while it loads.
func TestAReplacementCountsBesideFullPods(t *testing.T) {
	const ago = 5 * time.Minute
	made := func(pod *corev1.Pod, now time.Time) { pod.CreationTimestamp = metav1.NewTime(now.Add(-ago)) }
	loading := scene.With(made, fixture.Started(ago), fixture.Turned(false, ago))
	left, replacing := scene.Left{"gone": {Ago: ago}}, scene.Pods{"a": nil, "b": nil, "new": loading}
	scene.Run(t, map[string]scene.Scenario{
		"they are nearly full": {Pods: replacing, Left: left, Series: utilization("96", "", "a", "b"), Want: scene.Want{sum: "288"}},
		"they have room":       {Pods: replacing, Left: left, Series: utilization("90", "", "a", "b"), Want: scene.Want{sum: "180"}},
		"a second new pod adds to the size": {
			Pods: scene.Pods{"a": nil, "b": nil, "new": loading, "more": loading}, Left: left,
			Series: utilization("100", "", "a", "b"), Want: scene.Want{sum: "300"},
		},
	})
}

package measure_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestSamples(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"garbage is dropped, not clamped": {Series: "UTIL{UUID=a,@web} 40 4294967295 -1 40\n\tTEMP{UUID=a,@web} 60 345 60", Want: scene.Want{"web": "40", "web gpu_temperature stat=max": "60"}},
		"not a number":                    {Series: "UTIL{UUID=a,@web} NaN +Inf", Want: scene.Want{"web": "Impossible"}},
		"the exporter died":               {Series: "UTIL{UUID=a,@web} 5 5" + scene.Silent, Want: scene.Want{"web": "Stale"}},
		"the window ends at the newest":   {Series: "UTIL{UUID=a,@web} 100 10 20 30 40 _ _ _ _ _", Want: scene.Want{"web": "25"}},
		"one sample after a gap":          {Series: "UTIL{UUID=a,@web} 90 90" + scene.Silent + " 1", Want: scene.Want{"web": "TooFewSamples"}},
		"two samples after a gap":         {Series: "UTIL{UUID=a,@web} 90 90" + scene.Silent + " 1 3", Want: scene.Want{"web": "2"}},
		"two scrapes of one reading":      {Series: "UTIL{UUID=a,replica=0,@web} _ 1\n\tUTIL{UUID=a,replica=1,@web} 1 _", Want: scene.Want{"web": "TooFewSamples"}},
		"scraped twice":                   {Series: "USED{UUID=a,replica=0,@web} 1\n\tUSED{uuid=GPU-A,replica=1,@web} 1", Want: scene.Want{"web gpu_memory_used_bytes": "1048576"}},
		"relabelled on the way":           {Series: "UTIL{UUID=a,driver=1,@web} 10 20 _\n\tUTIL{UUID=a,driver=2,@web} _ _ 60", Want: scene.Want{"web": "30"}},
		"stat comes before gpus": {
			Pods:   scene.Pods{"web": scene.GPUs(2)},
			Series: "UTIL{UUID=a,@web} 0 0 100 0\n\tUTIL{UUID=b,@web} 60 60 0 20",
			Want: scene.Want{
				"web": "30", "web gpu_utilization stat=max": "80", "web gpu_utilization stat=max,gpus=sum": "160",
				"web gpu_utilization window=15s,gpus=max": "20", "web gpu_utilization gpus=min": "25",
			},
		},
		"a sum fills in a silent GPU": {
			Pods:   scene.Pods{"web": scene.GPUs(2)},
			Series: "POWER{UUID=a,@web} 300\n\tPOWER{UUID=b,@web} 100 100" + scene.Silent,
			Want:   scene.Want{"web gpu_power_watts": "600", "web gpu_power_watts gpus=max": "300"},
		},
		"a sum over mostly silent GPUs": {
			Pods:   scene.Pods{"web": scene.GPUs(3)},
			Series: "POWER{UUID=a,@web} 300\n\tPOWER{UUID=b,@web} NaN\n\tPOWER{UUID=c,@web} 1 1" + scene.Silent,
			Want:   scene.Want{"web gpu_power_watts": "TooFewValues"},
		},
	})
}

func TestImpossibleSamples(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"most of the window": {Series: "UTIL{UUID=a,@web} 5 5 5 900 900 900 5", Want: scene.Want{"web": "Impossible", "web gpu_utilization window=5m": "5"}},
		"two of three":       {Series: "UTIL{UUID=a,@web} 5 5 900 900 _ 5", Want: scene.Want{"web": "Impossible"}},
		"a stale mark":       {Series: "UTIL{UUID=a,@web} 50 50 NaN" + scene.Silent, Want: scene.Want{"web": "Stale"}},
	})
}

func TestTimestampIsTheOldestNewestSample(t *testing.T) {
	w := scene.Scenario{Pods: scene.Pods{"web": scene.GPUs(2)}, Series: "UTIL{UUID=a,@web} 1\n\tUTIL{UUID=b,@web} 1 1 _ _"}.Build(t)
	if got, want := w.Read(t, "web").At, gpu.At(scene.Now.Add(-2*fixture.Step)); got != want {
		t.Errorf("got %v, want %v", got.Wall(), want.Wall())
	}
}

func TestTheEndOfAnEngineNeverLowersTheRest(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"they have fallen since": {Config: "signals: [{name: g, series: jobs}]", Series: "jobs{+web,v=1} 2 2 _ _\n\tjobs{+web,v=2} 10 10 4 4", Want: scene.Want{"web g": "7"}},
	})
}

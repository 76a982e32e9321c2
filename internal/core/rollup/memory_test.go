package rollup_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestMemoryShare(t *testing.T) {
	const share = "web gpu_memory_utilization"
	scene.Run(t, map[string]scene.Scenario{
		"of used and free":          {Series: "USED{UUID=a,@web} 30\n\tFREE{UUID=a,@web} 10", Want: scene.Want{share: "75"}},
		"with reserved memory":      {Series: "USED{UUID=a,@web} 200\n\tFREE{UUID=a,@web} 195\n\tDCGM_FI_DEV_FB_RESERVED{UUID=a,@web} 5", Want: scene.Want{share: "50"}},
		"the total comes first":     {Series: "USED{UUID=a,@web} 30\n\tFREE{UUID=a,@web} 10\n\tDCGM_FI_DEV_FB_TOTAL{UUID=a,@web} 50", Want: scene.Want{share: "60"}},
		"with nothing to divide by": {Series: "USED{UUID=a,@web} 30", Want: scene.Want{share: "NoMemoryTotal"}},
		"all zero":                  {Series: "USED{UUID=a,@web} 0\n\tFREE{UUID=a,@web} 0", Want: scene.Want{share: "Impossible"}},
		"free is a scrape behind":   {Series: "USED{UUID=a,@web} 10 10 90\n\tFREE{UUID=a,@web} 90 90 _", Want: scene.Want{share + " stat=last": "90"}},
		"a pod's own share of a card": {
			Series: "USED{UUID=a,vgpu=0,@web} 20\n\tUSED{UUID=a} 60\n\tFREE{UUID=a,vgpu=0,@web} 40",
			Want:   scene.Want{share: "20"},
		},
	})
}

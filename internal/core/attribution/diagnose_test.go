package attribution_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestDiagnosis(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"nothing is scraped":       {Want: scene.Want{"web": "NoSeries", "web inference_requests_waiting": "NotScraped"}},
		"no exporter on the node":  {Series: "UTIL{UUID=a,Hostname=node-2} 5", Want: scene.Want{"web": "NoExporter"}},
		"no pod labels":            {Series: "UTIL{UUID=a,Hostname=node-1} 91", Want: scene.Want{"web": "Unattributed", "node": "91", "node gpu_allocated_count": "Unattributed"}},
		"the field is off":         {Series: "UTIL{UUID=a,@web} 91", Want: scene.Want{"web gpu_sm_activity": "NotExported"}},
		"MIG without profiling":    {Series: "USED{UUID=a,GPU_I_ID=1,@web} 5\n\tUTIL{UUID=a,GPU_I_ID=1,@web} 0", Want: scene.Want{"web": "NoProfiling"}},
		"one sharer gets the card": {Pods: scene.Pods{"web": nil, "other": nil}, Series: "UTIL{UUID=a,@other} 91", Want: scene.Want{"web": "SharedCard"}},
	})
}

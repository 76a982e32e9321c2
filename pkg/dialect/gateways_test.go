package dialect

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func TestThePickersFirstTokenIsThatOfStreamedAnswers(t *testing.T) {
	catalog, err := NewCatalog(Choices{})
	if err != nil {
		t.Fatal(err)
	}
	sources := catalog.Sources(gpu.GatewayFirstToken)
	i := slices.IndexFunc(sources, func(s *Source) bool { return s.Name == "llm_d_epp_request_ttft_seconds_bucket" })
	if i < 0 {
		t.Fatal("the picker has no time to first token")
	}
	if selector := sources[i].Selector(); !strings.Contains(selector, `streaming="true"`) {
		t.Errorf("%s also selects the times of whole answers", selector)
	}
	origin, ok := sources[i].Origin(gpu.Labels{
		"namespace": "llm", "pod": "picker", "le": "0.4", "streaming": "true",
		"fairness_id": "default-flow", "priority": "0", "model_name": "alias", "target_model_name": "chat",
	})
	if !ok || origin.Bucket != 0.4 || origin.Device.Engine != "target_model_name=chat" {
		t.Errorf("got %+v, %t; want the bucket 0.4 of the model chat", origin, ok)
	}
}

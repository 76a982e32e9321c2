package lookup

import (
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
)

func TestABlueprintHasTheLabelsAndTheModelOfThePodsToCome(t *testing.T) {
	const template = `{"metadata": {"labels": {"pool": "p"}}, "spec": {"containers": [{"image": "vllm/vllm-openai", "args": ["--model=m"],
		"resources": {"limits": {"nvidia.com/gpu": 1}}}]}}`
	scale := &autoscalingv1.Scale{Status: autoscalingv1.ScaleStatus{Selector: "app=chat"}}
	for body, want := range map[string]string{
		`{"spec": {"template": ` + template + `}}`:                                 "chat p m",
		`{"spec": {"leaderWorkerTemplate": {"workerTemplate": ` + template + `}}}`: "chat p m",
		``: "chat  ",
	} {
		pod := newBlueprint("ml", []byte(body), scale).Pod
		if got := pod.Labels.Get("app") + " " + pod.Labels.Get("pool") + " " + pod.Models; got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

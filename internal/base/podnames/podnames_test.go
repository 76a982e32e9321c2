package podnames

import "testing"

func TestWorkload(t *testing.T) {
	for pod, want := range map[string]string{
		"web-7d9f8c6b5-bcdfg": "web", "db-12": "db", "chat-llm-x2z4b": "chat-llm", "nightly-29384756-bcdfg": "nightly", "notebook": "notebook", "my-model": "my-model",
	} {
		if got := Workload(pod); got != want {
			t.Errorf("%s: got %s, want %s", pod, got, want)
		}
	}
}

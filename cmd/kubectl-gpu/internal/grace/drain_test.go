package grace

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestDrainAddsTheSleepAndTheTimeout(t *testing.T) {
	const unknown = -1
	exec := func(command ...string) *corev1.LifecycleHandler {
		return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
	}
	for _, test := range []struct {
		args string
		hook *corev1.LifecycleHandler
		want int64
	}{
		{"--shutdown-timeout=0", nil, 0},
		{"--shutdown_timeout 5", nil, 5},
		{"--shutdown-timeout=105", exec("sleep", "10"), 115},
		{"", exec("/bin/sh", "-c", "sleep 5"), 5},
		{"", &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}, 5},
		{"", exec("sh", "-c", "while busy; do sleep 5; done"), unknown},
		{"--shutdown-timeout=$(TIMEOUT)", nil, unknown},
		{"--config=vllm.yaml", nil, unknown},
	} {
		d, known := drainOf(corev1.Container{Image: "vllm/vllm-openai", Args: strings.Fields(test.args), Lifecycle: &corev1.Lifecycle{PreStop: test.hook}})
		if known != (test.want != unknown) || known && d.seconds() != test.want {
			t.Errorf("%q with the hook %v: got %v, %t, want %d", test.args, test.hook, d, known, test.want)
		}
	}
}

package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// llmServers are words in the image or the command of a server that batches.
var llmServers = []string{"vllm", "sglang", "text-generation-inference", "tensorrt-llm", "trtllm", "llama.cpp", "llama-server"}

// runsLLM looks at the containers that hold a GPU. A router often has the server's name too, and holds none.
func runsLLM(spec *corev1.PodSpec) bool {
	holders := containersHolding(spec, isGPU)
	for i := range spec.Containers {
		container := &spec.Containers[i]
		if !slices.Contains(holders, container.Name) {
			continue
		}
		if namesLLMServer(container.Image) || slices.ContainsFunc(container.Command, namesLLMServer) {
			return true
		}
	}
	return false
}

func namesLLMServer(text string) bool {
	return slices.ContainsFunc(llmServers, func(server string) bool { return strings.Contains(text, server) })
}

package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// llmServers are words in the image, the command or the arguments of a server that batches.
// NVIDIA's own NIMs are often not LLMs, so only those of the model makers are listed.
var llmServers = []string{
	"vllm", "sglang", "text-generation-inference", "tensorrt-llm", "trtllm", "llama.cpp", "llama-server",
	"llm-nim", "nim/meta/", "nim/mistralai/", "nim/deepseek-ai/", "nim/qwen/", "nim/openai/", "nim/google/", "nim/microsoft/",
}

// runsLLM looks at the containers that hold a GPU. A router often has the server's name too, and holds none.
func runsLLM(spec *corev1.PodSpec) bool {
	holders := containersHolding(spec, isGPU)
	for i := range spec.Containers {
		container := &spec.Containers[i]
		if !slices.Contains(holders, container.Name) {
			continue
		}
		words := slices.Concat([]string{container.Image}, container.Command, container.Args)
		if slices.ContainsFunc(words, namesLLMServer) {
			return true
		}
	}
	return false
}

func namesLLMServer(text string) bool {
	return slices.ContainsFunc(llmServers, func(server string) bool { return strings.Contains(text, server) })
}

package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/serverargs"
)

// llmServers are words in the image, the command or the arguments of a server that batches.
// NVIDIA's own NIMs are often not LLMs, so only those of the model makers are listed.
var llmServers = []string{
	"vllm", "sglang", "text-generation-inference", "tensorrt-llm", "trtllm", "llama.cpp", "llama-server",
	"llm-nim", "nim/meta/", "nim/mistralai/", "nim/deepseek-ai/", "nim/qwen/", "nim/openai/", "nim/google/", "nim/microsoft/",
}

// readServer looks at the containers that hold a GPU. A router often has the server's name too, and holds none.
func (p *Pod) readServer(spec *corev1.PodSpec) {
	holders := containersHolding(spec, isGPU)
	if len(holders) == 1 {
		p.GPUContainer = intern(holders[0])
	}
	for i := range spec.Containers {
		container := &spec.Containers[i]
		if !slices.Contains(holders, container.Name) {
			continue
		}
		words := slices.Concat([]string{container.Image}, container.Command, container.Args)
		p.RunsLLM = p.RunsLLM || slices.ContainsFunc(words, namesLLMServer)
		p.Models = cmp.Or(p.Models, intern(strings.Join(serverargs.Models(container), " ")))
		p.MaxBatch = cmp.Or(p.MaxBatch, int32(serverargs.MaxBatch(container)))
	}
}

func namesLLMServer(text string) bool {
	return slices.ContainsFunc(llmServers, func(server string) bool { return strings.Contains(text, server) })
}

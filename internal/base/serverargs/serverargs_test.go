package serverargs

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestMaxBatch(t *testing.T) {
	for name, c := range map[string]struct {
		image, args, variable string
		want                  int
	}{
		"vLLM":                                {args: "--model|m|--max-num-seqs=16", want: 16},
		"two words, with underscores":         {args: "--max_num_seqs|16", want: 16},
		"the last one wins":                   {args: "--max-num-seqs=16|--max-num-seqs|32", want: 32},
		"in a shell":                          {args: "sh|-c|vllm serve m \\\n --max-num-seqs \"48\"; sleep 1", want: 48},
		"a variable of Kubernetes":            {args: "--max-num-seqs=$(SEQS)", variable: "SEQS=24", want: 24},
		"flags in a variable":                 {args: "sh|-c|vllm serve $MORE", variable: "MORE=--max-num-seqs 12", want: 12},
		"a shell's default":                   {args: "sh|-c|vllm serve --max-num-seqs ${SEQS:-20}", want: 20},
		"a default that a Secret may replace": {args: "sh|-c|vllm serve --max-num-seqs ${SEQS:-20}", variable: "SEQS="},
		"a comment":                           {args: "sh|-c|vllm serve --max-num-seqs 16 # was --max-num-seqs 256", want: 16},
		"a variable from a Secret":            {args: "--max-num-seqs|$(SEQS)|8", variable: "SEQS="},
		"vLLM's ranks each have it":           {args: "--max-num-seqs=64|--data-parallel-size=4", want: 64},
		"SGLang's ranks each have it":         {args: "--max-running-requests=64|--dp-size=4", want: 64},
		"or share it":                         {args: "--max-running-requests=64|--dp-size=4|--enable-dp-attention", want: 16},
		"TGI":                                 {image: "text-generation-inference", variable: "MAX_BATCH_SIZE=8", args: "--max-concurrent-requests=128", want: 8},
		"a flag beats a variable":             {image: "text-generation-inference", variable: "MAX_BATCH_SIZE=8", args: "--max-batch-size=4", want: 4},
		"another program's variable":          {image: "vllm", variable: "MAX_BATCH_SIZE=8"},
		"llama.cpp":                           {image: "llama.cpp:server", args: "-np|4", want: 4},
		"its variable":                        {variable: "LLAMA_ARG_N_PARALLEL=6", want: 6},
		"its automatic choice":                {image: "llama.cpp:server", args: "-np|-1"},
		"mpirun's processes":                  {args: "mpirun|-np|2|trtllm-serve|meta-llama/m|--max_batch_size|32", want: 32},
		"no value":                            {args: "--max-num-seqs"},
	} {
		container := corev1.Container{Image: c.image, Args: strings.Split(c.args, "|")}
		if name, value, found := strings.Cut(c.variable, "="); found {
			container.Env = []corev1.EnvVar{{Name: name, Value: value}}
			if value == "" {
				container.Env[0].ValueFrom = &corev1.EnvVarSource{}
			}
		}
		if got := MaxBatch(&container); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestModels(t *testing.T) {
	for args, want := range map[string]string{
		"--model m --port 80":                     "m",
		"vllm serve org/m --port 80":              "org/m",
		"--model /mnt/m --served-model-name a b":  "a b",
		"--model-path=m":                          "m",
		"--model m --api-key $(KEY)":              "m",
		"--model m --enable-lora":                 "",
		"--model /mnt/m --config more.yaml":       "",
		"--model m --served-model-name=$(SECRET)": "",
		"vllm serve m $MORE_FLAGS":                "",
		"python server.py":                        "",
	} {
		if got := strings.Join(Models(&corev1.Container{Args: strings.Fields(args)}), " "); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

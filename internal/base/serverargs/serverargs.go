// Package serverargs reads an LLM server's settings from its container.
package serverargs

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// setting is one way to give a server's batch limit.
type setting struct {
	// server, if set, must be in the image or the command, because other programs have a setting of that name too.
	server   string
	flags    []string
	variable string
}

// batchLimits are in order of preference. Each is for one data-parallel rank, but see ranksThatShareTheLimit.
var batchLimits = []setting{
	{flags: []string{"--max-num-seqs"}, variable: "NIM_MAX_NUM_SEQS"},
	{flags: []string{"--max-running-requests"}},
	{server: "text-generation", flags: []string{"--max-batch-size"}, variable: "MAX_BATCH_SIZE"},
	{server: "text-generation", flags: []string{"--max-concurrent-requests"}, variable: "MAX_CONCURRENT_REQUESTS"},
	{server: "/tgi", flags: []string{"--max-batch-size"}, variable: "MAX_BATCH_SIZE"},
	{server: "trtllm", flags: []string{"--max-batch-size"}},
	{server: "llama.cpp", flags: []string{"--parallel", "-np"}},
	{server: "llama-server", flags: []string{"--parallel", "-np"}},
	{variable: "LLAMA_ARG_N_PARALLEL"},
}

// largestBatch keeps an absurd setting from overflowing.
const largestBatch = 1_000_000

// MaxBatch returns the most requests that one of a server's engines runs at once, or 0 if the container does not say.
func MaxBatch(container *corev1.Container) int {
	words := wordsOf(container)
	for _, s := range batchLimits {
		if !isServer(container, s.server) {
			continue
		}
		text, isGiven := words.valueOf(s.flags...)
		if !isGiven {
			text = variableOf(container, s.variable)
		}
		limit, err := strconv.Atoi(text)
		if err == nil && limit > 0 && limit <= largestBatch {
			return max(1, limit/words.ranksThatShareTheLimit())
		}
	}
	return 0
}

// isServer reports whether the image or the command line has the name in it. An empty name matches any container.
func isServer(container *corev1.Container, name string) bool {
	mentions := func(text string) bool { return strings.Contains(text, name) }
	return mentions(container.Image) || slices.ContainsFunc(container.Command, mentions) || slices.ContainsFunc(container.Args, mentions)
}

// words are those of a command line, also of one that a shell gets as a single argument.
type words []string

// kubernetesVariables turns $(NAME) into the shell's form.
var kubernetesVariables = strings.NewReplacer("$(", "${", ")", "}")

var shellComments = regexp.MustCompile(`(?m)(^|\s)#.*$`)

func wordsOf(container *corev1.Container) words {
	line := strings.Join(slices.Concat(container.Command, container.Args), "\n")
	line = shellComments.ReplaceAllString(line, "")
	line = os.Expand(kubernetesVariables.Replace(line), func(name string) string {
		name, fallback, _ := strings.Cut(name, ":-")
		if mayBeSetElsewhere(container, name) {
			fallback = ""
		}
		return cmp.Or(variableOf(container, name), fallback, unknown)
	})
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`="';\`, r) }
	return strings.FieldsFunc(line, isSeparator)
}

// unknown stands for a variable that comes from a Secret, a ConfigMap or the image, so that its flag does not take the next word.
const unknown = "?"

// variableOf is empty for a variable whose value is not in the pod's spec.
func variableOf(container *corev1.Container, name string) string {
	for _, variable := range slices.Backward(container.Env) {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

// mayBeSetElsewhere reports whether a Secret or a ConfigMap may give a variable its value.
func mayBeSetElsewhere(container *corev1.Container, name string) bool {
	isFromElsewhere := func(variable corev1.EnvVar) bool { return variable.Name == name && variable.ValueFrom != nil }
	return len(container.EnvFrom) > 0 || slices.ContainsFunc(container.Env, isFromElsewhere)
}

// after returns the words that follow the last of the flags. vLLM and trtllm-serve take _ for -.
func (w words) after(flags ...string) (rest words, isGiven bool) {
	for i, word := range slices.Backward(w) {
		if strings.HasPrefix(word, "-") && slices.Contains(flags, strings.ReplaceAll(word, "_", "-")) {
			return w[i+1:], true
		}
	}
	return nil, false
}

func (w words) valueOf(flags ...string) (value string, isGiven bool) {
	if rest, _ := w.after(flags...); len(rest) > 0 {
		return rest[0], true
	}
	return "", false
}

// ranksThatShareTheLimit is 1, except for SGLang with data-parallel attention.
func (w words) ranksThatShareTheLimit() int {
	if _, shares := w.after("--enable-dp-attention"); !shares {
		return 1
	}
	text, _ := w.valueOf("--dp-size", "--dp", "--data-parallel-size")
	ranks, _ := strconv.Atoi(text)
	return max(1, ranks)
}

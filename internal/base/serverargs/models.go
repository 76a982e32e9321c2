package serverargs

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Models returns the names by which clients ask for a server's model. It returns none
// if the server may also answer to names that its arguments do not show.
func Models(container *corev1.Container) []string {
	words := wordsOf(container)
	if _, hasOtherNames := words.after("--config", "--enable-lora", "--lora-paths", "--lora-modules"); hasOtherNames {
		return nil
	}
	names := words.valuesOf("--served-model-name")
	if names == nil {
		names = words.valuesOf("--model", "--model-path")
	}
	if names == nil {
		names = words.servedByVLLM()
	}
	isUnresolved := func(name string) bool { return strings.Contains(name, unknown) }
	if slices.ContainsFunc(names, isUnresolved) || words.hasUnknownFlags() {
		return nil
	}
	return names
}

// valuesOf returns the words between a flag and the next one.
func (w words) valuesOf(flags ...string) (values []string) {
	rest, _ := w.after(flags...)
	for _, word := range rest {
		if strings.HasPrefix(word, "-") {
			break
		}
		values = append(values, word)
	}
	return values
}

// servedByVLLM reads "vllm serve MODEL".
func (w words) servedByVLLM() []string {
	i := slices.Index(w, "serve")
	if i < 0 || i+1 == len(w) || strings.HasPrefix(w[i+1], "-") {
		return nil
	}
	return []string{w[i+1]}
}

// hasUnknownFlags reports whether a variable that cannot be read stands where further flags could.
func (w words) hasUnknownFlags() bool {
	for i, word := range w {
		if word == unknown && (i == 0 || !strings.HasPrefix(w[i-1], "-")) {
			return true
		}
	}
	return false
}

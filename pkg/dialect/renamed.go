package dialect

import (
	"slices"
	"strings"
)

// maxRenamings bounds the sources that one name can gain, since any tenant can make up names.
const maxRenamings = 16

// WithRenamed adds the other spellings of the sources' names that a backend has, such as
// kserve_vllm:num_requests_waiting. They rank below all the given sources. The names must be sorted.
func WithRenamed(sources []*Source, names []string) []*Source {
	all := slices.Clip(sources)
	for _, source := range sources {
		if !source.mayBeRenamed {
			continue
		}
		found := 0
		for _, name := range names {
			if found == maxRenamings || !isRenaming(name, source.Name) {
				continue
			}
			isKnown := func(other *Source) bool {
				return other.Name == name && other.Role == source.Role && slices.Equal(other.Match, source.Match)
			}
			if !slices.ContainsFunc(all, isKnown) {
				renamed := *source
				renamed.Name = name
				all = append(all, &renamed)
				found++
			}
		}
	}
	return all
}

// isRenaming allows a prefix that ends in _, and _ in place of a colon. A prefix
// with a colon is that of a recording rule, whose value may be a sum over pods.
func isRenaming(name, original string) bool {
	split := len(name) - len(original)
	if split < 0 {
		return false
	}
	prefix, rest := name[:split], name[split:]
	if prefix != "" && !strings.HasSuffix(prefix, "_") {
		return false
	}
	sameEnd := rest == original || rest == strings.ReplaceAll(original, ":", "_")
	return sameEnd && !strings.Contains(prefix, ":") && ValidName(name)
}

// SpelledLike reports whether two names of one dialect begin alike: my_sglang:a and my_sglang:b do, and sglang_b does not.
func (s *Source) SpelledLike(other *Source) bool {
	end := strings.Index(s.Name, s.Dialect) + len(s.Dialect) + 1
	return strings.HasPrefix(other.Name, s.Name[:min(end, len(s.Name))])
}

package strictyaml

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Suggest names the valid choice that a word was probably meant as, or else all of them.
func Suggest(word string, valid []string) string {
	if choice, found := Nearest(word, valid); found {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	if len(valid) == 0 {
		return "nothing can be set here"
	}
	return "choose from " + strings.Join(valid, ", ")
}

// Nearest returns the first choice that differs from a word only by a slip, by case or by its hyphens.
func Nearest(word string, valid []string) (choice string, found bool) {
	normal := strings.NewReplacer("_", "", "-", "").Replace
	for _, choice := range valid {
		if nearlyEqual(normal(strings.ToLower(word)), normal(strings.ToLower(choice))) {
			return choice, true
		}
	}
	return "", false
}

// nearlyEqual allows one slip: a letter or two added, lost, changed or swapped in one place.
func nearlyEqual(a, b string) bool {
	shortest := min(len(a), len(b))
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= min(2, shortest/2)
}

// Choose looks a word up among the values that a key allows.
// The word may be in any case.
func Choose[T any](c *Checker, path, word string, choices map[string]T) T {
	for name, choice := range choices {
		if strings.EqualFold(name, word) {
			return choice
		}
	}
	valid := slices.DeleteFunc(slices.Sorted(maps.Keys(choices)), func(s string) bool { return s == "" })
	c.Fail(path, "%q is not valid: %s", word, Suggest(word, valid))
	var none T
	return none
}

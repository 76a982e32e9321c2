package dialect

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	matcherSyntax = regexp.MustCompile(`(?s)^\s*([a-zA-Z_][a-zA-Z0-9_]*)\s*(=~|!~|!=|=)\s*(.*?)\s*$`)
	metricSyntax  = regexp.MustCompile(`^[a-zA-Z_:][a-zA-Z0-9_:]*$`)
)

// ValidName reports whether name can stand unquoted as a metric name in a query.
func ValidName(name string) bool { return metricSyntax.MatchString(name) }

// ParseMatcher reads one matcher such as cluster=prod or job=~"dcgm.*". Quotes are optional.
func ParseMatcher(text string) (Matcher, error) {
	parts := matcherSyntax.FindStringSubmatch(text)
	if parts == nil || parts[1] == "__name__" {
		return Matcher{}, fmt.Errorf("%q is not a label matcher: write label=value, or use !=, =~ or !~", text)
	}
	m := Matcher{Label: parts[1], Op: Op(parts[2]), Value: parts[3]}
	if strings.HasPrefix(m.Value, `"`) {
		unquoted, err := strconv.Unquote(m.Value)
		if err != nil {
			return Matcher{}, fmt.Errorf("%q has unbalanced quotes or a bad escape: give one matcher at a time", text)
		}
		m.Value = unquoted
	}
	if m.Op == Regexp || m.Op == NotMatch {
		if _, err := regexp.Compile(m.Value); err != nil {
			return Matcher{}, fmt.Errorf("%q: %w", text, err)
		}
	}
	return m, nil
}

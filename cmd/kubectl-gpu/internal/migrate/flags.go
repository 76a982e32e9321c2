package migrate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
)

// theirRelistInterval is the default of prometheus-adapter's --metrics-relist-interval.
const theirRelistInterval = "10m"

// carryFlags puts the other adapter's flags into the values. It returns those that it drops, by name alone, since a value may be a secret.
func (v *Values) carryFlags(flags map[string]string) (dropped []string) {
	if flags == nil {
		return nil
	}
	var maxAge, relistInterval string
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		switch value := flags[name]; {
		case name == "config": // its rules are in the values
		case name == "prometheus-url" && isPlainURL(value):
			v.Prometheus.URL = value
		case name == "prometheus-verb" && (value == "GET" || value == "POST"):
			v.ExtraArgs = append(v.ExtraArgs, "--prometheus-verb="+value)
		case name == "metrics-relist-interval" && isPositiveDuration(value):
			relistInterval = value
			v.ExtraArgs = append(v.ExtraArgs, "--metrics-relist-interval="+value)
		case name == "metrics-max-age" && isPositiveDuration(value):
			maxAge = value
		default:
			dropped = append(dropped, "--"+name)
		}
	}
	// Without the flag, prometheus-adapter keeps a name for one relist interval.
	v.Rules.MaxAge = cmp.Or(maxAge, relistInterval, theirRelistInterval)
	return dropped
}

// isPlainURL is false for one with a password or parameters, which must not be printed.
func isPlainURL(text string) bool {
	return strings.HasPrefix(text, "http") && !strings.ContainsAny(text, "@?$")
}

func isPositiveDuration(text string) bool {
	length, err := time.ParseDuration(text)
	return err == nil && length > 0
}

func (p *planner) reportDropped(flags []string) {
	if p.other.flags == nil {
		p.Findings.Add(show.Note, "FlagsUnknown", "A rules file does not show the other adapter's flags, so the values carry none over.",
			"if it has --metrics-max-age, set rules.maxAge to the same")
	}
	var credentials, others []string
	for _, flag := range flags {
		if strings.HasPrefix(flag, "--prometheus-") && flag != "--prometheus-url" {
			credentials = append(credentials, flag)
		} else {
			others = append(others, flag)
		}
	}
	if credentials != nil {
		p.Findings.Add(show.Warning, "Credentials", "The other adapter also has "+strings.Join(credentials, ", ")+", which the values leave out.",
			"set the same under prometheus in the values; see docs/configuration.md")
	}
	if others != nil {
		p.Findings.Add(show.Note, "FlagsDropped", "The values leave out these flags of the other adapter: "+strings.Join(others, ", ")+".",
			"the chart sets the port and the certificate itself; add any other that you need to extraArgs")
	}
}

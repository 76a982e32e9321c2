package forecast

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
)

// DefaultLead suits pods that start within 10 minutes.
const DefaultLead = 20 * time.Minute

const maxLead = 2 * time.Hour

// ZoneOption writes a zone as a label's value, which cannot hold a slash: Europe.Berlin.
func ZoneOption(zone string) string { return strings.ReplaceAll(zone, "/", ".") }

// ParseOptions reads the metric's selector.
func ParseOptions(selector labels.Selector) (Options, error) {
	options := Options{Lead: DefaultLead, Zone: time.UTC}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		value, isExact := selector.RequiresExactMatch(r.Key())
		var err error
		switch {
		case isExact && r.Key() == "lead":
			options.Lead, err = parseLead(value)
		case isExact && r.Key() == "timezone":
			options.Zone, err = parseZone(value)
		case isExact && r.Key() == rollup.SourceOption && value == rollup.BuiltinSource:
		default:
			err = fmt.Errorf("%.64q is not valid for %s: valid options are lead=DURATION and timezone=ZONE", r.String(), wire.ForecastMetric)
		}
		if err != nil {
			return options, err
		}
	}
	return options, nil
}

func parseLead(value string) (time.Duration, error) {
	lead, err := time.ParseDuration(value)
	if err != nil || lead < time.Minute || lead > maxLead {
		return 0, fmt.Errorf("lead=%s is not valid: give a duration from 1m to 2h", value)
	}
	return lead.Round(time.Minute), nil
}

func parseZone(value string) (*time.Location, error) {
	zone, err := time.LoadLocation(strings.ReplaceAll(value, ".", "/"))
	if err != nil || value == "Local" || len(validation.IsValidLabelValue(value)) > 0 {
		return nil, fmt.Errorf("timezone=%s is not valid: give a name such as Europe.Berlin or America.New_York", value)
	}
	return zone, nil
}

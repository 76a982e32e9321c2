package show

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// None stands for a value that is missing. It is never shown as 0.
const None = "-"

// Amount writes a value in plain units: 19.5%, never 19500m.
func Amount(value *float64, unit gpu.Unit) string {
	if value == nil {
		return None
	}
	switch v := *value; unit {
	case gpu.Percent:
		return Number(v, 1) + "%"
	case gpu.Celsius:
		return Number(v, 0) + "°C"
	case gpu.Watts:
		return Number(v, 0) + "W"
	case gpu.Seconds:
		if v < 1 {
			return Number(1000*v, 1) + "ms"
		}
		return Number(v, 2) + "s"
	case gpu.Bytes:
		if v < 1<<30 {
			return Number(v/(1<<20), 0) + "MiB"
		}
		return Number(v/(1<<30), 1) + "GiB"
	default:
		return Number(v, 3)
	}
}

// Number rounds to at most that many decimals.
func Number(value float64, decimals int) string {
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}

// Count writes "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Sparkline draws percentages on a fixed scale, so that rows compare.
func Sparkline(percents []float64) string {
	if len(percents) == 0 {
		return None
	}
	top := max(100, slices.Max(percents))
	var line strings.Builder
	for _, percent := range percents {
		line.WriteRune(bar(percent, top))
	}
	return line.String()
}

// Target is the value of a --target flag. It may end in %.
type Target struct {
	Value     float64
	IsPercent bool
}

func (t *Target) String() string { return Number(t.Value, 3) }

// Type is for pflag.
func (*Target) Type() string { return "number" }

// Set is for pflag.
func (t *Target) Set(text string) (err error) {
	text, t.IsPercent = strings.CutSuffix(text, "%")
	if t.Value, err = strconv.ParseFloat(text, 64); err != nil {
		return errors.New("give a number, such as 70 or 70%")
	}
	return nil
}

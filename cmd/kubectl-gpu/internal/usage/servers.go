package usage

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
)

// UnreadServer is an LLM workload whose hours come from its GPUs' utilization alone.
type UnreadServer struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Cause     string `json:"cause"`
}

// readServers adds the load of each LLM workload. One that cannot be read does not cost the others their report.
func (o *options) readServers(ctx context.Context, from source, summary *usage.Summary) (unread []UnreadServer, err error) {
	requests := summary.Servers()
	for i, request := range requests {
		var load *usage.ServerLoad
		err := env.ErrOldAdapter
		if !summary.IsOld {
			load, err = from.measureLoad(ctx, request)
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			unread = append(unread, UnreadServer{request.Workload.Namespace, request.Workload.Name, err.Error()})
		default:
			summary.AddLoad(request.Workload, load)
		}
		show.Progress(o.ErrOut, i+1, len(requests), "LLM servers")
	}
	return unread, nil
}

// replayCommand repeats the user's way to Prometheus. It leaves out the secrets, since a report gets passed on.
func (o *options) replayCommand(size usage.RightSize) string {
	words := []string{"kubectl", "gpu", "replay", strings.ToLower(string(size.Kind)) + "/" + size.Workload, "--namespace=" + size.Namespace, "--since=" + o.since.String()}
	if kubeContext := *o.Flags.Context; kubeContext != "" {
		words = append(words, "--context="+kubeContext)
	}
	if size.Price > 0 {
		words = append(words, "--price="+show.Number(size.Price, 4))
	}
	if o.backend.URL == "" {
		words = append(words, "--prometheus-url=URL")
	}
	for _, flag := range o.givenBackendFlags() {
		for _, value := range publicValues(flag) {
			words = append(words, "--"+flag.Name+"="+value)
		}
	}
	for i := range words {
		words[i] = shellWord(words[i])
	}
	return strings.Join(words, " ")
}

func publicValues(flag *pflag.Flag) []string {
	values := []string{flag.Value.String()}
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		values = list.GetSlice()
	}
	public := make([]string, len(values))
	for i, value := range values {
		switch flag.Name {
		case "prometheus-url":
			address, _ := url.Parse(value) // it has been used already
			address.User, address.RawQuery = nil, ""
			value = address.String()
		case "prometheus-header":
			name, _, _ := strings.Cut(value, "=")
			value = name + "=VALUE"
		}
		public[i] = value
	}
	return public
}

var plainWord = regexp.MustCompile(`^[\w./:=,@-]+$`)

// shellWord keeps a name from a series from running as a command when it is pasted.
func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// between writes one number if both bounds look the same.
func between(r recorded.Range, write func(float64) string) string {
	if low, high := write(r.Low), write(r.High); low != high {
		return low + " to " + high
	}
	return write(r.Low)
}

// amount is in money if there is a price, and otherwise in hours.
func (r *Report) amount(hours recorded.Range, cost *recorded.Range) string {
	if cost == nil {
		return between(hours, r.hours) + " GPU-hours"
	}
	return between(*cost, func(value float64) string { return money(&value) })
}

// meanPods writes pod-hours as pods over the time that has data.
func meanPods(podHours recorded.Range, knownHours float64) string {
	return between(podHours, func(hours float64) string { return show.Number(hours/knownHours, 1) })
}

// sizeLine is a RightSize in words.
type sizeLine struct {
	Name, Ran, Needed, Amount, WhyRange, Replay string
	NeedsMore, WasFull                          bool
}

func (r *Report) sizeLines() (lines []sizeLine) {
	negated := func(r recorded.Range) recorded.Range {
		return recorded.Range{Low: math.Abs(r.High), High: math.Abs(r.Low)}
	}
	for _, size := range r.RightSizes {
		line := sizeLine{
			Name:      size.Namespace + "/" + size.Workload,
			Ran:       meanPods(recorded.Range{Low: size.PodHours, High: size.PodHours}, size.KnownHours),
			Needed:    meanPods(size.NeededPodHours, size.KnownHours),
			Replay:    size.Replay,
			NeedsMore: size.SavedHours.High < 0,
			WasFull:   size.LowerBoundPercent > 0,
		}
		hours, cost := size.SavedHours, size.SavedCost
		if line.NeedsMore {
			hours = negated(hours)
			if cost != nil {
				cost = new(negated(*cost))
			}
		}
		line.Amount = r.amount(hours, cost)
		if hours.Low < hours.High {
			line.WhyRange = size.WhyRange
		}
		if size.LowerBoundPercent > 0 {
			const sentence = "%s The pods were full for %.0f%% of their time, and work that was turned away is not counted, so it may have needed more."
			line.WhyRange = strings.TrimSpace(fmt.Sprintf(sentence, line.WhyRange, math.Ceil(size.LowerBoundPercent)))
		}
		lines = append(lines, line)
	}
	return lines
}

func (r *Report) sizeFindings() (findings show.Findings) {
	firstFew(&findings, r.sizeLines(), "LLM server", func(line sizeLine) {
		sizes := fmt.Sprintf("The mean number of pods was %s, and its load needed %s at a target of %d%%. %s", line.Ran, line.Needed, hpa.UsualTarget, line.WhyRange)
		sizes = strings.TrimSpace(sizes)
		switch {
		case line.NeedsMore && line.WasFull:
			findings.Add(show.Warning, "TooFewPods", fmt.Sprintf("%s had too few pods, and enough would have cost %s more. %s", line.Name, line.Amount, sizes), line.Replay)
		case line.NeedsMore:
			findings.Add(show.Note, "AboveTarget", fmt.Sprintf("%s ran above the usual target, but was never seen to be full. That headroom would have cost %s more. %s", line.Name, line.Amount, sizes), line.Replay)
		default:
			findings.Add(show.Note, "RightSize", fmt.Sprintf("An autoscaler on %s would have saved %s, if it may shrink to one pod. %s", line.Name, line.Amount, sizes), line.Replay)
		}
	})
	return findings
}

// savingFigure adds up the workloads that may have needed less.
func (r *Report) savingFigure() (saving figure, exists bool) {
	var hours, cost recorded.Range
	allHavePrices := true
	for _, size := range r.RightSizes {
		if size.SavedHours.High <= 0 {
			continue
		}
		hours.Low += max(0, size.SavedHours.Low)
		hours.High += size.SavedHours.High
		cost.Low += size.Price * max(0, size.SavedHours.Low)
		cost.High += size.Price * size.SavedHours.High
		allHavePrices = allHavePrices && size.SavedCost != nil
	}
	const label = "that autoscaling the oversized LLM servers would have saved, if each may shrink to one pod"
	if !allHavePrices {
		return figure{between(hours, r.hours), "GPU-hours " + label}, true
	}
	return figure{r.amount(hours, &cost), label}, hours.High > 0
}

package explain

import (
	"fmt"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
)

// undoneWithin is how soon the HPA must turn a change back for the two to be a fight. It needs a sync, and often a window of values.
const undoneWithin = 5 * time.Minute

const stopSettingReplicas = "remove spec.replicas from the workload's manifest, after kubectl apply edit-last-applied if kubectl applies it; " +
	"with Argo CD, you can instead add /spec/replicas to ignoreDifferences and set the sync option RespectIgnoreDifferences=true"

// undoes reports whether the HPA turned back a change that is not known to be its own.
func undoes(next, change history.Change) bool {
	if change.ByHPA || next.By != history.HPA || next.Time.Sub(change.Time) > undoneWithin {
		return false
	}
	if change.By != history.Other { // it may be the HPA's own, so it takes more to call this a fight
		return next.To == change.From
	}
	return (change.To > change.From) != (next.To > next.From)
}

// addFight names the last change that the HPA turned back.
func addFight(findings *show.Findings, changes []history.Change) {
	var undone []history.Change
	for i := 1; i < len(changes); i++ {
		if undoes(changes[i], changes[i-1]) {
			undone = append(undone, changes[i-1])
		}
	}
	if len(undone) == 0 {
		return
	}
	last := undone[len(undone)-1]
	subject := "The size went"
	if last.By == history.Other {
		subject = "Something else set the size"
	}
	text := fmt.Sprintf("%s from %d to %d at %s, and the HPA turned that back.", subject, last.From, last.To, show.Time(last.Time))
	if len(undone) > 1 {
		text += fmt.Sprintf(" It turned back %d changes in all.", len(undone))
	}
	text += " A GitOps tool or a pipeline does this each time that it applies a manifest with spec.replicas."
	findings.Add(show.Warning, "SizeReset", text, stopSettingReplicas)
}

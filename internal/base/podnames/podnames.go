// Package podnames knows how controllers name their pods. A pod that is gone has left nothing else behind.
package podnames

import (
	"cmp"
	"regexp"
)

// Kubernetes makes random names and hashes of these letters, so that they spell no words.
const letter = `[b-df-hj-np-tv-xz24-9]`

const (
	ofDeployment = `-` + letter + `{1,10}-` + letter + `{5}`
	ofOrdinal    = `-[0-9]+`
	ofJob        = `-` + letter + `{5}`
	ofCronJob    = `-[0-9]{8}` + ofJob
)

// Pattern matches the pods of a Deployment, or of a StatefulSet if hasOrdinals is set.
func Pattern(workload string, hasOrdinals bool) string {
	if hasOrdinals {
		return regexp.QuoteMeta(workload) + ofOrdinal
	}
	return regexp.QuoteMeta(workload) + ofDeployment
}

// A hash nearly always has 8 letters or more. Taking fewer would cut the "llm" off the job chat-llm-x2z4b.
var suffix = regexp.MustCompile(`(?:` + ofCronJob + `|-` + letter + `{6,10}` + ofJob + `|` + ofJob + `|` + ofOrdinal + `)$`)

// Workload returns the name of what made a pod. A pod whose name shows nothing is its own workload.
func Workload(pod string) string { return cmp.Or(suffix.ReplaceAllString(pod, ""), pod) }

// AnyPattern matches the pods of a workload whose kind is unknown: all those for which Workload may return its name.
func AnyPattern(workload string) string {
	return regexp.QuoteMeta(workload) + `(?:` + ofCronJob + `|` + ofDeployment + `|` + ofJob + `|` + ofOrdinal + `)?`
}

var (
	randomEnd     = regexp.MustCompile(ofJob + `$`)
	deploymentEnd = regexp.MustCompile(ofDeployment + `$`)
	cronJobEnd    = regexp.MustCompile(ofCronJob + `$`)
	ordinalEnd    = regexp.MustCompile(ofOrdinal + `$`)
)

// IsOfDeployment reports whether a name ends as those of a Deployment's pods do.
func IsOfDeployment(pod string) bool {
	return deploymentEnd.MatchString(pod) && !cronJobEnd.MatchString(pod)
}

// HasOrdinal reports whether a name ends as those of a StatefulSet's pods do.
func HasOrdinal(pod string) bool { return ordinalEnd.MatchString(pod) }

// IsRandom reports whether a name ends in random letters, so that no later pod will have it.
func IsRandom(pod string) bool { return randomEnd.MatchString(pod) }

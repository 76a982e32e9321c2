package show

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// Severity says how much a finding matters.
type Severity string

// The severities. Only a Problem changes the exit code.
const (
	OK      Severity = "ok"
	Note    Severity = "note"
	Warning Severity = "warning"
	Problem Severity = "problem"
)

// Finding is one conclusion, with what to do about it.
type Finding struct {
	Severity Severity `json:"severity"`
	// Reason is a stable word for programs to match.
	Reason   string `json:"reason"`
	Message  string `json:"message"`
	NextStep string `json:"nextStep,omitempty"`
}

// Findings are in the order that they were made.
type Findings []Finding

// Add appends a finding, unless it is there already.
func (f *Findings) Add(severity Severity, reason, message, nextStep string) {
	if finding := (Finding{severity, reason, message, nextStep}); !slices.Contains(*f, finding) {
		*f = append(*f, finding)
	}
}

// Has reports whether some finding has the reason.
func (f Findings) Has(reason string) bool {
	return slices.ContainsFunc(f, func(finding Finding) bool { return finding.Reason == reason })
}

// ErrProblems is how a command that ran well says that it found a problem.
var ErrProblems = errors.New("found a problem")

// Err is ErrProblems if any finding is a problem.
func (f Findings) Err() error {
	if slices.ContainsFunc(f, func(finding Finding) bool { return finding.Severity == Problem }) {
		return ErrProblems
	}
	return nil
}

var colours = map[Severity]string{OK: "32", Note: "36", Warning: "33", Problem: "31"}

// Print writes the findings for a person.
func (f Findings) Print(w io.Writer) {
	for _, finding := range f {
		label := fmt.Sprintf("%-7s", strings.ToUpper(string(finding.Severity)))
		if Terminal(w) && os.Getenv("NO_COLOR") == "" {
			label = "\x1b[" + colours[finding.Severity] + "m" + label + "\x1b[0m"
		}
		fmt.Fprintf(w, "%s  %s\n", label, Text(finding.Message))
		if finding.NextStep != "" {
			fmt.Fprintf(w, "         Next: %s\n", Text(finding.NextStep))
		}
	}
}

// Some names the first few of many.
func Some(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

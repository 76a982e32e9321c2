package explain

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
)

// pastFlags choose the time whose past is told.
type pastFlags struct {
	since       env.Since
	from, until instant
}

func addPastFlags(command *cobra.Command) *pastFlags {
	f := &pastFlags{}
	command.Flags().Var(&f.since, "since", "Show each change of size in this time, up to 7d, and its cause.")
	command.Flags().Var(&f.from, "from", "Like --since, from a time such as 2026-03-01T22:00 or 3d. Without a zone, it is in yours.")
	command.Flags().Var(&f.until, "until", "End of the time of --from or --since. The default is now.")
	command.MarkFlagsMutuallyExclusive("since", "from")
	for _, name := range []string{"since", "from", "until"} {
		command.MarkFlagsMutuallyExclusive(name, "metric")
		command.MarkFlagsMutuallyExclusive(name, "options")
	}
	return f
}

func (f *pastFlags) areSet() bool { return *f != pastFlags{} }

// period returns the length of the time, and its end. The end is zero for now.
func (f *pastFlags) period(now time.Time) (length time.Duration, until time.Time, err error) {
	end := now
	if !f.until.IsZero() && f.until.Before(now) {
		until = f.until.Truncate(time.Second)
		end = until
	}
	length = time.Duration(f.since)
	if !f.from.IsZero() {
		length = end.Sub(f.from.Time).Truncate(time.Second)
	}
	switch {
	case f.since == 0 && f.from.IsZero():
		err = errors.New("--until needs --from or --since")
	case length < time.Second:
		err = errors.New("--from must be in the past, and before --until")
	case f.since > 0 && length > history.MaxSince:
		err = errors.New("--since may be at most 7d; the dashboard shows a longer past")
	case length > history.MaxSince:
		err = fmt.Errorf("--from may be at most 7d before --until: add --until=%s", f.from.Add(history.MaxSince).Format(time.RFC3339))
	}
	return length, until, err
}

// instant is a flag that takes a time, or how long ago that was.
type instant struct{ time.Time }

var instantLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly}

func (i *instant) String() string {
	if i.IsZero() {
		return ""
	}
	return i.Format(time.RFC3339)
}

// Type is for pflag.
func (*instant) Type() string { return "time" }

// Set is for pflag.
func (i *instant) Set(text string) error {
	var ago env.Since
	if ago.Set(text) == nil {
		i.Time = time.Now().Add(-time.Duration(ago))
		return nil
	}
	for _, layout := range instantLayouts {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			i.Time = t
			return nil
		}
	}
	return errors.New("give a time such as 2026-03-01T22:00 or 2026-03-01T22:00:00Z, or how long ago it was, such as 3d")
}

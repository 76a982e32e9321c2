package doctor

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
)

// checkSelf asks the adapter about its own state.
func (c *checkup) checkSelf(namespace string) {
	if c.adapter == nil {
		return
	}
	c.noteFailure("Whether the adapter has refused a file", c.checkFiles(namespace))
	if c.Findings.Has("BackendAnswers") {
		c.noteFailure("Whether Prometheus scrapes the adapter", c.checkIsRecorded(namespace))
	}
}

// noteFailure is silent about an adapter from before the check's route.
func (c *checkup) noteFailure(what string, err error) {
	if err != nil && !errors.Is(err, env.ErrOldAdapter) {
		c.Findings.Add(show.Note, "NotChecked", fmt.Sprintf("%s was not checked: %v.", what, err), "")
	}
}

func (c *checkup) checkFiles(namespace string) error {
	files, err := env.Ask[wire.Files](c.ctx, c.env, namespace, wire.FilesRoute, nil)
	if err != nil {
		return err
	}
	for _, file := range files.Refused {
		c.Findings.Add(show.Problem, "FileRefused",
			fmt.Sprintf("The adapter has refused its changed %s file. It runs on the last good one, and would not start again.", file),
			"fix the line that the adapter's log names")
	}
	return nil
}

// checkIsRecorded asks for the past of an HPA that need not exist, since the answer says why there is none.
func (c *checkup) checkIsRecorded(namespace string) error {
	past, err := env.Ask[history.Timeline](c.ctx, c.env, namespace, wire.HistoryRoute, url.Values{"name": {"any"}, "since": {"1m"}})
	if err != nil {
		return err
	}
	if p := past.Problem; p != nil && p.Reason == history.AdapterNotScraped {
		c.Findings.Add(show.Warning, p.Reason, "The forecast and explain --since have no data: "+p.Cause+".", p.NextStep)
	}
	return nil
}

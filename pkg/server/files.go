package server

import (
	"net/http"
	"sync/atomic"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
)

// refusedFiles says which files have changed to a version that does not load.
type refusedFiles struct{ config, rules atomic.Bool }

func (r *refusedFiles) answer(*http.Request, string) (*wire.Files, error) {
	files := &wire.Files{}
	if r.config.Load() {
		files.Refused = append(files.Refused, "config")
	}
	if r.rules.Load() {
		files.Refused = append(files.Refused, "rules")
	}
	return files, nil
}

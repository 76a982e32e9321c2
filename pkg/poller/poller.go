// Package poller keeps the signals that are in use fresh in memory. Hosted
// backends bill by series read, so nothing else is polled.
//
// This is the released face of internal/core/poll.
package poller

import (
	"context"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
)

type (
	// Poller is safe for concurrent use. Reading it takes no lock.
	Poller = poll.Poller
	// Backend reads raw samples.
	Backend = poll.Backend
	// Setup is the part of the configuration that can change while the poller runs.
	Setup = poll.Setup
	// Options are fixed for the poller's life.
	Options = poll.Options
	// Poll is the outcome of polling one source.
	Poll = poll.Poll
	// State is the samples in memory and the health of their polls. It is immutable.
	State = poll.State
)

// Start runs a poller until ctx ends.
func Start(ctx context.Context, options Options, setup Setup) *Poller {
	return poll.Start(ctx, options, setup)
}

// Package timing holds the operator's time limits, which every stage reads.
package timing

import "time"

// Rules are the operator's settings.
type Rules struct {
	// Window is the default, and MaxWindow the longest that a query may ask for.
	Window, MaxWindow time.Duration
	// MaxSampleAge is how old the newest sample of a value may be.
	MaxSampleAge time.Duration
	// Warmup is how long an exporter may go on repeating a reading after the truth has changed.
	Warmup time.Duration
}

// Default suits an exporter that refreshes every 30 s and is scraped every 15 to 60 s.
func Default() Rules {
	return Rules{
		Window:       time.Minute,
		MaxWindow:    15 * time.Minute,
		MaxSampleAge: 2 * time.Minute,
		Warmup:       30 * time.Second,
	}
}

// Retention is the age of the oldest sample that a value can depend on.
func (r Rules) Retention() time.Duration { return r.MaxWindow + r.MaxSampleAge }

package env

import (
	"errors"
	"time"

	"github.com/prometheus/common/model"
)

// Since is the value of --since. Besides Go's durations it takes days and weeks, such as 7d.
type Since time.Duration

func (s *Since) String() string { return model.Duration(*s).String() }

// Type is for pflag.
func (*Since) Type() string { return "duration" }

// Set is for pflag.
func (s *Since) Set(text string) error {
	span, err := time.ParseDuration(text)
	if withDays, badDays := model.ParseDuration(text); badDays == nil {
		span, err = time.Duration(withDays), nil
	}
	if err != nil || span < time.Second {
		return errors.New("give a time such as 30m, 12h or 7d")
	}
	*s = Since(span)
	return nil
}

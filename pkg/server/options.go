// Package server turns flags into a running adapter: validation, wiring, probes,
// self-metrics and shutdown.
package server

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	logsapi "k8s.io/component-base/logs/api/v1"
	cmabase "sigs.k8s.io/custom-metrics-apiserver/pkg/cmd"
	cmaoptions "sigs.k8s.io/custom-metrics-apiserver/pkg/cmd/options"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/setup"
)

type options struct {
	base    *cmabase.AdapterBase
	logging *logsapi.LoggingConfiguration
	backend setup.Flags

	rules         timing.Rules
	pollInterval  time.Duration
	shutdownDelay time.Duration

	rulesFile      string
	relistInterval time.Duration
	metricsMaxAge  time.Duration

	forward        bool
	forwardTimeout time.Duration
	leftMetrics    []string
}

func newOptions(flags *pflag.FlagSet) *options {
	o := &options{base: &cmabase.AdapterBase{Name: name, FlagSet: flags}, logging: logsapi.NewLoggingConfiguration()}
	o.base.CustomMetricsAdapterServerOptions = cmaoptions.NewCustomMetricsAdapterServerOptions()
	// Private GKE clusters let the control plane reach only this port and 443.
	o.base.SecureServing.BindPort = 10250
	// A self-signed certificate stays in memory, so the root can be read-only.
	o.base.SecureServing.ServerCert.CertDirectory = ""
	o.base.Features.EnableProfiling = false
	o.base.InstallFlags()
	logsapi.AddFlags(o.logging, flags)
	o.backend.AddTo(flags)

	defaults := timing.Default()
	flags.DurationVar(&o.pollInterval, "poll-interval", 15*time.Second, "How often the signals in use are read from Prometheus.")
	flags.DurationVar(&o.rules.Window, "window", defaults.Window, "Smoothing window of an HPA that sets none.")
	flags.DurationVar(&o.rules.MaxWindow, "max-window", defaults.MaxWindow, "Longest window that an HPA may ask for. Memory grows with it.")
	flags.DurationVar(&o.rules.MaxSampleAge, "max-sample-age", defaults.MaxSampleAge, "Age of the newest sample beyond which no value is served.")
	flags.DurationVar(&o.rules.Warmup, "warmup", defaults.Warmup, "Time after a pod's start in which its samples are ignored, as they may be its predecessor's.")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay-duration", 0, "How long to keep serving, but unready, after SIGTERM.")
	flags.StringVar(&o.rulesFile, "rules", "", "File of rules in prometheus-adapter's format, for further custom and external metrics.")
	flags.DurationVar(&o.metricsMaxAge, "metrics-max-age", 10*time.Minute, "How long a rule's metric stays listed after its last sample. Raise it for series that come late. It counts as at least the relist interval.")
	flags.DurationVar(&o.relistInterval, "metrics-relist-interval", time.Minute, "How often Prometheus is asked which series the rules match.")
	flags.BoolVar(&o.forward, "forward-unknown-metrics", false, "Ask the adapter that owns v1beta1 for metric names that are not ours.")
	flags.DurationVar(&o.forwardTimeout, "forward-timeout", 5*time.Second, "Time limit of a forwarded request.")
	flags.StringSliceVar(&o.leftMetrics, "leave-metrics", nil, "Names of ours to forward as well, because HPAs rely on the other adapter's values for them.")
	return o
}

// loaded is what the config file and the rules file give at the start.
type loaded struct {
	setup poll.Setup
	rules *promrules.File
}

// validate reports every problem at once, before anything starts.
func (o *options) validate() (loaded, error) {
	problems := o.base.Validate()
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	r := o.rules
	check(o.pollInterval > 0, "--poll-interval must be positive, not %s", o.pollInterval)
	check(r.Window > 0, "--window must be positive, not %s", r.Window)
	check(r.Window <= r.MaxWindow, "--window (%s) must not exceed --max-window (%s)", r.Window, r.MaxWindow)
	check(r.MaxWindow <= 24*time.Hour, "--max-window must not exceed 24h, since every sample in it is held in memory")
	check(r.MaxSampleAge > max(0, o.pollInterval), "--max-sample-age (%s) must be positive and exceed --poll-interval (%s), or values would expire between polls", r.MaxSampleAge, o.pollInterval)
	check(r.Warmup >= 0, "--warmup must not be negative")
	check(o.shutdownDelay >= 0, "--shutdown-delay-duration must not be negative")
	check(o.relistInterval > 0, "--metrics-relist-interval must be positive")
	check(o.metricsMaxAge >= 0, "--metrics-max-age must not be negative")
	check(o.forwardTimeout > 0, "--forward-timeout must be positive")
	check(o.forward || len(o.leftMetrics) == 0, "--leave-metrics needs --forward-unknown-metrics")

	if o.backend.Timeout == 0 {
		o.backend.Timeout = max(5*time.Second, r.MaxSampleAge/2)
	}
	setup, err := o.backend.Load()
	rules, badRules := o.loadRules()
	if err == nil && badRules == nil {
		for _, name := range o.leftMetrics {
			_, builtin := setup.Catalog.Metric(name)
			mayBeRules := slices.ContainsFunc(rules.Custom, func(rule *promrules.Rule) bool { return rule.MayGive(name) })
			check(builtin || mayBeRules, "--leave-metrics: %q is not one of this adapter's metrics", name)
		}
	}
	problems = append(problems, err, badRules, logsapi.ValidateAndApply(o.logging, nil))
	return loaded{setup: setup, rules: rules}, errors.Join(problems...)
}

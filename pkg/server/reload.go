package server

import (
	"bytes"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/backend"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
)

// watchConfig applies each good version of the config file until ctx ends. It
// compares contents, since the kubelet swaps a mounted file through a symlink.
func watchConfig(ctx context.Context, flags *backend.Flags, interval time.Duration, apply func(poller.Setup), valid prometheus.Gauge) {
	valid.Set(1)
	if flags.ConfigFile == "" {
		return
	}
	var applied []byte
	var complaint string
	wait.UntilWithContext(ctx, func(context.Context) {
		text, err := flags.ReadConfig()
		if err == nil && (applied == nil || !bytes.Equal(text, applied)) {
			var setup poller.Setup
			if setup, err = flags.Setup(text); err == nil {
				apply(setup)
				applied = text
				klog.InfoS("Loaded the config file", "path", flags.ConfigFile)
			}
		}
		if err == nil {
			valid.Set(1)
			complaint = ""
			return
		}
		valid.Set(0)
		if err.Error() != complaint {
			complaint = err.Error()
			klog.ErrorS(err, "Keeping the last good config")
		}
	}, interval)
}

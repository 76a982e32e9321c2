package server

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// reloadedFile is a file whose changes apply without a restart.
type reloadedFile struct {
	// what is "config" or "rules".
	what, path string
	read       func() ([]byte, error)
	// apply changes nothing if it fails.
	apply func(text []byte) error
	valid prometheus.Gauge
	// isRefused is set while the last good version stands in for the file.
	isRefused *atomic.Bool
}

// watch applies each good version of the file until ctx ends. It compares
// contents, since the kubelet swaps a mounted file through a symlink.
func (f reloadedFile) watch(ctx context.Context, interval time.Duration) {
	f.valid.Set(1)
	if f.path == "" {
		return
	}
	var applied []byte
	var complaint string
	wait.UntilWithContext(ctx, func(context.Context) {
		text, err := f.read()
		isNew := applied == nil || !bytes.Equal(text, applied)
		if err == nil && isNew {
			err = f.apply(text)
		}
		f.isRefused.Store(err != nil)
		if err != nil {
			f.valid.Set(0)
			if err.Error() != complaint {
				complaint = err.Error()
				klog.ErrorS(err, "Keeping the last good "+f.what)
			}
			return
		}
		if isNew {
			klog.InfoS("Loaded the "+f.what+" file", "path", f.path)
		}
		f.valid.Set(1)
		applied, complaint = text, ""
	}, interval)
}

//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// TestReleases runs the scaling test on what users get: a release archive with
// its packaged chart, and a build of a fresh clone, both outside the checkout.
func TestReleases(t *testing.T) {
	const version = "v9.8.7"
	c := own(t, lab.Options{})
	dist, clone := c.Path("dist"), c.Path("clone")
	c.run(filepath.Join(c.Root, "hack/dist.sh"), version, dist, runtime.GOOS+"/"+runtime.GOARCH)
	shell := func(dir, script string) { c.run("/bin/sh", "-ec", `cd "$1"; `+script, "sh", dir) }
	shell(dist, `sha256sum -c SHA256SUMS; for archive in *.tar.gz; do tar -xzf "$archive"; done`)
	shell(c.Dir, `git clone --quiet "file://`+c.Root+`" clone; make -C clone build VERSION=`+version)

	for i, dir := range []string{dist, filepath.Join(clone, "bin")} {
		for _, command := range []string{"gpu-metrics-adapter", "kubectl-gpu"} {
			c.must(contains(c.run(filepath.Join(dir, command), "--version"), version))
		}
		image := fmt.Sprint("release-", i)
		c.SetImage(image, filepath.Join(dir, "gpu-metrics-adapter"))
		c.must(c.Install(filepath.Join(dist, "gpu-metrics-adapter-9.8.7.tgz"), "--set", "replicas=1,image.repository="+image))
		c.must(contains(c.Adapters()[0].Log(), version))
		c.deploy(image, "gpu-workload.yaml", lab.Load{}).scalesUpAndDown()
	}
}

package main

import (
	"os/exec"
	"strings"
	"testing"
)

// One import of a package that serves the API brings in the API server and etcd's client, and adds tens of megabytes.
func TestThePluginLinksNoServer(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").CombinedOutput()
	if err != nil || !strings.Contains(string(listing), "k8s.io/client-go/rest\n") {
		t.Fatalf("go list gave %v:\n%s", err, listing)
	}
	for _, prefix := range []string{"k8s.io/apiserver/", "sigs.k8s.io/custom-metrics-apiserver/", "go.etcd.io/"} {
		if strings.Contains(string(listing), "\n"+prefix) {
			t.Errorf("the plugin links packages under %s", prefix)
		}
	}
}

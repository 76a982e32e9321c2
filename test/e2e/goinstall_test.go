//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestGoInstall installs both commands from a tagged git repository, outside the checkout.
// It fails if go.mod gains a replace directive, or if git ignores a file that the build needs.
func TestGoInstall(t *testing.T) {
	t.Parallel()
	// From v2 on, Go wants the major version in the module's path.
	const version = "v0.98.7"
	folder := t.TempDir()
	environment := append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	run := func(dir, program string, args ...string) string {
		t.Helper()
		command := exec.CommandContext(ctx, program, args...)
		command.Dir = dir
		command.Env = environment
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%s %v: %v\n%s", program, args, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	module := run(".", "go", "list", "-m")
	checkout := run(".", "go", "list", "-m", "-f", "{{.Dir}}")
	downloads := filepath.Join(run(".", "go", "env", "GOMODCACHE"), "cache", "download")

	// The repository gets the files as they are now, committed or not.
	repository := filepath.Join(folder, "repository")
	run(folder, "git", "init", "--bare", repository)
	run(repository, "git", "config", "user.name", "test")
	run(repository, "git", "config", "user.email", "test@example.invalid")
	run(repository, "git", "--work-tree", checkout, "add", "--all")
	run(repository, "git", "--work-tree", checkout, "commit", "--message", "A release")
	run(repository, "git", "tag", version)

	environment = append(environment,
		// Go asks git for this module, and git finds it in the local repository.
		"GONOPROXY="+module,
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf",
		"GIT_CONFIG_VALUE_0=https://"+module,
		"GIT_ALLOW_PROTOCOL=file",
		// The real module cache is only read, so that it never holds the made-up version.
		"GOPROXY=file://"+downloads,
		"GOSUMDB=off",
		"GOMODCACHE="+filepath.Join(folder, "modules"),
		"GOBIN="+folder,
	)
	// With -trimpath and no cgo, the libraries come from the build cache.
	environment = append(environment, "CGO_ENABLED=0")
	// The build yields the CPU to the tests that run beside it, which need their scrapes on time.
	run(folder, "nice", "go", "install", "-trimpath", "-modcacherw",
		module+"/cmd/gpu-metrics-adapter@"+version, module+"/cmd/kubectl-gpu@"+version)

	for _, command := range releasedCommands {
		if err := contains(run(folder, filepath.Join(folder, command), "--version"), version); err != nil {
			t.Error(err)
		}
	}
}

// Package buildinfo says which release a binary is. The version is not stamped
// into component-base, whose API server would take it for a Kubernetes version.
package buildinfo

import "runtime/debug"

// version is set by the linker in a release build.
var version string

// Version is the release, else what the Go toolchain recorded, else "dev".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

//go:build !linux

package lab

import "syscall"

// childAttributes leave children in our process group, where Ctrl-C reaches them.
func childAttributes() *syscall.SysProcAttr { return nil }

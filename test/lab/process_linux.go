package lab

import "syscall"

// childAttributes make the kernel kill a child even if we are killed first.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

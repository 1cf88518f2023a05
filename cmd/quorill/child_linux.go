package main

import "syscall"

// childAttributes keeps Ctrl-C from reaching a dev node twice, which would cut its
// drain short, and stops the node if its parent is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

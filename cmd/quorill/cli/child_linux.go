package cli

import "syscall"

// childAttributes gives a dev node a process group of its own. Otherwise Ctrl-C would reach it from the terminal as
// well as from its parent, and the second signal would cut its shutdown short. The node also stops if its parent is
// killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

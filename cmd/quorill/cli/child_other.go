//go:build !linux

package cli

import "syscall"

// childAttributes gives a dev node a process group of its own. Otherwise Ctrl-C would reach it from the terminal as
// well as from its parent, and the second signal would cut its shutdown short.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

//go:build !linux

package main

import "syscall"

// childAttributes keeps Ctrl-C from reaching a dev node twice, which would cut its
// drain short.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

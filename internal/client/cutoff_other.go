//go:build !linux

package client

import "errors"

// CutOff needs Linux's socket filters.
func (c *Conn) CutOff() error { return errors.ErrUnsupported }

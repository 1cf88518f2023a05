package rig

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"quorill/internal/failpoint"
)

// SkewClock sets how far the node's wall clock is off. The node must have been built with failpoints.
func (n *Node) SkewClock(d time.Duration) error {
	path := filepath.Join(n.failpointDir, failpoint.ClockFile)
	return errors.Join(os.WriteFile(path+".new", []byte(d.String()), 0o600), os.Rename(path+".new", path))
}

// Arm has a node that was built with failpoints die when it next passes a crash point. The function that it returns
// takes that back, and reports whether the node had already passed the point.
func (n *Node) Arm(point failpoint.CrashPoint) (disarm func() (fired bool), err error) {
	path := filepath.Join(n.failpointDir, point.File())
	return func() bool { return os.Remove(path) != nil }, os.WriteFile(path, nil, 0o600)
}

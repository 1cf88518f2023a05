package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"quorill/cluster/datadir"
	"quorill/fsm"
	"quorill/fsm/store"
)

// An advisedError is a failure, with what the operator should do about it.
type advisedError struct {
	cause  error
	advice string
}

func (e *advisedError) Error() string { return e.cause.Error() + "\n" + e.advice }

// withAdvice adds advice to err, if there is any and it has none yet. dir is the data directory.
func withAdvice(err error, dir string) error {
	if _, isAdvised := errors.AsType[*advisedError](err); isAdvised {
		return err
	}
	if advice := adviceFor(err, dir); advice != "" {
		return &advisedError{cause: err, advice: advice}
	}
	return err
}

// adviceFor says how to get over a failure. No advice may lead to the loss of the data's last copy.
func adviceFor(err error, dir string) string {
	_, isDamage := errors.AsType[*datadir.Damage](err)
	_, isFault := errors.AsType[*store.Fault](err)
	crash, isCrash := errors.AsType[*fsm.Crash](err)
	mismatch, isMismatch := errors.AsType[*fsm.SkipMismatch](err)
	switch {
	case isCrash && crash.Step.Number == 0:
		return fmt.Sprintf("This is a bug in Quorill, outside any command, so there is none to skip. "+
			"If `quorill status` on another node shows a healthy majority, move %s aside and start this node again. "+
			"Otherwise keep it for a release that mends the bug, or restore a backup", dir)
	case isCrash:
		return fmt.Sprintf("This is a bug in Quorill. "+
			"If `quorill status` on another node shows a healthy majority, move %s aside and start this node again. "+
			"Otherwise start every node with --skip-command %s, which loses only %s", dir, crash.Step, crash.What)
	case isMismatch:
		return fmt.Sprintf("Start this node with %s. If it stops again, move %s aside: it will copy the data from the others",
			skipFlags(mismatch.Leaders), dir)
	case causedBy(err, syscall.ENOSPC), causedBy(err, syscall.EDQUOT):
		return fmt.Sprintf("The disk is full. Free some space on the file system of %s and start the node again; "+
			"its data is intact", dir)
	case causedBy(err, syscall.EMFILE), causedBy(err, syscall.ENFILE):
		return "Raise the limit on open files and start the node again; its data is intact"
	case isDamage || isFault:
		return fmt.Sprintf("If `quorill status` on another node shows a healthy majority, move %s aside and start this node again: "+
			"it will copy the data from the others. Otherwise keep the directory: it may hold the last copy", dir)
	}
	return ""
}

func skipFlags(steps []fsm.StepID) string {
	var flags []string
	for _, step := range steps {
		flags = append(flags, "--skip-command "+step.String())
	}
	return cmp.Or(strings.Join(flags, " "), "no --skip-command")
}

// causedBy goes by the error's text, because Pebble, bbolt and Raft each pass some errors on as
// text only.
func causedBy(err error, cause syscall.Errno) bool {
	return err != nil && strings.Contains(err.Error(), cause.Error())
}

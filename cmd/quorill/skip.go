package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"quorill/fsm"
)

// skipFlag is --skip-command, which `serve` and `recover` share.
type skipFlag []string

func (s *skipFlag) addTo(flags *pflag.FlagSet) {
	flags.StringSliceVar((*[]string)(s), "skip-command", nil, "leave out the command `ENTRY:STEP:CHECKSUM`, which a node names when it crashes on it")
}

func (s *skipFlag) parse() (steps []fsm.StepID, err error) {
	for _, text := range *s {
		step, err := fsm.ParseStepID(text)
		if err != nil {
			return nil, fmt.Errorf("--skip-command: %w", err)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

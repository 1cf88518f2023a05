package cli

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"quorill/fsm"
)

// readEnvironment sets each flag that is not on the command line from its QUORILL_ variable, if there is one.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "QUORILL_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed {
			if bad := flags.Set(f.Name, value); bad != nil {
				err = cmp.Or(err, fmt.Errorf("%s: %w", name, bad))
			}
		}
		// An unset shell variable must not quietly turn a password off.
		if f.Changed && f.Value.String() == "" {
			err = cmp.Or(err, fmt.Errorf("--%s is empty", f.Name))
		}
	})
	return err
}

// checkAddr checks that a flag's value has the form host:port.
func checkAddr(flag, addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%s: %q is not host:port", flag, addr)
	}
	return nil
}

// checkOptionalAddr is checkAddr for a flag that may be left out.
func checkOptionalAddr(flag, addr string) error {
	if addr == "" {
		return nil
	}
	return checkAddr(flag, addr)
}

// A skipFlag is the value of --skip-command, which serve and recover share.
type skipFlag []string

func (s *skipFlag) addTo(flags *pflag.FlagSet) {
	flags.StringSliceVar((*[]string)(s), "skip-command", nil,
		"leave out the command `ENTRY:STEP:CHECKSUM`, which a node names when it crashes on it")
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

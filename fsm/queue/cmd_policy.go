package queue

import (
	"bytes"
	"slices"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/stream"
)

// maxMillis, a hundred years, keeps sums of times far from overflow.
const maxMillis = 100 * 365 * 24 * 60 * 60 * 1000

func parseCount(option, unit string, arg []byte) (int64, error) {
	return command.IntFrom(arg, 0, command.Error("ERR "+option+" must be a whole number of "+unit+", and not negative"))
}

func parseMillis(option string, arg []byte) (int64, error) {
	millis, err := parseCount(option, "milliseconds", arg)
	if millis > maxMillis {
		return 0, command.Errorf("ERR %s is more than 100 years; give it in milliseconds", option)
	}
	return millis, err
}

// parseChoice takes 0 for no.
func parseChoice(option string, arg []byte, yes, no string) (bool, error) {
	if !command.Is(arg, yes) && !command.Is(arg, no) && string(arg) != "0" {
		return false, command.Errorf("ERR %s must be %s or %s", option, yes, no)
	}
	return command.Is(arg, yes), nil
}

// eachOption calls set with each option's name in capitals, and the arguments after it.
// set returns how many of those it took: none for a name that it does not know.
func eachOption(args [][]byte, known string, set func(option string, values [][]byte) (taken int, err error)) error {
	var seen []string
	for len(args) > 0 {
		option := strings.ToUpper(string(quoted(args[0])))
		if len(args) == 1 {
			return command.Errorf("ERR syntax error, '%s' has no value", option)
		}
		if slices.Contains(seen, option) {
			return command.Errorf("ERR %s is given twice", option)
		}
		taken, err := set(option, args[1:])
		if err != nil {
			return err
		}
		if taken == 0 {
			return command.Errorf("ERR syntax error, unknown option '%s'; there are %s", option, known)
		}
		seen = append(seen, option)
		args = args[1+taken:]
	}
	return nil
}

// parse changes the rules that args name, and leaves the others.
func (r *rules) parse(args [][]byte, behaviour uint64) error {
	var namesKey, endsLimit bool
	const known = "ACK-TIMEOUT, BACKOFF, MAX-DELIVERIES, DEAD-LETTER, CONSUMER-TTL, " +
		"ORDER-BY, PRIORITY-BY, PAUSED, RATE and MAX-PENDING"
	err := eachOption(args, known, func(option string, values [][]byte) (taken int, err error) {
		switch option {
		case "ACK-TIMEOUT":
			r.ackTimeoutMillis, err = parseMillis(option, values[0])
		case "CONSUMER-TTL":
			r.consumerTTLMillis, err = parseMillis(option, values[0])
		case "MAX-DELIVERIES":
			r.maxDeliveries, err = parseCount(option, "deliveries", values[0])
			endsLimit = r.maxDeliveries == 0
		case "DEAD-LETTER":
			namesKey = true
			r.deadLetterKey = string(values[0])
			err = command.CheckName("DEAD-LETTER key", values[0])
			switch r.deadLetterKey {
			case "":
				err = command.Error("ERR DEAD-LETTER needs the name of a key")
			case "0":
				r.deadLetterKey = ""
			}
		case "BACKOFF":
			return r.parseBackoff(values)
		default:
			taken, err = r.parseFlowOption(option, values)
			if taken > 0 && behaviour < command.SafeDelivery {
				err = command.ErrNotUpgraded
			}
			return taken, err
		}
		return 1, err
	})
	// MAX-DELIVERIES 0 also ends dead letters, unless the same command names a key for them.
	if endsLimit && !namesKey {
		r.deadLetterKey = ""
	}
	return err
}

// parseFlowOption reads one option, as the function that eachOption calls does.
func (r *flowRules) parseFlowOption(option string, values [][]byte) (taken int, err error) {
	switch option {
	case "ORDER-BY":
		r.orderField, err = parseField(option, values[0])
	case "PRIORITY-BY":
		r.priorityField, err = parseField(option, values[0])
	case "PAUSED":
		r.paused, err = parseChoice(option, values[0], "ON", "OFF")
	case "MAX-PENDING":
		r.maxPending, err = parseCount(option, "entries", values[0])
	case "RATE":
		return r.parseRate(values)
	default:
		return 0, nil
	}
	return 1, err
}

func parseField(option string, arg []byte) (string, error) {
	if string(arg) == "0" {
		return "", nil
	}
	return string(arg), command.CheckName(option+" field", arg)
}

// parseRate reads "n ms", or a lone 0.
func (r *flowRules) parseRate(values [][]byte) (taken int, err error) {
	r.rateMillis = 0
	r.rateCount, err = parseCount("RATE", "deliveries", values[0])
	taken = 1
	if err == nil && hasSecondNumber(values) {
		taken = 2
		r.rateMillis, err = parseMillis("RATE's period", values[1])
	}
	switch {
	case err != nil:
	case r.rateCount == 0:
		r.rateMillis = 0
	case r.rateMillis == 0:
		err = command.Error("ERR RATE needs a number of deliveries, and then a period of at least 1 millisecond")
	}
	return taken, err
}

func hasSecondNumber(values [][]byte) bool {
	if len(values) < 2 {
		return false
	}
	_, err := command.Int(values[1])
	return err == nil
}

// parseBackoff reads "min-ms max-ms", or a lone 0.
func (r *rules) parseBackoff(values [][]byte) (taken int, err error) {
	r.minBackoffMillis, err = parseMillis("BACKOFF", values[0])
	if err != nil {
		return 0, err
	}
	if !hasSecondNumber(values) {
		r.maxBackoffMillis = 0
		if r.minBackoffMillis > 0 {
			err = command.Error("ERR BACKOFF needs both min-ms and max-ms")
		}
		return 1, err
	}
	r.maxBackoffMillis, err = parseMillis("BACKOFF", values[1])
	switch {
	case err != nil:
	case r.minBackoffMillis > r.maxBackoffMillis:
		err = command.Error("ERR BACKOFF's min-ms is above its max-ms")
	case r.minBackoffMillis == 0 && r.maxBackoffMillis > 0:
		err = command.Error("ERR BACKOFF's min-ms must be above 0, unless both are 0")
	}
	return 2, err
}

func qpolicy(c *command.Call) error {
	g, err := stream.NamedGroup(layer{}, c)
	if err != nil {
		return err
	}
	r := rulesOf(g)
	if err := r.parse(c.Args[3:], c.Behaviour); err != nil {
		return err
	}
	if err := checkArrangement(g, r); err != nil {
		return err
	}
	if r.maxDeliveries > 0 && r.deadLetterKey == "" {
		return command.Error("ERR MAX-DELIVERIES needs a DEAD-LETTER key, or entries would be lost")
	}
	for _, key := range deadLetterKeys(c.Args) {
		if bytes.Equal(key, c.Args[1]) {
			return command.Error("ERR the DEAD-LETTER key must differ from the stream's own")
		}
		if _, err := keyspace.Find(c, key, keyspace.Stream); err != nil {
			return command.Errorf("WRONGTYPE the DEAD-LETTER key '%s' holds something other than a stream", quoted(key))
		}
	}
	if r != rulesOf(g) {
		setRules(g, r)
	}
	c.Out.OK()
	return nil
}

func checkArrangement(g *stream.Group, r rules) error {
	if r.orderField != "" && r.priorityField != "" {
		return command.Error("ERR ORDER-BY and PRIORITY-BY cannot be combined; turn one off with 0")
	}
	p := groupPolicyOf(g)
	hasBacklog := p != nil && p.backlog != nil
	if r.arranges() && !hasBacklog && policyOrEmpty(g.Stream).backlogs.count >= maxBacklogs {
		return command.Limitf("ERR ORDER-BY and PRIORITY-BY are limited to %d groups of one stream", maxBacklogs)
	}
	return nil
}

// deadLetterKeys is the command.Keys.More of Q.POLICY.
func deadLetterKeys(args [][]byte) [][]byte {
	var r rules
	if err := r.parse(args[3:], command.SafeDelivery); err != nil || r.deadLetterKey == "" {
		return nil
	}
	return [][]byte{[]byte(r.deadLetterKey)}
}

// policyAccess is the command.AccessRule of Q.POLICY. Dead letters carry a stream's entries to another
// key, so whoever names that key must be allowed to read the stream.
func policyAccess(args [][]byte, nth int) command.Access {
	if deadLetterKeys(args) == nil {
		return command.WriteAccess
	}
	return command.Moves(args, nth)
}

// parse changes the limits that args name, and leaves the others.
func (l *limits) parse(args [][]byte) error {
	const known = "MAX-AGE, MAX-BYTES, MAX-LEN, ACKED and WHEN-FULL"
	return eachOption(args, known, func(option string, values [][]byte) (taken int, err error) {
		switch value := values[0]; option {
		case "MAX-AGE":
			l.maxAgeMillis, err = parseMillis(option, value)
		case "MAX-BYTES":
			l.maxBytes, err = parseCount(option, "bytes", value)
		case "MAX-LEN":
			l.maxLength, err = parseCount(option, "entries", value)
		case "ACKED":
			l.acked, err = parseChoice(option, value, "ON", "OFF")
		case "WHEN-FULL":
			l.drop, err = parseChoice(option, value, "DROP", "REJECT")
		default:
			return 0, nil
		}
		return 1, err
	})
}

func qretain(c *command.Call) error {
	// The options are checked first, so that a bad one creates no key.
	if err := new(limits).parse(c.Args[2:]); err != nil {
		return err
	}
	s, err := stream.FindOrCreate(layer{}, c, c.Args[1])
	if err != nil {
		return err
	}
	p := ensurePolicy(s)
	wanted := p.retention.limits
	_ = wanted.parse(c.Args[2:]) // checked above
	if wanted != p.retention.limits {
		p.setLimits(wanted)
	}
	s.Save()
	c.Out.OK()
	return nil
}

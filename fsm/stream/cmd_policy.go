package stream

import (
	"slices"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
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

func parseChoice(option string, arg []byte, yes, no string) (bool, error) {
	if !command.Is(arg, yes) && !command.Is(arg, no) {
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
		} else if slices.Contains(seen, option) {
			return command.Errorf("ERR %s is given twice", option)
		}
		taken, err := set(option, args[1:])
		if err != nil {
			return err
		} else if taken == 0 {
			return command.Errorf("ERR syntax error, unknown option '%s'; there are %s", option, known)
		}
		seen, args = append(seen, option), args[1+taken:]
	}
	return nil
}

func (r *rules) parse(args [][]byte) error {
	namesKey, endsLimit := false, false
	err := eachOption(args, "ACK-TIMEOUT, BACKOFF, MAX-DELIVERIES, DEAD-LETTER and CONSUMER-TTL", func(option string, values [][]byte) (taken int, err error) {
		switch option {
		case "ACK-TIMEOUT":
			r.ackTimeoutMillis, err = parseMillis(option, values[0])
		case "CONSUMER-TTL":
			r.consumerTTLMillis, err = parseMillis(option, values[0])
		case "MAX-DELIVERIES":
			r.maxDeliveries, err = parseCount(option, "deliveries", values[0])
			endsLimit = r.maxDeliveries == 0
		case "DEAD-LETTER":
			namesKey, r.deadLetterKey = true, string(values[0])
			if err = command.CheckName("DEAD-LETTER key", values[0]); r.deadLetterKey == "" {
				err = command.Error("ERR DEAD-LETTER needs the name of a key")
			} else if r.deadLetterKey == "0" {
				r.deadLetterKey = ""
			}
		case "BACKOFF":
			return r.parseBackoff(values)
		default:
			return 0, nil
		}
		return 1, err
	})
	if endsLimit && !namesKey {
		r.deadLetterKey = ""
	}
	return err
}

func (r *rules) parseBackoff(values [][]byte) (taken int, err error) {
	if r.minBackoffMillis, err = parseMillis("BACKOFF", values[0]); err != nil {
		return 0, err
	}
	if _, notNumber := command.Int(values[min(1, len(values)-1)]); len(values) == 1 || notNumber != nil {
		if r.maxBackoffMillis = 0; r.minBackoffMillis > 0 {
			err = command.Error("ERR BACKOFF needs both min-ms and max-ms")
		}
		return 1, err
	}
	switch r.maxBackoffMillis, err = parseMillis("BACKOFF", values[1]); {
	case err != nil:
	case r.minBackoffMillis > r.maxBackoffMillis:
		err = command.Error("ERR BACKOFF's min-ms is above its max-ms")
	case r.minBackoffMillis == 0 && r.maxBackoffMillis > 0:
		err = command.Error("ERR BACKOFF's min-ms must be above 0, unless both are 0")
	}
	return 2, err
}

func (g *group) rules() rules {
	if g.policy == nil {
		return rules{}
	}
	return g.policy.rules
}

func qpolicy(c *command.Call) error {
	g, err := namedGroup(c)
	if err != nil {
		return err
	}
	r := g.rules()
	if err := r.parse(c.Args[3:]); err != nil {
		return err
	}
	if r.maxDeliveries > 0 && r.deadLetterKey == "" {
		return command.Error("ERR MAX-DELIVERIES needs a DEAD-LETTER key, or entries would be lost")
	}
	for _, key := range deadLetterKeys(c.Args) {
		if string(key) == string(c.Args[1]) {
			return command.Error("ERR the DEAD-LETTER key must differ from the stream's own")
		} else if _, err := keyspace.Find(c, key, keyspace.Stream); err != nil {
			return command.Errorf("WRONGTYPE the DEAD-LETTER key '%s' holds something other than a stream", quoted(key))
		}
	}
	if r != g.rules() {
		g.adopt(r)
	}
	c.Out.OK()
	return nil
}

func (g *group) adopt(r rules) {
	s, old := g.stream, g.rules()
	s.serve()
	s.save()
	if g.policy == nil {
		g.policy = g.newPolicy()
	}
	p := g.policy
	if old == (rules{}) || r == (rules{}) || old.maxDeliveries != r.maxDeliveries || old.deadLetterKey != r.deadLetterKey ||
		r.minBackoffMillis < old.minBackoffMillis || r.maxBackoffMillis < old.maxBackoffMillis {
		// These decide where an entry belongs.
		s.empty(&g.byIdle, &p.released, &p.doomed)
		g.indexedTo = entryID{}
	}
	if r.consumerTTLMillis == 0 {
		s.empty(&p.bySilence)
		p.filedTo = 0
	}
	if g.setAlarm(never); r == (rules{}) {
		g.policy = nil
	} else {
		p.rules = r
		s.call.Work += g.extendIndex(command.SmallWork)
	}
	g.save()
	s.call.Signal(s.name)
}

func (s *stream) empty(sets ...*idSet) {
	for _, set := range sets {
		if set.count > 0 {
			s.clear(set.pages.prefix)
			*set = newIDSet(s.tx, set.pages.prefix, set.recordBytes-idBytes)
		}
	}
}

func (l *limits) parse(args [][]byte) error {
	return eachOption(args, "MAX-AGE, MAX-BYTES, MAX-LEN, ACKED and WHEN-FULL", func(option string, values [][]byte) (taken int, err error) {
		switch value := values[0]; option {
		case "MAX-AGE":
			l.maxAgeMillis, err = parseMillis(option, value)
		case "MAX-BYTES":
			l.maxBytes, err = parseCount(option, "bytes", value)
		case "MAX-LEN":
			l.maxLength, err = parseCount(option, "entries", value)
		case "ACKED":
			if l.acked = false; string(value) != "0" {
				l.acked, err = parseChoice(option, value, "ON", "OFF")
			}
		case "WHEN-FULL":
			if l.drop = false; string(value) != "0" {
				l.drop, err = parseChoice(option, value, "DROP", "REJECT")
			}
		default:
			return 0, nil
		}
		return 1, err
	})
}

func qretain(c *command.Call) error {
	if err := new(limits).parse(c.Args[2:]); err != nil {
		return err
	}
	s, err := findOrCreate(c, c.Args[1])
	if err != nil {
		return err
	}
	sv := s.serve()
	old := sv.limits
	if _ = sv.parse(c.Args[2:]); sv.limits != old {
		s.empty(&sv.loose)
		sv.freeBelow, sv.scannedTo = entryID{}, entryID{}
		s.setAlarm(never)
		work := s.tend(command.SmallWork)
		c.Work += work
	}
	s.save()
	c.Out.OK()
	return nil
}

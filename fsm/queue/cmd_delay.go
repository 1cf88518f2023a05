package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
)

// An AT between these was surely meant as seconds: as such they are the years 2001 and 5138, and as
// milliseconds 1970 and 1973. Smaller times, such as 0, are taken to mean "at once".
const minUnixSeconds, maxUnixSeconds = 1_000_000_000, 100_000_000_000

// defaultDelayedCount is how many entries Q.DELAYED lists without COUNT.
const defaultDelayedCount = 10

// parseDue reads Q.ADD's DELAY or AT, and returns a Unix time in milliseconds.
func parseDue(c *command.Call, form, arg []byte) (int64, error) {
	switch {
	case command.Is(form, "delay"):
		millis, err := parseMillis("DELAY", arg)
		if millis == 0 {
			return max(0, c.NowMillis()), err
		}
		return max(0, (c.NowMicros+999)/1000) + millis, err // rounded up, so that it is never early
	case command.Is(form, "at"):
		millis, err := parseCount("AT", "milliseconds", arg)
		if millis > c.NowMillis()+maxMillis {
			err = command.Error("ERR AT is more than 100 years away; give a Unix time in milliseconds")
		} else if millis >= minUnixSeconds && millis < maxUnixSeconds && c.Behaviour >= command.SafeDelivery {
			err = command.Errorf("ERR AT %d looks like a Unix time in seconds; give it in milliseconds", millis)
		}
		return millis, err
	default:
		return 0, command.Error("ERR syntax error, Q.ADD needs DELAY or AT after the key")
	}
}

// An addRequest is a Q.ADD. producer and token are nil without IDMP.
type addRequest struct {
	producer, token []byte
	dueMillis       int64
	fields          [][]byte
}

func parseAdd(c *command.Call) (r addRequest, err error) {
	const idmpArgs, leastOtherArgs = 3, 4
	args := c.Args[2:]
	if command.Is(args[0], "idmp") && c.Behaviour >= command.SafeDelivery {
		if len(args) < idmpArgs+leastOtherArgs {
			return r, command.WrongArity("q.add")
		}
		r.producer = args[1]
		r.token = args[2]
		if len(r.producer) == 0 || len(r.token) == 0 {
			return r, command.Error("ERR syntax error, IDMP needs a producer and a token that are not empty")
		}
		args = args[idmpArgs:]
	}
	r.fields = args[2:]
	r.dueMillis, err = parseDue(c, args[0], args[1])
	if err == nil && len(r.fields)%2 != 0 {
		err = command.WrongArity("q.add")
	}
	return r, err
}

func qadd(c *command.Call) error {
	r, err := parseAdd(c)
	if err != nil {
		return err
	}
	s, err := stream.FindOrCreate(layer{}, c, c.Args[1])
	if err != nil {
		return err
	}
	var once *stream.Attempt
	if r.producer != nil {
		once = s.AttemptDelayed(r.producer, r.token)
		if ticket, repeated := once.Repeats(); repeated {
			c.Out.String(token(ticket))
			return nil
		}
	}
	if p := policyOf(s); p != nil {
		size := paged.SizeOf(r.fields)
		if p.yieldsForRoom(size) {
			return nil
		}
		if err := p.retention.checkRoom(size); err != nil {
			return err
		}
	}
	p := ensurePolicy(s)
	ticket := p.delays.add(r.dueMillis, r.fields)
	if once != nil {
		once.Remember(c, ticket)
	}
	p.appendDueNow()
	s.Save()
	c.Out.String(token(ticket))
	return nil
}

func qcancel(c *command.Call) error {
	ticket, err := parseToken(c.Args[2])
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if s == nil || s.Policy == nil {
		c.Out.Int(0)
		return nil
	}
	p := policyOf(s)
	body := p.delays.body(ticket)
	if body != nil {
		p.delays.remove(ticket, len(body))
		p.appendDueNow()
		s.Save()
	}
	c.Out.Bool(body != nil)
	return nil
}

// qdelayed lists delayed entries in the shape of XRANGE, with tokens for IDs.
func qdelayed(c *command.Call) error {
	tickets := paged.All()
	count := int64(defaultDelayedCount)
	err := eachOption(c.Args[2:], "AFTER and COUNT", func(option string, values [][]byte) (taken int, err error) {
		switch option {
		case "AFTER":
			var ticket paged.ID
			ticket, err = parseToken(values[0])
			tickets = paged.After(ticket)
		case "COUNT":
			count, err = command.IntFrom(values[0], 1, "ERR COUNT must be a positive integer")
		default:
			return 0, nil
		}
		return 1, err
	})
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if s == nil {
		c.Out.Array(0)
		return nil
	}
	d := &policyOrEmpty(s).delays
	var found []paged.ID
	for ticket := range d.tickets.Ascending(tickets) {
		found = append(found, ticket)
		if int64(len(found)) == min(count, command.DefaultReadCount) {
			break
		}
	}
	c.Out.Array(len(found))
	for _, ticket := range found {
		c.Out.Array(2)
		if !c.Out.Failed() {
			stream.WriteFields(c.Out.Field(token(ticket)), d.body(ticket))
		}
	}
	return nil
}

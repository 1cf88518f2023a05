package keyspace

import (
	"math"
	"strings"

	"quorill/fsm/command"
)

// A TimeForm is how a command gives a time.
type TimeForm struct {
	UnitMillis int64
	// Absolute is set for a Unix time, as against one counted from now.
	Absolute bool
}

// Millis returns the Unix time that n stands for.
func (f TimeForm) Millis(c *command.Call, n int64) (int64, error) {
	base := c.NowMillis()
	if f.Absolute {
		base = 0
	}
	if n > math.MaxInt64/f.UnitMillis || n < math.MinInt64/f.UnitMillis || n*f.UnitMillis > math.MaxInt64-base {
		return 0, BadExpiry(c)
	}
	return n*f.UnitMillis + base, nil
}

// isFarOff is the command.Spec.KeepsOffered of the commands that set an expiry. One that is further off than
// any offer can last cannot delete what is offered, so the command need not wait.
func (f TimeForm) isFarOff(c *command.Call, _ command.Offered) bool {
	const longerThanAnyOfferMillis = 5000
	millis, err := command.Int(c.Args[2])
	if err == nil {
		millis, err = f.Millis(c, millis)
	}
	return err != nil || millis >= c.NowMillis()+longerThanAnyOfferMillis
}

// BadExpiry is the error for a time that the call's command cannot take.
func BadExpiry(c *command.Call) error {
	return command.Errorf("ERR invalid expire time in '%s' command", strings.ToLower(string(c.Args[0])))
}

func (types Types) expiryCommands() []*command.Spec {
	key := command.Keys{First: 1, Last: 1}
	setter := func(name string, form TimeForm, time, summary string) *command.Spec {
		return &command.Spec{Name: name, Arity: -3, Flags: command.Write | command.Fast, Keys: key,
			Run:          func(c *command.Call) error { return types.expire(c, form) },
			KeepsOffered: form.isFarOff,
			Syntax:       "key " + time + " [NX|XX|GT|LT]", Summary: summary}
	}
	getter := func(name string, form TimeForm, summary string) *command.Spec {
		return &command.Spec{Name: name, Arity: 2, Flags: command.Read | command.Fast, Keys: key,
			Run: form.write, Syntax: "key", Summary: summary}
	}
	return command.Since(command.FirstRelease, command.InGroup("generic",
		setter("expire", TimeForm{1000, false}, "seconds", "Has a key deleted after so long, by the cluster's time."),
		setter("pexpire", TimeForm{1, false}, "ms", "The same, in milliseconds."),
		setter("expireat", TimeForm{1000, true}, "unix-seconds", "Has a key deleted at that time."),
		setter("pexpireat", TimeForm{1, true}, "unix-ms", "The same, in milliseconds."),
		getter("ttl", TimeForm{1000, false}, "Gives the seconds that a key has left."),
		getter("pttl", TimeForm{1, false}, "The same, in milliseconds."),
		getter("expiretime", TimeForm{1000, true}, "Gives the Unix time at which a key expires."),
		getter("pexpiretime", TimeForm{1, true}, "The same, in milliseconds."),
		&command.Spec{Name: "persist", Arity: 2, Flags: command.Write | command.Fast, Keys: key, Run: persist,
			KeepsOffered: command.AlwaysKeepsOffered,
			Syntax:       "key",
			Summary:      "Takes away a key's expiry."},
	)...)
}

// An expiryCondition is the NX, XX, GT and LT options, in that order.
type expiryCondition struct{ none, some, later, sooner bool }

func parseExpiryCondition(args [][]byte) (when expiryCondition, err error) {
	for _, arg := range args {
		switch {
		case command.Is(arg, "nx"):
			when.none = true
		case command.Is(arg, "xx"):
			when.some = true
		case command.Is(arg, "gt"):
			when.later = true
		case command.Is(arg, "lt"):
			when.sooner = true
		default:
			return when, command.Errorf("ERR Unsupported option %s", command.Name(arg))
		}
	}
	switch {
	case when.none && (when.some || when.later || when.sooner):
		err = command.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case when.later && when.sooner:
		err = command.Error("ERR GT and LT options at the same time are not compatible")
	}
	return when, err
}

func (when expiryCondition) allows(oldMillis, newMillis int64) bool {
	if oldMillis == 0 {
		return !when.some && !when.later
	}
	return !when.none && (!when.later || newMillis > oldMillis) && (!when.sooner || newMillis < oldMillis)
}

func (types Types) expire(c *command.Call, form TimeForm) error {
	when, err := parseExpiryCondition(c.Args[3:])
	if err != nil {
		return err
	}
	millis, err := command.Int(c.Args[2])
	if err == nil {
		millis, err = form.Millis(c, millis)
	}
	if err != nil {
		return err
	}
	v := Of(c).Lookup(c.Args[1])
	allowed := v.Type != None && when.allows(v.ExpiresMillis, millis)
	if allowed {
		types.ExpireAt(c, c.Args[1], v, millis)
	}
	c.Out.Bool(allowed)
	return nil
}

// ExpireAt gives the named key, which holds v, an expiry. One that has passed deletes it.
func (types Types) ExpireAt(c *command.Call, name []byte, v Value, millis int64) {
	if millis <= max(0, c.NowMillis()) {
		types.Delete(c, name, v)
		return
	}
	Of(c).SetExpiry(name, v, millis)
	Touch(c, name)
}

// write is TTL, EXPIRETIME and their forms in milliseconds.
func (f TimeForm) write(c *command.Call) error {
	v := Of(c).Lookup(c.Args[1])
	switch {
	case v.Type == None:
		c.Out.Int(-2)
	case v.ExpiresMillis == 0:
		c.Out.Int(-1)
	default:
		millis := v.ExpiresMillis
		if !f.Absolute {
			millis = max(0, millis-c.NowMillis())
		}
		c.Out.Int(int64((uint64(millis) + uint64(f.UnitMillis)/2) / uint64(f.UnitMillis)))
	}
	return nil
}

// Persist takes away the expiry of the named key, and reports whether it had one.
func Persist(c *command.Call, name []byte, v Value) bool {
	if v.ExpiresMillis == 0 {
		return false
	}
	Of(c).SetExpiry(name, v, 0)
	Touch(c, name)
	return true
}

func persist(c *command.Call) error {
	c.Out.Bool(Persist(c, c.Args[1], Of(c).Lookup(c.Args[1])))
	return nil
}

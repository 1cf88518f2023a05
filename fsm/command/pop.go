package command

// A Pop describes a command that takes items from an end of the first of several keys that has any, or
// that may block. Lists and sorted sets share it.
type Pop struct {
	Names [][]byte
	// FromEnd is set if it takes the last items, and not the first.
	FromEnd bool
	// Count is the most items that it takes.
	Count int64
	// Target is the key that it moves them to, or nil.
	Target []byte
	// Lane is the Wait.Lane. Each type needs its own, since clients can wait for one key as different types.
	Lane string

	blocks bool
	// timeoutMillis is zero for no limit.
	timeoutMillis int64
}

// ParseTimeout makes the Pop one that blocks.
func (p *Pop) ParseTimeout(c *Call, arg []byte) (err error) {
	p.blocks = true
	p.timeoutMillis, err = TimeoutSeconds(arg, c.NowMillis())
	return err
}

// ParsePopCount reads the count of a command such as LPOP.
func ParsePopCount(arg []byte) (int64, error) {
	return IntFrom(arg, 0, "ERR value is out of range, must be positive")
}

// ParseMultiPop reads "numkeys key [key ...] start|end [COUNT count]", given the words for the two ends.
func ParseMultiPop(args [][]byte, start, end string) (Pop, error) {
	keyCount, err := IntFrom(args[0], 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return Pop{}, err
	}
	if keyCount >= int64(len(args)-1) {
		return Pop{}, ErrSyntax
	}
	where := args[1+keyCount]
	p := Pop{Names: args[1 : 1+keyCount], FromEnd: Is(where, end), Count: 1}
	if !p.FromEnd && !Is(where, start) {
		return Pop{}, ErrSyntax
	}
	options := args[2+keyCount:]
	if len(options) >= 2 && Is(options[0], "count") {
		p.Count, err = IntFrom(options[1], 1, "ERR count should be greater than 0")
		if err != nil {
			return Pop{}, err
		}
		options = options[2:]
	}
	if len(options) > 0 {
		return Pop{}, ErrSyntax
	}
	return p, nil
}

// A Source is a pointer to a value that a Pop can take from.
type Source interface {
	comparable
	// Supply describes the value's items, as seen from one end. It leaves Keys and FromEnd unset.
	Supply(fromEnd bool) Supply
}

// FindSource returns the first value that has items for a Pop, and the most that it may take. It returns
// nil if there is none, or if the command's gate does not let it take them yet. find returns nil for a
// key that does not exist.
func FindSource[S Source](c *Call, p *Pop, find func(*Call, []byte) (S, error)) (S, int64, error) {
	var none S
	for _, name := range p.Names {
		source, err := find(c, name)
		// A waiter passes over a key that has meanwhile become another type, and goes on waiting.
		if err != nil && !c.Woken {
			return none, 0, err
		}
		if source == none {
			continue
		}
		if !p.blocks || c.Gate == nil {
			return source, p.Count, nil
		}
		count := p.askGate(c, name, source.Supply(p.FromEnd))
		if count == 0 {
			continue // all its items are reserved for others
		}
		if !c.Gate.IsOpen() {
			break
		}
		return source, count, nil
	}
	return none, 0, nil
}

// askGate returns how many of the named key's items are the command's.
func (p *Pop) askGate(c *Call, name []byte, supply Supply) int64 {
	supply.FromEnd = p.FromEnd
	supply.Keys = []Key{c.Key(name)}
	if p.Target != nil {
		supply.Keys = append(supply.Keys, c.Key(p.Target))
	}
	return c.Gate.Share(supply, p.Count)
}

// WaitOrReply ends a command that has found no source. It waits if it may, and otherwise replies
// with writeNull.
func (p *Pop) WaitOrReply(c *Call, writeNull func()) {
	if !p.blocks || c.InTransaction {
		writeNull()
		return
	}
	c.Wait = &Wait{Lane: p.Lane, TimeoutMillis: p.timeoutMillis, Args: c.Args}
	for _, name := range p.Names {
		c.Wait.Keys = append(c.Wait.Keys, c.Key(name))
	}
}

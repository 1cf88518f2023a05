package str

import "quorill/fsm/command"

const errTooLong command.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

func (cmd commands) append(c *command.Call) error {
	name, data := c.Args[1], c.Args[2]
	s, err := findToChange(c, name)
	if err != nil {
		return err
	}
	if len(data) > maxStringBytes-s.sizeBytes {
		return errTooLong
	}
	cmd.overwrite(c, name, &s, s.sizeBytes, data)
	c.Out.Int(int64(s.sizeBytes))
	return nil
}

func (cmd commands) setrange(c *command.Call) error {
	name, data := c.Args[1], c.Args[3]
	offset, err := command.Int(c.Args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return command.Error("ERR offset is out of range")
	}
	s, err := findToChange(c, name)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		if offset > int64(maxStringBytes-len(data)) {
			return errTooLong
		}
		cmd.overwrite(c, name, &s, int(offset), data)
	}
	c.Out.Int(int64(s.sizeBytes))
	return nil
}

// An indexRange is a first and a last position. Negative ones count from the end.
type indexRange struct{ first, last int64 }

func parseIndexRange(first, last []byte) (r indexRange, err error) {
	r.first, err = command.Int(first)
	if err == nil {
		r.last, err = command.Int(last)
	}
	return r, err
}

// isBackwards reports whether both ends count from the end, in the wrong order. GETRANGE and BITCOUNT
// then find nothing, even if both lie before the start.
func (r indexRange) isBackwards() bool { return r.first < 0 && r.first > r.last }

// within returns the range as [from, to) among so many positions. As in Redis, an end before the start
// stands for the first position.
func (r indexRange) within(length int64) (from, to int64) {
	resolve := func(index int64) int64 {
		if index < 0 {
			return max(0, index+length)
		}
		return index
	}
	to = min(resolve(r.last), length-1) + 1
	return min(resolve(r.first), to), to
}

func getrange(c *command.Call) error {
	r, err := parseIndexRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	from, to := r.within(int64(s.sizeBytes))
	if r.isBackwards() {
		from = to
	}
	s.reader().writeRange(c.Out, int(from), int(to))
	return nil
}

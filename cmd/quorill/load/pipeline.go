package load

// Pipeline sends commands in one round trip, and drops their replies unless one is an error.
func (c *Conn) Pipeline(commands [][]string) error {
	for _, args := range commands {
		c.add(0, args...)
	}
	return c.exchange(len(commands), nil)
}

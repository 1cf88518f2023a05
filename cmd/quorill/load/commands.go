package load

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/tidwall/redcon"
)

const (
	blockMillis = "200"
	group       = "bench"
	field       = "v"
	listSuffix  = ":list"
)

// TagField is the field that Target.Tags adds.
const TagField = "tag"

// addNumberedKey buffers the name of a key as an argument. Multiplying by an odd number gives each number a name of its
// own, and scatters the names, as keys that arrive in order would be an easy case for a server.
func (c *Conn) addNumberedKey(number int64) {
	c.scratch = append(c.scratch[:0], c.Key...)
	c.scratch = append(c.scratch, ':')
	c.scratch = strconv.AppendUint(c.scratch, uint64(number)*0x9e3779b97f4a7c15, 16)
	c.out = redcon.AppendBulk(c.out, c.scratch)
}

// addAnyKey buffers the name of one of the target's keys as an argument.
func (c *Conn) addAnyKey() {
	if c.Keys == 0 {
		c.addArgs(c.Key)
		return
	}
	c.addNumberedKey(rand.Int64N(int64(c.Keys)))
}

// sendForEach sends a pipeline with one command for each payload: the arguments, and then the payload.
func (c *Conn) sendForEach(payloads [][]byte, args ...string) error {
	for _, payload := range payloads {
		c.add(1, args...)
		c.out = redcon.AppendBulk(c.out, payload)
	}
	return c.exchange(len(payloads), nil)
}

// Append is a pipeline of XADD.
func (c *Conn) Append(payloads [][]byte) error {
	options := []string{"*", field}
	if c.MaxLen > 0 {
		options = []string{"MAXLEN", "~", strconv.Itoa(c.MaxLen), "*", field}
	}
	tagArgs := 2 * min(c.Tags, 1)
	for _, payload := range payloads {
		c.add(len(options)+2+tagArgs, "XADD")
		c.addAnyKey()
		c.addArgs(options...)
		c.out = redcon.AppendBulk(c.out, payload)
		if c.Tags > 0 {
			c.addArgs(TagField, strconv.Itoa(rand.IntN(c.Tags)))
		}
	}
	return c.exchange(len(payloads), nil)
}

// Read is one XREADGROUP.
func (c *Conn) Read(n int, wait bool, visit func([]byte)) (int, error) {
	args := []string{"XREADGROUP", "GROUP", group, c.consumer, "COUNT", strconv.Itoa(n)}
	if wait {
		args = append(args, "BLOCK", blockMillis)
	}
	c.add(0, append(args, "STREAMS", c.Key, ">")...)
	// The reply nests as streams, stream, entries, entry and fields. Names and values alternate in the last.
	const idDepth, fieldDepth = 4, 5
	isValue := true
	c.ids = c.ids[:0]
	c.idCount = 0
	err := c.exchange(1, func(depth int, text []byte) {
		switch depth {
		case idDepth:
			c.ids = redcon.AppendBulk(c.ids, text)
			c.idCount++
		case fieldDepth:
			isValue = !isValue
			if isValue && visit != nil {
				visit(text)
			}
		}
	})
	return c.idCount, err
}

// Ack is one XACK.
func (c *Conn) Ack() error {
	c.add(c.idCount, "XACK", c.Key, group)
	c.out = append(c.out, c.ids...)
	return c.exchange(1, nil)
}

// push is a pipeline of LPUSH.
func (c *Conn) push(payloads [][]byte) error {
	return c.sendForEach(payloads, "LPUSH", c.Key+listSuffix)
}

// pop is a pipeline of RPOP.
func (c *Conn) pop(n int) (got int, err error) {
	key := c.Key + listSuffix
	for range n {
		c.add(0, "RPOP", key)
	}
	err = c.exchange(n, func(int, []byte) { got++ })
	return got, err
}

// set is a pipeline of SET, of the keys whose numbers start at first.
func (c *Conn) set(first int64, payloads [][]byte) error {
	for i, payload := range payloads {
		c.add(2, "SET")
		c.addNumberedKey(first + int64(i))
		c.out = redcon.AppendBulk(c.out, payload)
	}
	return c.exchange(len(payloads), nil)
}

// get is a pipeline of GET. It returns how many of the keys it found.
func (c *Conn) get(n int) (found int, err error) {
	for range n {
		c.add(1, "GET")
		c.addAnyKey()
	}
	err = c.exchange(n, func(int, []byte) { found++ })
	return found, err
}

// deleteKeys deletes the stream, the list, and so many numbered keys.
func (c *Conn) deleteKeys(numbered int64) error {
	const keysPerCommand = 1000
	err := c.Do("DEL", c.Key, c.Key+listSuffix)
	for first := int64(0); first < numbered && err == nil; first += keysPerCommand {
		count := min(keysPerCommand, numbered-first)
		c.add(int(count), "DEL")
		for i := range count {
			c.addNumberedKey(first + i)
		}
		err = c.exchange(1, nil)
	}
	return err
}

// publish is a pipeline of PUBLISH.
func (c *Conn) publish(payloads [][]byte) error { return c.sendForEach(payloads, "PUBLISH", c.Key) }

// A subscription receives messages of one size. Knowing the size spares it the parsing, which with many subscribers
// would take more CPU than the server needs to send them.
type subscription struct {
	*Conn
	// header is all that comes before the payload, and frameBytes is the length of a whole message.
	header     []byte
	frameBytes int
}

func (c *Conn) subscribe(payloadBytes int) (subscription, error) {
	header := fmt.Appendf(nil, "*3\r\n$7\r\nmessage\r\n$%d\r\n%s\r\n$%d\r\n", len(c.Key), c.Key, payloadBytes)
	return subscription{c, header, len(header) + payloadBytes + len("\r\n")}, c.Do("SUBSCRIBE", c.Key)
}

// receive waits for a message, and gives visit its stamp, and those of the others that have arrived with it.
func (s subscription) receive(visit func(stamp []byte)) error {
	s.moveDeadline()
	for {
		start, err := s.in.Peek(len(s.header) + StampBytes)
		if err != nil {
			return fmt.Errorf("a subscriber lost its connection to %s: %w", s.Addr, err)
		}
		stamp, isMessage := bytes.CutPrefix(start, s.header)
		if !isMessage {
			return fmt.Errorf("%s sent a subscriber %q", s.Addr, start)
		}
		visit(stamp)
		if _, err := s.in.Discard(s.frameBytes); err != nil || s.in.Buffered() < s.frameBytes {
			return err
		}
	}
}

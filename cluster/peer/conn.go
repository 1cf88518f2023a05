package peer

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"quorill/cluster/member"
)

const (
	// MaxFrameBytes is above the largest request that a node can be set to accept.
	MaxFrameBytes = 256 << 20
	// maxMessageBytes limits the JSON messages, which are all small.
	maxMessageBytes = 1 << 20
	// writeStepBytes is how much must leave within one IdleTimeout.
	writeStepBytes = 256 << 10
)

// A Conn is an authenticated connection to another node.
type Conn struct {
	net.Conn
	// Peer is who is at the other end.
	Peer member.ID
	// IdleTimeout, if set, fails a Read or Write that makes no progress for so
	// long, in place of any deadline. Set it before use.
	IdleTimeout time.Duration

	socket *gatheringSocket
	// records joins small writes into one TLS record. WriteParts makes it.
	records *bufio.Writer
	network *Network
}

func (c *Conn) Read(b []byte) (int, error) {
	if c.IdleTimeout > 0 {
		_ = c.SetReadDeadline(time.Now().Add(c.IdleTimeout)) // a closed connection fails the Read too
	}
	return c.Conn.Read(b)
}

func (c *Conn) Write(b []byte) (written int, err error) {
	if c.IdleTimeout == 0 {
		return c.Conn.Write(b)
	}
	for step := range slices.Chunk(b, writeStepBytes) {
		_ = c.SetWriteDeadline(time.Now().Add(c.IdleTimeout))
		n, err := c.Conn.Write(step)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Close skips TLS's close_notify, whose write can wait for seconds on a stalled peer.
func (c *Conn) Close() error {
	c.network.forget(c)
	return c.socket.Close()
}

// AppendFrame appends a frame whose payload is given in two parts.
//
//	length of the payload (4 bytes, big-endian) | head | body
func AppendFrame(b, head, body []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(len(head)+len(body)))
	b = append(b, head...)
	return append(b, body...)
}

// ReadFrame returns the next frame's payload, in new memory.
func (c *Conn) ReadFrame(maxBytes uint32) ([]byte, error) { return ReadFrame(c, maxBytes) }

// ReadFrame is Conn.ReadFrame for a reader that wraps a Conn.
func ReadFrame(r io.Reader, maxBytes uint32) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxBytes {
		return nil, fmt.Errorf("a peer sent a frame of %d bytes, above the limit of %d", size, maxBytes)
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return payload, err
}

// Send writes one JSON message.
func Send[T any](c *Conn, message T) error {
	payload, err := json.Marshal(message)
	if err == nil {
		_, err = c.Write(AppendFrame(nil, nil, payload))
	}
	return err
}

// Receive reads one JSON message.
func Receive[T any](c *Conn) (message T, err error) {
	payload, err := c.ReadFrame(maxMessageBytes)
	if err == nil {
		err = json.Unmarshal(payload, &message)
	}
	return message, err
}

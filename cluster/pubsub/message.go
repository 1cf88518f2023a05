package pubsub

import (
	"io"

	"github.com/tidwall/redcon"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

const (
	// stepBytes is about how much goes to a subscriber in one write.
	stepBytes = 64 << 10
	// maxFramingBytes is the most that RESP adds to a string of less than a gigabyte.
	maxFramingBytes = len("$123456789\r\n\r\n")
)

// A message is encoded once, however many subscribers get it. Each of them is sent a head that
// depends on its protocol and its topic, and then the body:
//
//	head:  *3 "message"  or  *3 "smessage"  or  *4 "pmessage" pattern    (RESP3 has > for *)
//	body:  channel payload
type message struct {
	body []byte
	// channel points into body.
	channel []byte
	// holders counts the backlogs that have it. The hub's lock guards it.
	holders int
	// kind is Channel or ShardChannel.
	kind Kind
}

func newMessage(m command.Message) *message {
	body := make([]byte, 0, len(m.Channel)+len(m.Payload)+2*maxFramingBytes)
	body = redcon.AppendBulk(body, m.Channel)
	channelEnd := len(body) - len("\r\n")
	encoded := &message{channel: body[channelEnd-len(m.Channel) : channelEnd], kind: Channel}
	encoded.body = redcon.AppendBulk(body, m.Payload)
	if m.Shard {
		encoded.kind = ShardChannel
	}
	return encoded
}

func (m *message) sizeBytes() int { return messageOverheadBytes + len(m.body) }

// A delivery is a message on its way to one subscriber.
type delivery struct {
	*message
	// by is the subscription that it matched.
	by *Topic
}

func (d delivery) appendHead(b []byte, protocol resp.Protocol) []byte {
	if protocol == resp.RESP3 {
		b = append(b, '>')
	} else {
		b = append(b, '*')
	}
	switch d.by.Kind {
	case Pattern:
		b = append(b, "4\r\n$8\r\npmessage\r\n"...)
		return redcon.AppendBulkString(b, d.by.Name)
	case ShardChannel:
		return append(b, "3\r\n$8\r\nsmessage\r\n"...)
	default:
		return append(b, "3\r\n$7\r\nmessage\r\n"...)
	}
}

// A writeBuffer gathers messages into few writes. It holds little more than twice stepBytes.
type writeBuffer struct{ bytes []byte }

func (b *writeBuffer) write(w io.Writer, deliveries []delivery, protocol resp.Protocol) error {
	for _, d := range deliveries {
		b.bytes = d.appendHead(b.bytes, protocol)
		if len(b.bytes) < stepBytes && len(d.body) < stepBytes {
			b.bytes = append(b.bytes, d.body...)
			continue
		}
		if err := b.flush(w); err != nil {
			return err
		}
		if _, err := w.Write(d.body); err != nil {
			return err
		}
	}
	return b.flush(w)
}

func (b *writeBuffer) flush(w io.Writer) error {
	if len(b.bytes) == 0 {
		return nil
	}
	_, err := w.Write(b.bytes)
	b.bytes = b.bytes[:0]
	return err
}

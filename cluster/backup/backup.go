// Package backup is the format of a backup: the state's records, apart from any storage engine.
//
//	"quorill backup\n"
//	a frame with the Header, as a record with the format's number
//	frames of keys and values, in order
//	an empty frame
//	the SHA-256 of all before it
//
// A frame is its length in four bytes, and then its bytes.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"quorill/cluster/datadir"
	"quorill/fsm"
	"quorill/fsm/wire"
)

const (
	opening = "quorill backup\n"
	format  = 1

	// A frame is sent once it has frameBytes. One record can make it much larger.
	frameBytes, maxFrameBytes = 256 << 10, 128 << 20
)

// A Header says what a backup is of.
type Header struct {
	Cluster   string    `json:"cluster"`
	Taken     time.Time `json:"taken"`
	Index     uint64    `json:"index"`
	Behaviour uint64    `json:"behaviour"`
	Keys      int64     `json:"keys"`
}

// Write writes a whole backup.
func Write(to io.Writer, h Header, records iter.Seq2[[]byte, []byte]) error {
	header, err := datadir.EncodeRecord(format, h)
	if err != nil {
		return err
	}
	sum := sha256.New()
	out := bufio.NewWriter(io.MultiWriter(to, sum)) // its first error sticks
	send := func(frame []byte) bool {
		_, _ = out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(frame))))
		_, err := out.Write(frame)
		return err == nil
	}
	_, _ = out.WriteString(opening)
	send(header)
	var frame []byte
	for key, value := range records {
		if len(frame) >= frameBytes {
			if !send(frame) {
				break
			}
			frame = frame[:0]
		}
		frame = wire.AppendBytes(wire.AppendBytes(frame, key), value)
	}
	if len(frame) > 0 {
		send(frame)
	}
	send(nil)
	if err = out.Flush(); err == nil {
		_, err = to.Write(sum.Sum(nil))
	}
	return err
}

var errAltered = errors.New("the backup has been altered: its checksum does not match")

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the backup is cut short, or has been altered")
	}
	return err
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, cutShort(err)
	} else if size > maxFrameBytes {
		return nil, errAltered
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, cutShort(err)
}

// ReadHeader reads the start of a backup.
func ReadHeader(r io.Reader) (h Header, err error) {
	magic := make([]byte, len(opening))
	if n, err := io.ReadFull(r, magic); string(magic[:n]) != opening[:n] {
		return h, errors.New("it is not a Quorill backup")
	} else if err != nil {
		return h, cutShort(err)
	}
	frame, err := readFrame(r)
	if err != nil {
		return h, err
	}
	return datadir.DecodeRecord[Header]("the backup", format, frame)
}

// Read reads a whole backup, and checks it. load, unless nil, is given each frame of
// records, and may keep it. They can be trusted only once Read has returned nil.
func Read(from io.Reader, load func(records *wire.Reader) error) (h Header, err error) {
	sum, buffered := sha256.New(), bufio.NewReader(from)
	r := io.TeeReader(buffered, sum)
	if h, err = ReadHeader(r); err == nil && h.Behaviour > fsm.BehaviourVersion {
		err = fmt.Errorf("the backup needs behaviour version %d, and this build knows up to %d: use a newer release", h.Behaviour, fsm.BehaviourVersion)
	}
	for more := true; more && err == nil; {
		var frame []byte
		frame, err = readFrame(r)
		if more = len(frame) > 0; err == nil && load != nil {
			err = load(wire.NewReader(frame))
		}
	}
	if err != nil {
		return h, err
	}
	end, err := io.ReadAll(io.LimitReader(buffered, sha256.Size+1))
	if err == nil && len(end) < sha256.Size {
		err = cutShort(io.EOF)
	} else if err == nil && !bytes.Equal(end, sum.Sum(nil)) {
		err = errAltered
	}
	return h, err
}

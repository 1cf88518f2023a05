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
	frameBytes    = 256 << 10
	maxFrameBytes = 128 << 20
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
		frame = wire.AppendBytes(frame, key)
		frame = wire.AppendBytes(frame, value)
	}
	if len(frame) > 0 {
		send(frame)
	}
	send(nil)
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = to.Write(sum.Sum(nil))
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
	}
	if size > maxFrameBytes {
		return nil, errAltered
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, cutShort(err)
}

// ReadHeader reads the start of a backup.
func ReadHeader(r io.Reader) (h Header, err error) {
	magic := make([]byte, len(opening))
	n, err := io.ReadFull(r, magic)
	if string(magic[:n]) != opening[:n] {
		return h, errors.New("it is not a Quorill backup")
	}
	if err != nil {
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
func Read(from io.Reader, load func(records *wire.Reader) error) (Header, error) {
	sum := sha256.New()
	buffered := bufio.NewReader(from)
	summed := io.TeeReader(buffered, sum)
	h, err := ReadHeader(summed)
	if err != nil {
		return h, err
	}
	if h.Behaviour > fsm.BehaviourVersion {
		return h, fmt.Errorf("the backup needs behaviour version %d, and this build knows up to %d: use a newer release",
			h.Behaviour, fsm.BehaviourVersion)
	}
	if err := readRecords(summed, load); err != nil {
		return h, err
	}
	// One more byte than the checksum is asked for, so that anything after it is noticed.
	end, err := io.ReadAll(io.LimitReader(buffered, sha256.Size+1))
	switch {
	case err != nil:
		return h, err
	case len(end) < sha256.Size:
		return h, cutShort(io.EOF)
	case !bytes.Equal(end, sum.Sum(nil)):
		return h, errAltered
	}
	return h, nil
}

// readRecords reads frames up to the empty one, and gives each to load, unless that is nil.
func readRecords(r io.Reader, load func(records *wire.Reader) error) error {
	for {
		frame, err := readFrame(r)
		if err == nil && load != nil {
			err = load(wire.NewReader(frame))
		}
		if err != nil || len(frame) == 0 {
			return err
		}
	}
}

package datadir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

const unfinishedSuffix = ".tmp"

// Damage is stored data that is corrupt, cut short or missing.
type Damage struct {
	Path  string
	Cause error
}

func (d *Damage) Error() string { return fmt.Sprintf("%s is damaged: %v", d.Path, d.Cause) }

// ErrChecksum is the commonest Cause.
var ErrChecksum = errors.New("checksum mismatch")

// Checksum extends a CRC-32C, which starts from zero, with b.
func Checksum(crc uint32, b []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), b)
}

type envelope struct {
	Format  int             `json:"format"`
	Content json.RawMessage `json:"content"`
}

func checksumLine(b []byte) []byte { return fmt.Appendf(nil, "crc32c %08x\n", Checksum(0, b)) }

// EncodeRecord returns content as a record, which is two lines of text:
//
//	{"format":1,"content":...}
//	crc32c <eight hex digits, of the first line without its newline>
func EncodeRecord[T any](format int, content T) ([]byte, error) {
	raw, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	line, err := json.Marshal(envelope{format, raw})
	sum := checksumLine(line)
	line = append(line, '\n')
	return append(line, sum...), err
}

// DecodeRecord reverses EncodeRecord, for any format up to this one. source names b in errors.
func DecodeRecord[T any](source string, format int, b []byte) (content T, err error) {
	line, rest, _ := bytes.Cut(b, []byte("\n"))
	if !bytes.Equal(rest, checksumLine(line)) {
		return content, &Damage{source, ErrChecksum}
	}
	var e envelope
	if err := json.Unmarshal(line, &e); err != nil {
		return content, &Damage{source, err}
	}
	if e.Format > format {
		return content, fmt.Errorf("%s has format %d, and this build reads format %d: upgrade this node",
			source, e.Format, format)
	}
	return content, json.Unmarshal(e.Content, &content)
}

// ReadRecord reads what WriteRecord wrote.
func ReadRecord[T any](path string, format int) (content T, err error) {
	b, err := os.ReadFile(path)
	if err != nil {
		return content, err
	}
	return DecodeRecord[T](path, format, b)
}

// WriteRecord replaces a file with a record, atomically and durably.
func WriteRecord[T any](path string, format int, content T) error {
	b, err := EncodeRecord(format, content)
	if err != nil {
		return err
	}
	unfinished := path + unfinishedSuffix
	if err := os.WriteFile(unfinished, b, 0o600); err != nil {
		return err
	}
	return Publish(unfinished, path)
}

// Publish durably renames a finished file or directory.
func Publish(from, to string) error {
	if err := Sync(from); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}

// Sync flushes a file, or the names in a directory, to disk.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

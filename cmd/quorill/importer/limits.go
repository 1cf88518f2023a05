package importer

import (
	"fmt"
	"slices"

	"quorill/fsm/command"
)

// limits knows what the cluster would refuse. Its checks come before each write, so that one key's refusal does not end
// the import, and so that a dry run finds it too.
type limits struct{ maxRequestBytes int }

// commandBytes is more than a write takes apart from its key and its values.
const commandBytes = 200

// maxPartBytes is how much of a page goes in one command.
func (l limits) maxPartBytes() int { return min(pageBytes, l.maxRequestBytes-commandBytes) }

// checkSize refuses an item that would not fit in a request.
func (l limits) checkSize(itemBytes int) error {
	if size := itemBytes + commandBytes; size > l.maxRequestBytes {
		return uncopyableError(fmt.Sprintf("it has a value of %d bytes: "+
			"start the nodes with a larger --max-request-bytes", size))
	}
	return nil
}

// checkName refuses a name that is too long. The subject says whose it is.
func checkName(subject, name string) error {
	if len(name) > command.MaxNameBytes {
		return uncopyableError(fmt.Sprintf("%s is longer than %d bytes", subject, command.MaxNameBytes))
	}
	return nil
}

// checkPage refuses a page of a collection if one of its items cannot be stored.
func (l limits) checkPage(c *collection, page []any) error {
	for item := range slices.Chunk(page, c.width) {
		if err := l.checkSize(sizeOfAll(item)); err != nil {
			return err
		}
	}
	return nil
}

// fitsOneRequest reports whether a key is within all limits, and can be written by one command.
func (l limits) fitsOneRequest(key smallKey) bool {
	return len(key.name) <= command.MaxNameBytes && len(key.name)+sizeOfAll(key.value.page) <= l.maxPartBytes()
}

package importer

import (
	"slices"
	"strconv"
)

// A reply is a RESP2 value, or the failure to get one. Its accessors give zero for anything that is missing or of
// another type, so that a caller can look deep into it without checking each step.
type reply struct {
	value any
	err   error
}

func (r reply) text() string {
	text, _ := r.value.(string)
	return text
}

func (r reply) number() int64 {
	n, _ := r.value.(int64)
	return n
}

func (r reply) values() []any {
	values, _ := r.value.([]any)
	return values
}

func (r reply) items() (items []reply) {
	for _, v := range r.values() {
		items = append(items, reply{value: v})
	}
	return items
}

func (r reply) at(i int) reply {
	if values := r.values(); i < len(values) {
		return reply{value: values[i]}
	}
	return reply{}
}

// field returns a value from an array of alternating names and values.
func (r reply) field(name string) reply {
	for pair := range slices.Chunk(r.items(), 2) {
		if len(pair) == 2 && pair[0].text() == name {
			return pair[1]
		}
	}
	return reply{}
}

// unixMillis reads a reply to TIME.
func (r reply) unixMillis() int64 {
	seconds, _ := strconv.ParseInt(r.at(0).text(), 10, 64)
	micros, _ := strconv.ParseInt(r.at(1).text(), 10, 64)
	return 1000*seconds + micros/1000
}

// sizeBytes estimates how many bytes the value takes in a request.
func (r reply) sizeBytes() int {
	const framingBytes = 16
	return framingBytes + len(r.text()) + sizeOfAll(r.values())
}

func sizeOfAll(values []any) (sizeBytes int) {
	for _, v := range values {
		sizeBytes += reply{value: v}.sizeBytes()
	}
	return sizeBytes
}

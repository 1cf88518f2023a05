package raftlog

import (
	"encoding/binary"

	"github.com/hashicorp/raft"
)

// A frame is what one append writes. It runs through the payloads of consecutive sectors.
//
//	frame   sectors u32 | entries u32 | first index u64 | committed u64 | the entries | zeros
//	entry   index u64 | term u64 | type u8 | size of data u32 | data
//
// A frame replaces whatever the log held from its first index on, so one without entries cuts the
// log short. Nothing that the log still needs is therefore ever overwritten.
type frame struct {
	first, committed uint64
	entries          []raft.Log
}

const (
	frameHeaderBytes = 24
	entryHeaderBytes = 21
)

func storedBytes(e *raft.Log) int { return entryHeaderBytes + len(e.Data) }

func (f frame) sectors() int {
	sizeBytes := frameHeaderBytes
	for i := range f.entries {
		sizeBytes += storedBytes(&f.entries[i])
	}
	return sectorsFor(sizeBytes)
}

func (f frame) writeTo(w *sectorWriter) {
	header := make([]byte, 0, frameHeaderBytes)
	header = binary.LittleEndian.AppendUint32(header, uint32(f.sectors()))
	header = binary.LittleEndian.AppendUint32(header, uint32(len(f.entries)))
	header = binary.LittleEndian.AppendUint64(header, f.first)
	header = binary.LittleEndian.AppendUint64(header, f.committed)
	w.put(header)
	for _, e := range f.entries {
		header = binary.LittleEndian.AppendUint64(header[:0], e.Index)
		header = binary.LittleEndian.AppendUint64(header, e.Term)
		header = append(header, byte(e.Type))
		header = binary.LittleEndian.AppendUint32(header, uint32(len(e.Data)))
		w.put(header)
		w.put(e.Data)
	}
}

// appendPositions adds where each entry is, given where the frame starts.
func (f frame) appendPositions(positions []position, at position) []position {
	at.offset += frameHeaderBytes
	for i := range f.entries {
		positions = append(positions, at)
		at.offset += storedBytes(&f.entries[i])
	}
	return positions
}

// frameSectors returns the length of the frame that starts with this payload.
func frameSectors(payload []byte) int { return int(binary.LittleEndian.Uint32(payload)) }

// decodeFrame returns entries whose data refers to payload.
func decodeFrame(payload []byte) (f frame, ok bool) {
	if len(payload) < frameHeaderBytes {
		return f, false
	}
	count := binary.LittleEndian.Uint32(payload[4:])
	f.first = binary.LittleEndian.Uint64(payload[8:])
	f.committed = binary.LittleEndian.Uint64(payload[16:])
	payload = payload[frameHeaderBytes:]
	for i := range uint64(count) {
		e, ok := decodeEntry(payload, f.first+i)
		if !ok {
			return f, false
		}
		f.entries = append(f.entries, e)
		payload = payload[storedBytes(&e):]
	}
	return f, true
}

// decodeEntry reports false unless payload starts with the entry of that index.
func decodeEntry(payload []byte, index uint64) (e raft.Log, ok bool) {
	if len(payload) < entryHeaderBytes || binary.LittleEndian.Uint64(payload) != index {
		return e, false
	}
	end := entryHeaderBytes + int(binary.LittleEndian.Uint32(payload[17:]))
	if end > len(payload) {
		return e, false
	}
	return raft.Log{
		Index: index, Term: binary.LittleEndian.Uint64(payload[8:]), Type: raft.LogType(payload[16]),
		Data: payload[entryHeaderBytes:end:end],
	}, true
}

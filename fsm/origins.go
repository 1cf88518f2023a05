package fsm

import (
	"encoding/binary"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// An Origin is one run of a node's process, as a source of requests.
//
// Each has a record of its last applied batch. Without it a batch that is sent again could be applied
// twice, so it stays until the leader knows that the process has ended.
//
//	o origin    the batch's Sequence, as a varint
type Origin uint64

func originsPrefix() store.Key { return store.Key{'o'} }

func originKey(o Origin) store.Key { return originsPrefix().WithNumbers(uint64(o)) }

func lastSequence(tx *store.Tx, o Origin) uint64 {
	return wire.NewReader(tx.Get(originKey(o))).Uint()
}

func setLastSequence(tx *store.Tx, o Origin, sequence uint64) {
	tx.Set(originKey(o), wire.AppendUint(nil, sequence))
}

func forgetSequence(tx *store.Tx, o Origin) { tx.Delete(originKey(o)) }

func storedOrigins(tx *store.Tx) (origins []Origin) {
	prefix := originsPrefix()
	for key := range tx.Scan(prefix, prefix.End()) {
		origins = append(origins, Origin(binary.BigEndian.Uint64(key[len(prefix):])))
	}
	return origins
}

// Sequence returns the number of the last batch applied from an origin.
func (m *Machine) Sequence(o Origin) (sequence uint64, err error) {
	view := m.db.View()
	defer view.Close()
	defer store.Catch(&err)
	return lastSequence(view.Read(), o), nil
}

// Origins returns those that have a record. An error is ErrClosed or a store.Fault.
func (m *Machine) Origins() (origins []Origin, err error) {
	view, err := m.View()
	if err != nil {
		return nil, err
	}
	defer view.Close()
	defer store.Catch(&err)
	return storedOrigins(view.Read()), nil
}

package fsm

import (
	"encoding/binary"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// Each origin has a record of its last applied batch. Without it a batch that is sent again
// could be applied twice, so it stays until the leader knows that the process has ended.

func originsPrefix() store.Key { return store.Key{'o'} }

func originKey(o Origin) store.Key { return originsPrefix().WithNumbers(uint64(o)) }

func lastSequence(tx *store.Tx, o Origin) uint64 {
	return wire.NewReader(tx.Get(originKey(o))).Uint()
}

func storedOrigins(tx *store.Tx) (origins []Origin) {
	prefix := originsPrefix()
	for key := range tx.Scan(prefix, prefix.End()) {
		origins = append(origins, Origin(binary.BigEndian.Uint64(key[len(prefix):])))
	}
	return origins
}

func (a *application) forgetEndedOrigins() {
	for _, origin := range a.entry.Ended {
		a.tx.Delete(originKey(origin))
		a.tx.Delete(slowKey(origin))
	}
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

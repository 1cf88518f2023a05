package fsm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A View is the state between two log entries. It is unaffected by later ones,
// and does not hold them up.
type View struct {
	*store.View
	table *command.Table
	types keyspace.Types
}

// View returns the present state. The caller must close it.
func (m *Machine) View() (View, error) {
	db, err := m.Files()
	if err != nil {
		return View{}, err
	}
	defer db.Close()
	return View{View: db.View(), table: m.table, types: m.types}, nil
}

// Horizons returns how many items each of the named lists and streams has had added, for
// Request.Seen. An error is a store.Fault.
func (v View) Horizons(db int, names [][]byte) (horizons []command.Horizon, err error) {
	defer store.Catch(&err)
	tx := v.Read()
	for _, name := range names {
		value := keyspace.Open(tx, db).Lookup(name)
		if horizon := v.types[value.Type].Horizon; horizon != nil {
			horizons = append(horizons, horizon(tx, value))
		}
	}
	return horizons, nil
}

// Digest reads every database and returns a hash of it all. It is the same on
// all replicas at one log index. An error is ctx's or a store.Fault.
func (v View) Digest(ctx context.Context) (digest string, err error) {
	defer store.Catch(&err)
	hash := sha256.New()
	var header []byte
	for key, value := range v.Read().Scan(keyspace.Root(), keyspace.Root().End()) {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		header = wire.AppendBytes(header[:0], key)
		header = wire.AppendUint(header, uint64(len(value)))
		hash.Write(header)
		hash.Write(value)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Progress returns how far the view had come. An error is a store.Fault.
func (v View) Progress() (p Progress, err error) {
	defer store.Catch(&err)
	return readProgress(v.Read())
}

// KeyCounts returns the counts of each database. An error is a store.Fault.
func (v View) KeyCounts() (counts [command.Databases]keyspace.Counts, err error) {
	defer store.Catch(&err)
	for db := range counts {
		counts[db] = keyspace.Open(v.Read(), db).Counts()
	}
	return counts, nil
}

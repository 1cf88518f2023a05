package server

import (
	"crypto/rand"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// A watcher keeps a client's WATCH. The watched keys are in a record of the replicated state,
// which any change to one of them deletes. The connection holds only the token that names it.
type watcher struct {
	executor executor
	pipeline *pipeline
	// current is nil unless the client is watching.
	current *watchedKeys
}

// watchedKeys names a watch in the replicated state, and counts what has been added to it.
type watchedKeys struct {
	token     fsm.Token
	count     int
	nameBytes int
}

func newWatchedKeys() *watchedKeys {
	w := new(watchedKeys)
	_, _ = rand.Read(w.token[:]) // it never fails
	return w
}

// charge counts more keys against the limits of a watch.
func (w *watchedKeys) charge(keys [][]byte) error {
	w.count += len(keys)
	for _, key := range keys {
		w.nameBytes += len(key)
	}
	if w.count > maxWatchedKeys || w.nameBytes > maxWatchedBytes {
		return command.Errorf("ERR a connection may watch at most %d keys, with %d bytes of names",
			maxWatchedKeys, maxWatchedBytes)
	}
	for _, key := range keys {
		if err := command.CheckName("key", key); err != nil {
			return err
		}
	}
	return nil
}

// add watches more keys. Its reply comes through the pipeline.
func (w *watcher) add(keys [][]byte) error {
	isNew := w.current == nil
	if isNew {
		w.current = newWatchedKeys()
	}
	if err := w.current.charge(keys); err != nil {
		// The client may already have sent the EXEC that depends on this WATCH. A token that was
		// never stored counts as a broken watch, so with a fresh one that EXEC will do nothing.
		w.pipeline.submit()
		w.clear()
		w.current = newWatchedKeys()
		return err
	}
	w.pipeline.addInternal(w.current.token.Watch(isNew, keys))
	return nil
}

// detach returns the watch's token, or nil, and leaves the client watching nothing. The caller
// must pass the token either to an EXEC or to release.
func (w *watcher) detach() *fsm.Token {
	if w.current == nil {
		return nil
	}
	token := &w.current.token
	w.current = nil
	return token
}

// release deletes a watch from the replicated state, in the background. The WATCH commands must
// have been submitted. token may be nil.
func (w *watcher) release(token *fsm.Token) {
	if token == nil {
		return
	}
	commands := fsm.Commands{Protocol: resp.RESP2}
	commands.Add(token.Unwatch())
	w.executor.Post(commands)
}

// clear ends the client's watch, if it has one.
func (w *watcher) clear() { w.release(w.detach()) }

package server

import (
	"context"
	"errors"
	"io"
	"time"
)

const backupPieceBytes = 1 << 20

// A backup is one that a client is fetching. It pins a view of the state, so it ends if
// the client stalls.
type backup struct {
	pieces *io.PipeReader
	stall  *time.Timer
}

func (c *conn) beginBackup() *backup {
	pieces, to := io.Pipe()
	ctx, stop := context.WithCancel(c.ctx)
	context.AfterFunc(ctx, func() {
		to.CloseWithError(errors.New("the backup was stopped: the node is stopping, or the client was too slow"))
	})
	c.server.serving.Go(func() {
		defer stop()
		to.CloseWithError(c.server.node.Admin.Backup(to))
	})
	return &backup{pieces, time.AfterFunc(c.server.config.StallTimeout, stop)}
}

func (c *conn) nextBackupPiece([][]byte) error {
	if c.backup == nil {
		c.backup = c.beginBackup()
	}
	c.backup.stall.Stop()
	piece := make([]byte, backupPieceBytes)
	n, err := io.ReadFull(c.backup.pieces, piece)
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
		c.backup.stall.Reset(c.server.config.StallTimeout)
		c.out.Bulk(piece[:n])
		return nil
	}
	if c.backup = nil; !errors.Is(err, io.EOF) {
		return asReply(err)
	}
	c.out.Null()
	return nil
}

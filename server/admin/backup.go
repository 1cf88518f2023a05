package admin

import (
	"context"
	"errors"
	"io"
	"time"
)

const backupPieceBytes = 1 << 20

var errBackupStopped = errors.New("the backup was stopped: the node is stopping, or the client was too slow")

// A backupStream is a backup that a client is fetching, one piece for each Q.BACKUP. A goroutine
// writes it into a pipe as fast as the client reads. It pins a view of the state, so it is stopped
// if the client stalls.
type backupStream struct {
	pipe       *io.PipeReader
	stallTimer *time.Timer
}

func (s *Session) startBackup() *backupStream {
	reader, writer := io.Pipe()
	ctx, stop := context.WithCancel(s.client.Ctx)
	context.AfterFunc(ctx, func() { writer.CloseWithError(errBackupStopped) })
	s.client.Goroutines.Go(func() {
		defer stop()
		err := s.cluster.Backup(writer)
		writer.CloseWithError(err)
	})
	return &backupStream{pipe: reader, stallTimer: time.AfterFunc(s.client.StallTimeout, stop)}
}

// IsFetchingBackup reports whether the next Q.BACKUP continues a backup.
func (s *Session) IsFetchingBackup() bool { return s.backup != nil }

// Backup answers Q.BACKUP with the next piece of a backup, and with a null at its end. The first
// call starts the backup, and so does the first after an end or an error.
func (s *Session) Backup([][]byte) error {
	if s.backup == nil {
		s.backup = s.startBackup()
	}
	s.backup.stallTimer.Stop()
	piece := make([]byte, backupPieceBytes)
	n, err := io.ReadFull(s.backup.pipe, piece)
	switch {
	case err == nil, errors.Is(err, io.ErrUnexpectedEOF): // the last piece may be short
		s.backup.stallTimer.Reset(s.client.StallTimeout)
		s.client.Out.Bulk(piece[:n])
		return nil
	case errors.Is(err, io.EOF):
		s.backup = nil
		s.client.Out.Null()
		return nil
	default:
		s.backup = nil
		return asReply(err)
	}
}

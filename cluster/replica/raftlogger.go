package replica

import (
	"context"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger sends all of Raft's messages to log at debug level, because Raft reports an absent
// node as an error many times a second. The node itself reports what matters.
func raftLogger(log *slog.Logger) hclog.Logger {
	if !log.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard})
	logger.RegisterSink(raftSink{log})
	return logger
}

type raftSink struct{ log *slog.Logger }

func (s raftSink) Accept(_ string, _ hclog.Level, message string, args ...any) {
	s.log.Debug("raft: "+message, args...)
}

// Package audit logs failed logins and administrative commands. It bounds how many lines it writes
// and how long they are, so that no client can fill the disk through it.
package audit

import (
	"log/slog"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"
)

const (
	// After a burst, each kind of event gets so many lines a second.
	failedLoginBurst      = 20
	failedLoginsPerSecond = 1
	commandBurst          = 200
	commandsPerSecond     = 10

	maxWords     = 12
	maxWordBytes = 128
)

// A Source is where a request came from.
type Source struct {
	// Port is "client", "sentinel" or "http".
	Port string
	Addr string
}

// A Log may be used by any goroutine. Users' text appears only in the values of attributes, which
// slog quotes.
type Log struct {
	// Each has its own allowance, so that a flood of failed logins cannot hide a command.
	failedLogins, commands limitedLogger
}

// New returns a Log that writes to log.
func New(log *slog.Logger) *Log {
	return &Log{
		failedLogins: limitedLogger{log: log, limiter: rate.NewLimiter(failedLoginsPerSecond, failedLoginBurst)},
		commands:     limitedLogger{log: log, limiter: rate.NewLimiter(commandsPerSecond, commandBurst)},
	}
}

// FailedLogin records a wrong name or password.
func (l *Log) FailedLogin(from Source, user string) {
	if log := l.failedLogins.next(); log != nil {
		log.Warn("failed login", "user", shorten(user), "port", from.Port, "addr", from.Addr)
	}
}

// Command records an administrative command, which must hold no secret. refusal is nil if the user
// was allowed to run it.
func (l *Log) Command(from Source, user string, args [][]byte, refusal error) {
	log := l.commands.next()
	if log == nil {
		return
	}
	log = log.With("user", shorten(user), "port", from.Port, "addr", from.Addr, "command", describe(args))
	if refusal != nil {
		log.Warn("administrative command refused", "error", refusal)
		return
	}
	log.Info("administrative command")
}

type limitedLogger struct {
	log     *slog.Logger
	limiter *rate.Limiter
	skipped atomic.Int64
}

// next returns the logger for one line, or nil if the line is to be skipped. The first line after
// some were skipped says how many.
func (l *limitedLogger) next() *slog.Logger {
	if !l.limiter.Allow() {
		l.skipped.Add(1)
		return nil
	}
	if skipped := l.skipped.Swap(0); skipped > 0 {
		return l.log.With("skipped_before", skipped)
	}
	return l.log
}

func describe(args [][]byte) string {
	var words []string
	for _, arg := range args[:min(len(args), maxWords)] {
		words = append(words, shorten(string(arg[:min(len(arg), maxWordBytes+1)])))
	}
	if len(args) > maxWords {
		words = append(words, "…")
	}
	return strings.Join(words, " ")
}

func shorten(word string) string {
	if len(word) > maxWordBytes {
		return word[:maxWordBytes] + "…"
	}
	return word
}

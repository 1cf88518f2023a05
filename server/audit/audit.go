// Package audit logs failed logins and administrative commands. It bounds how many lines it writes
// and how long they are, so that no client can fill the disk through it.
package audit

import (
	"log/slog"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// After a burst, each kind of event gets so many lines a second.
	failureBurst      = 20
	failuresPerSecond = 1
	commandBurst      = 200
	commandsPerSecond = 10

	maxWords     = 12
	maxWordBytes = 128

	// unknownUser is logged in place of a name that is no user's. No user's name has a space.
	unknownUser = "(no such user)"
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
	// IsUser reports whether a user has this name. Set it before the Log is used.
	IsUser func(name string) bool

	log *slog.Logger
	// Each has its own, so that a client without rights cannot hide a command by a flood.
	failedLogins, refusals, commands *allowance
}

// New returns a Log that writes to log.
func New(log *slog.Logger) *Log {
	return &Log{
		IsUser:       func(string) bool { return false },
		log:          log,
		failedLogins: newAllowance(log, "failed logins", failuresPerSecond, failureBurst),
		refusals:     newAllowance(log, "refused commands", failuresPerSecond, failureBurst),
		commands:     newAllowance(log, "administrative commands", commandsPerSecond, commandBurst),
	}
}

// FailedLogin records a wrong name or password. It shows the name only if a user has it, because any
// other may be a password that was typed in the wrong place.
func (l *Log) FailedLogin(from Source, user string) {
	if !l.failedLogins.take() {
		return
	}
	if !l.IsUser(user) {
		user = unknownUser
	}
	l.about(from, user).Warn("failed login")
}

// Command records an administrative command, which must hold no secret. refusal is nil if the user
// was allowed to run it.
func (l *Log) Command(from Source, user string, args [][]byte, refusal error) {
	switch {
	case refusal == nil && l.commands.take():
		l.about(from, user).Info("administrative command", "command", describe(args))
	case refusal != nil && l.refusals.take():
		l.about(from, user).Warn("administrative command refused", "command", describe(args), "error", refusal)
	}
}

// Flush logs now how many lines have been skipped, if any. It is for a server that stops.
func (l *Log) Flush() {
	l.failedLogins.reportSkipped()
	l.refusals.reportSkipped()
	l.commands.reportSkipped()
}

func (l *Log) about(from Source, user string) *slog.Logger {
	return l.log.With("user", shorten([]byte(user)), "port", from.Port, "addr", from.Addr)
}

// describe joins a command's words. It quotes those that would otherwise not read as one word.
func describe(args [][]byte) string {
	var words []string
	for _, arg := range args[:min(len(args), maxWords)] {
		word := shorten(arg)
		if word == "" || strings.ContainsAny(word, ` "`) {
			word = strconv.Quote(word)
		}
		words = append(words, word)
	}
	if len(args) > maxWords {
		words = append(words, "…")
	}
	return strings.Join(words, " ")
}

// shorten cuts a long word, between two characters if it is text.
func shorten(word []byte) string {
	if len(word) <= maxWordBytes {
		return string(word)
	}
	end := maxWordBytes
	for end > maxWordBytes-utf8.UTFMax && !utf8.RuneStart(word[end]) {
		end--
	}
	return string(word[:end]) + "…"
}

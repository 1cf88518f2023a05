package console

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"

	"quorill/cluster/forward"
	"quorill/server/audit"
	"quorill/server/web/catalog"
)

// actionHeader must be on a request for an action. A page of another site cannot set it without this port's consent,
// which guards a browser that is too old to say where a request comes from.
const actionHeader = "X-Quorill-Console"

// maxActionBytes is enough for the longest names, and a batch of IDs.
const maxActionBytes = 1 << 20

// An action is one command on a key.
type action struct {
	commandName string
	// arguments returns what follows the key. The subjects are the IDs, or the token, that the page gave.
	arguments func(group string, subjects []string) []string
}

var actions = map[string]action{
	"redrive": {"q.redrive", func(_ string, ids []string) []string {
		return append([]string{"IDS", strconv.Itoa(len(ids))}, ids...)
	}},
	"delete": {"xdel", func(_ string, ids []string) []string { return ids }},
	"cancel": {"q.cancel", func(_ string, token []string) []string { return token }},
	"pause":  {"q.policy", func(group string, _ []string) []string { return []string{group, "PAUSED", "ON"} }},
	"resume": {"q.policy", func(group string, _ []string) []string { return []string{group, "PAUSED", "OFF"} }},
}

func allowedActions(reader catalog.Reader, key []byte) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(actions)), func(name string) bool {
		return !reader.May(actions[name].commandName, key)
	})
}

// An outcome is what an action's command replied.
type outcome struct {
	// Count is how many entries it has sent back or deleted.
	Count int64 `json:"count"`
	// Problem is why a dead letter was not sent back.
	Problem string `json:"problem"`
}

func (c *Console) act(r request) (outcome, error) {
	if r.Header.Get(actionHeader) == "" {
		return outcome{}, refusal{http.StatusForbidden, "Actions are taken only from the console's own page."}
	}
	r.Body = http.MaxBytesReader(nil, r.Body, maxActionBytes)
	a, isKnown := actions[r.FormValue("action")]
	if !isKnown {
		return outcome{}, errBadAddress
	}
	t, err := r.parseTarget()
	if err != nil {
		return outcome{}, err
	}
	args := [][]byte{[]byte(strings.ToUpper(a.commandName)), t.key}
	for _, arg := range a.arguments(string(t.group), strings.Fields(r.FormValue("subject"))) {
		args = append(args, []byte(arg))
	}
	spec := c.config.Commands.Find(args[0])
	if !spec.Accepts(len(args)) {
		return outcome{}, errBadAddress
	}
	denial := r.user.Check(spec, args)
	c.config.Audit.Command(audit.Source{Port: "http", Addr: r.RemoteAddr}, r.user.Name, append(args, inDatabase(t.db)...), denial)
	if denial != nil {
		return outcome{}, needsRight(a.commandName)
	}
	reply, err := c.config.Write(r.user, t.db, args)
	if err != nil {
		return outcome{}, explain(err)
	}
	return parseOutcome(reply)
}

// inDatabase returns what to log after a command, to say where it ran.
func inDatabase(db int) [][]byte {
	if db == 0 {
		return nil
	}
	return [][]byte{[]byte("(db " + strconv.Itoa(db) + ")")}
}

func explain(err error) error {
	switch {
	case errors.Is(err, forward.ErrClusterDown):
		return refusal{http.StatusServiceUnavailable, "Nothing was changed: this node could not reach a leader with a majority."}
	case errors.Is(err, forward.ErrUnknown):
		return refusal{http.StatusServiceUnavailable,
			"The cluster gave no answer in time, so this may or may not have been done. Look before you try again."}
	default:
		return refusedBy(err.Error())
	}
}

func refusedBy(errorReply string) error {
	return refusal{http.StatusConflict, "The command was refused: " + catalog.Printable([]byte(strings.TrimPrefix(errorReply, "ERR ")))}
}

func parseOutcome(reply []byte) (outcome, error) {
	_, parsed := redcon.ReadNextRESP(reply)
	switch parsed.Type {
	case redcon.Error:
		return outcome{}, refusedBy(parsed.String())
	case redcon.Integer:
		return outcome{Count: parsed.Int()}, nil
	case redcon.Array: // that of Q.REDRIVE
		fields := parsed.Map()
		return outcome{
			Count:   fields["returned"].Int() + fields["appended"].Int(),
			Problem: catalog.Printable(fields["problem"].Bytes()),
		}, nil
	default:
		return outcome{}, nil
	}
}

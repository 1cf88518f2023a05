// Package console is the operator's view of a cluster in a browser: the files in static, and the JSON API
// that their scripts call. Its caller authenticates the user. Each view and action then needs the right to
// the command that does the same.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"strings"

	"quorill/cluster"
	"quorill/fsm/command"
	"quorill/server/acl"
	"quorill/server/audit"
	"quorill/server/web/catalog"
)

// contentPolicy lets scripts and styles come only from this port. So a payload that the console
// shows could do nothing, even if it were taken for markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"

//go:embed static
var embedded embed.FS

// Config connects the console to its node.
type Config struct {
	NodeName string
	// Status asks every member about itself.
	Status   func(ctx context.Context) cluster.Status
	State    *catalog.State
	Commands *command.Table
	// Write runs a write command as a client with that user would, and returns its reply in RESP2. An
	// error means that it was refused, or got no outcome.
	Write func(u *acl.User, db int, args [][]byte) (reply []byte, err error)
	Audit *audit.Log
}

// A Console answers the requests.
type Console struct {
	config Config
	routes http.Handler
}

// New returns a Console.
func New(config Config) *Console {
	c := &Console{config: config}
	static, _ := fs.Sub(embedded, "static") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(static))
	mux.Handle("GET /api/session", asJSON(c.session))
	mux.Handle("GET /api/nodes", asJSON(c.nodes))
	mux.Handle("GET /api/queues", asJSON(c.queues))
	mux.Handle("GET /api/keys", asJSON(c.keys))
	mux.Handle("GET /api/key", asJSON(c.key))
	mux.Handle("GET /api/rows", asJSON(c.rows))
	mux.Handle("GET /api/row", asJSON(c.row))
	mux.Handle("GET /api/letters", asJSON(c.letters))
	mux.Handle("GET /api/value", handler(c.download))
	mux.Handle("POST /api/actions", asJSON(c.act))
	// A browser sends its user's password with any site's request, so the origin must be checked too.
	c.routes = http.NewCrossOriginProtection().Handler(mux)
	return c
}

type userKey struct{}

// ServeUser answers a request from a user who has logged in.
func (c *Console) ServeUser(w http.ResponseWriter, r *http.Request, u *acl.User) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	c.routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, u)))
}

// A request is from a known user.
type request struct {
	*http.Request
	user *acl.User
}

// A refusal is an error that the page shows to its user as it is.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func badRequest(text string) error { return refusal{http.StatusBadRequest, text} }

// A handler must return any error before it writes.
type handler func(http.ResponseWriter, request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, request{r, r.Context().Value(userKey{}).(*acl.User)})
	if refused, isRefusal := errors.AsType[refusal](err); isRefusal {
		http.Error(w, refused.text, refused.status)
	} else if err != nil {
		http.Error(w, "This node cannot read its data. It is stopping, or its storage has failed; its log says which.",
			http.StatusServiceUnavailable)
	}
}

func asJSON[T any](answer func(request) (T, error)) handler {
	return func(w http.ResponseWriter, r request) error {
		value, err := answer(r)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // if it fails, nobody is left to tell
		return nil
	}
}

// A reading is something that was read from the state.
type reading[T any] struct {
	Data T `json:"data"`
	// IsStale is set if no leader confirmed that the state was current.
	IsStale   bool  `json:"stale"`
	NowMillis int64 `json:"now_ms"`
}

func read[T any](c *Console, r request, look func(catalog.Reader) (T, error)) (found reading[T], err error) {
	found.IsStale, err = c.config.State.Read(r.Context(), r.user, func(reader catalog.Reader) (err error) {
		found.NowMillis = reader.NowMillis
		found.Data, err = look(reader)
		return err
	})
	return found, err
}

// require returns a refusal unless the user may run a command on a key.
func require(reader catalog.Reader, key []byte, commandName string) error {
	if reader.May(commandName, key) {
		return nil
	}
	return needsRight(commandName)
}

func needsRight(commandName string) error {
	return refusal{http.StatusForbidden, "This needs a user who may run " + strings.ToUpper(commandName) + " on this key."}
}

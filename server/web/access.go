package web

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"strings"

	"quorill/fsm/command"
	"quorill/server/acl"
	"quorill/server/audit"
)

// A userHandler answers a request from a user who has been authorized.
type userHandler func(http.ResponseWriter, *http.Request, *acl.User)

func ignoringUser(h http.HandlerFunc) userHandler {
	return func(w http.ResponseWriter, r *http.Request, _ *acl.User) { h(w, r) }
}

// forBrowsers guards a path of the console.
func (s *site) forBrowsers(next userHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.isKnownHost(r.Host) {
			refuseHost(w)
			return
		}
		s.authenticate(w, r, next)
	}
}

// logIn has the browser ask for a password even though the default user needs none.
func logIn(w http.ResponseWriter, r *http.Request, _ *acl.User) {
	if _, _, isGiven := r.BasicAuth(); !isGiven {
		askForPassword(w)
		return
	}
	w.Header().Set("Location", "./") // relative, for a console behind a proxy
	w.WriteHeader(http.StatusSeeOther)
}

// forTools guards a path for scrapers and profilers. If every user needs a password they may come
// by any host name, because another site's page could not log in.
func (s *site) forTools(commandName string, next userHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.Users().AllNeedPassword() && !s.isKnownHost(r.Host) {
			refuseHost(w)
			return
		}
		s.authenticate(w, r, s.requiring(commandName, next))
	}
}

// isKnownHost checks the Host header against DNS rebinding, in which another site points its own
// name at this address so that its page can read from here.
func (s *site) isKnownHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	isAddress := net.ParseIP(strings.Trim(host, "[]")) != nil
	isHost := func(name string) bool { return strings.EqualFold(host, name) }
	return isAddress || isHost("localhost") || slices.ContainsFunc(s.Hosts, isHost)
}

func refuseHost(w http.ResponseWriter) {
	http.Error(w, "This node does not go by that host name. Use its address, or add the name to --http-hosts.",
		http.StatusForbidden)
}

// authenticate calls next if the request is from a user.
func (s *site) authenticate(w http.ResponseWriter, r *http.Request, next userHandler) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	user := s.userOf(r)
	if user == nil {
		askForPassword(w)
		return
	}
	next(w, r, user)
}

// userOf returns the user that a request is from, or nil.
func (s *site) userOf(r *http.Request) *acl.User {
	name, password, isGiven := r.BasicAuth()
	if !isGiven {
		return s.Users().Anonymous()
	}
	name = cmp.Or(name, acl.Default)
	user := s.Users().Login(name, []byte(password))
	if user == nil {
		s.Audit.FailedLogin(audit.Source{Port: "http", Addr: r.RemoteAddr}, name)
	}
	return user
}

func askForPassword(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Quorill", charset="UTF-8"`)
	http.Error(w, "Log in as for Redis clients. With only a password, the user is default.", http.StatusUnauthorized)
}

// requiring returns next, for users who may run the named command.
func (s *site) requiring(commandName string, next userHandler) userHandler {
	return func(w http.ResponseWriter, r *http.Request, u *acl.User) {
		if spec := s.spec(commandName); !u.MayRun(spec) {
			http.Error(w, "This needs a user who may run "+spec.Title()+".", http.StatusForbidden)
			return
		}
		next(w, r, u)
	}
}

// spec returns a command by its name in the table, such as "info" or "config|get".
func (s *site) spec(name string) *command.Spec {
	parent, sub, isSub := strings.Cut(name, "|")
	spec := s.Commands.Find([]byte(parent))
	if isSub {
		return spec.Subcommand([]byte(sub))
	}
	return spec
}

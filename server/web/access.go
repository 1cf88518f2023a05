package web

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"strings"

	"quorill/fsm/command"
	"quorill/server/acl"
)

// contentPolicy lets scripts and styles come only from this port. So a payload that the console
// shows could do nothing, even if it were taken for markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"

// A userHandler answers a request from a user who has been authorized.
type userHandler func(http.ResponseWriter, *http.Request, *acl.User)

func ignoringUser(h http.HandlerFunc) userHandler {
	return func(w http.ResponseWriter, r *http.Request, _ *acl.User) { h(w, r) }
}

// forBrowsers guards a path of the console. The user must be allowed the named command.
func (s *site) forBrowsers(commandName string, next userHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		if !s.isKnownHost(r.Host) {
			refuseHost(w)
			return
		}
		s.authorize(w, r, commandName, next)
	}
}

// forTools guards a path for scrapers and profilers. If every user needs a password they may come
// by any host name, because another site's page could not log in.
func (s *site) forTools(commandName string, next userHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.Users().AllNeedPassword() && !s.isKnownHost(r.Host) {
			refuseHost(w)
			return
		}
		s.authorize(w, r, commandName, next)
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

// authorize calls next if the request is from a user who may run the named command.
func (s *site) authorize(w http.ResponseWriter, r *http.Request, commandName string, next userHandler) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	user := s.authenticate(r)
	spec := s.spec(commandName)
	switch {
	case user == nil:
		w.Header().Set("WWW-Authenticate", `Basic realm="Quorill", charset="UTF-8"`)
		http.Error(w, "Log in as for Redis clients. With only a password, the user is default.",
			http.StatusUnauthorized)
	case !user.MayRun(spec):
		http.Error(w, "This needs a user who may run "+spec.Title()+".", http.StatusForbidden)
	default:
		next(w, r, user)
	}
}

// authenticate returns the user that a request is from, or nil.
func (s *site) authenticate(r *http.Request) *acl.User {
	name, password, given := r.BasicAuth()
	if !given {
		return s.Users().Anonymous()
	}
	return s.Users().Login(cmp.Or(name, acl.Default), []byte(password))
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

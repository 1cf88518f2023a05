package server

import "quorill/server/web"

// serveHTTP answers on the HTTP port until stop is called.
func (s *Server) serveHTTP() (stop func()) {
	return web.Serve(s.httpListener, web.Config{
		Node:     s.backend.web,
		Users:    s.access.users,
		Commands: s.commands.Table,
		Metrics:  s.stats.prometheusRegistry(s.clients.count),
		TLS:      s.access.tlsConfig(),
		Hosts:    s.config.HTTPHosts,
		Log:      s.config.Log,
	})
}

package server

import (
	"quorill/fsm"
	"quorill/fsm/resp"
	"quorill/server/acl"
	"quorill/server/web"
)

// serveHTTP answers on the HTTP port until stop is called.
func (s *Server) serveHTTP() (stop func()) {
	return web.Serve(s.httpListener, web.Config{
		Node:     s.backend.web,
		Users:    s.access.users,
		Commands: s.commands.Table,
		Write:    s.writeAs,
		Audit:    s.audit,
		Metrics:  s.stats.prometheusRegistry(s.clients.count),
		TLS:      s.access.tlsConfig(),
		Hosts:    s.config.HTTPHosts,
		Log:      s.config.Log,
	})
}

// writeAs runs a write that never blocks, as it would for a client that had logged in as u. It returns the
// reply in RESP2.
func (s *Server) writeAs(u *acl.User, db int, args [][]byte) (reply []byte, err error) {
	l := newLogin(s.access)
	l.switchTo(u)
	spec := s.commands.Find(args[0])
	if err := l.authorize(spec, args); err != nil {
		return nil, err
	}
	commands := fsm.Commands{DB: db, Protocol: resp.RESP2}
	commands.Add(l.restrictKeys(spec, args))
	for {
		written, err := s.backend.executor.Submit(commands, nil)
		if err != nil {
			return nil, err
		}
		out := &resp.Writer{Protocol: resp.RESP2}
		err = written.Reply.Send(out)
		written.Reply.Close()
		// A command that finds no room in a log entry is handed back.
		if written.Ran > 0 || err != nil {
			return out.Bytes(), err
		}
	}
}

package server

import (
	"quorill/fsm/command"
	"quorill/server/admin"
	"quorill/server/audit"
)

// An auditor writes one connection's failed logins and administrative commands to the audit log.
type auditor struct {
	log    *audit.Log
	port   *port
	socket *clientSocket
	login  *login
	admin  *admin.Session
}

func auditorOf(c *conn) auditor {
	return auditor{log: c.server.audit, port: c.port, socket: c.socket, login: c.login, admin: c.admin}
}

func (a auditor) source() audit.Source {
	return audit.Source{Port: a.port.name(), Addr: a.socket.remoteAddr()}
}

func (a auditor) failedLogin(user []byte) { a.log.FailedLogin(a.source(), string(user)) }

// command records a command.Audited command. refusal is nil if the user may run it.
func (a auditor) command(spec *command.Spec, args [][]byte, refusal error) {
	if spec.Name == "q.backup" && refusal == nil && a.admin.IsFetchingBackup() {
		return // a backup takes one command for each piece, and is logged once
	}
	user := ""
	if a.login.isLoggedIn() {
		user = a.login.userName()
	}
	a.log.Command(a.source(), user, args, refusal)
}

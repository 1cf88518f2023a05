// Package sandbox puts together the environment that Redis gives scripts, except for what concerns commands: the redis
// table, KEYS and ARGV.
package sandbox

import (
	"quorill/fsm/lua"
	"quorill/fsm/lua/bit"
	"quorill/fsm/lua/cjson"
	"quorill/fsm/lua/cmsgpack"
	"quorill/fsm/lua/cstruct"
	"quorill/fsm/lua/stdlib"
)

// New returns a state with all the libraries. The caller adds its own globals, and then seals it.
func New() *lua.State {
	s := lua.NewState()
	stdlib.Open(s)
	bit.Open(s)
	cjson.Open(s)
	cmsgpack.Open(s)
	cstruct.Open(s)
	return s
}

// Package lua runs Lua 5.1 deterministically, within a budget of work and memory. It owns values, tables and the
// virtual machine. It knows nothing of commands or the store, and has no access to files, the network or a clock.
//
// Compile gives a Program, which never changes and may be shared. A State, which belongs to one goroutine, is filled
// with libraries once and sealed. It then serves any number of runs, and nothing that one run does is seen by the next:
//
//	s := sandbox.New()
//	s.Seal()
//	err := s.Run(lua.Limits{Steps: 1e6, MemoryBytes: 1 << 20}, func() {
//		results := s.Call(s.Load(program))
//		...
//	})
//
// A Lua error is a Go panic that PCall recovers. So is the end of a budget, but only Run recovers that. Any other panic
// passes through both.
//
// Work is counted in steps, of which one is about one instruction, and memory in bytes by fixed prices. Neither depends
// on the processor, on Go's collector or on earlier runs, so every replica stops a script at the same point.
//
// The subpackages are:
//
//	compiler   source to bytecode
//	number     conversions and elementary functions that give the same bits everywhere
//	pattern    Lua's patterns
//	stdlib     the base functions, and string, table, math, coroutine and os
//	cjson, cmsgpack, bit, cstruct   the libraries that Redis adds
//	sandbox    a State with all of those
package lua

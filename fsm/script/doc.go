// Package script owns EVAL, SCRIPT and the stored scripts. It joins package lua, which runs the
// language, to the command table. It knows no type of value, and runs no command itself: it asks the
// command.Host, which applies holds, expiry and the limits on a script as a whole.
//
// A script runs on every replica, so all that it can see comes from the log and the state. Its
// commands always produce their whole replies, whether or not this replica sends the script's own.
//
//	commands.go    the rows of the table, and their handlers
//	library.go     the stored scripts, and which of them are evicted
//	cache.go       compiled scripts in memory, on which no result or charge depends
//	header.go      the line "#!lua flags=..."
//	run.go         one run of a script, and its commands
//	redis.go       the Lua table named redis
//	connection.go  what scripts get in place of the server's own commands
//	tolua.go       replies as Lua values
//	fromlua.go     Lua values as replies
package script

package script

import (
	"runtime"
	"strings"
	"testing"
	"weak"

	"quorill/fsm/lua"
)

// The limit on a script's memory counts a value that a command keeps, but not the other arguments.
func TestAnArgumentThatIsKeptDoesNotKeepTheOthers(t *testing.T) {
	var b argumentBuffer
	values := []lua.Value{lua.String(strings.Repeat("a", 1<<20)), lua.String(strings.Repeat("b", 30<<10))}
	args, err := b.convert(lua.NewState(), lua.Args{Values: values})
	if err != nil {
		t.Fatal(err)
	}
	dropped, kept := weak.Make(&args[0][0]), args[1]
	b.release()
	runtime.GC()
	if dropped.Value() != nil {
		t.Error("the first argument is still in memory")
	}
	runtime.KeepAlive(kept)
}

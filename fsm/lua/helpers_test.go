package lua_test

import (
	"flag"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"quorill/fsm/lua"
	"quorill/fsm/lua/sandbox"
	"quorill/internal/client"
	"quorill/internal/ports"
)

var redisServer = flag.String("redis", "", "the path of Redis 8.8's redis-server")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t testing.TB, source string) *lua.Program {
	t.Helper()
	program, err := lua.Compile(source, "@user_script")
	must(t, err)
	return program
}

func newState() *lua.State {
	s := sandbox.New()
	s.SetGlobal("ARGV", lua.False)
	s.Seal()
	return s
}

func generous() lua.Limits { return lua.Limits{Steps: 1e9, MemoryBytes: 128 << 20} }

// run returns a program's first result as text, and the steps that it took.
func run(s *lua.State, limits lua.Limits, program *lua.Program, args ...string) (result string, steps int64, err error) {
	err = s.Run(limits, func() {
		argv := s.NewTable(len(args), 0)
		for i, arg := range args {
			argv.SetInt(i+1, s.CopyString(arg))
		}
		s.SetGlobal("ARGV", argv.Value())
		result, _ = s.CallOne(s.Load(program)).ToText()
		steps = s.Steps()
	})
	return result, steps, err
}

// describer runs the snippet in ARGV[1], and describes its results or its error on one line.
const describer = `
local function show(v, depth)
	if type(v) == "string" then
		return '"' .. v:gsub("[%c\\\127-\255]", function(c) return "\\" .. c:byte() end) .. '"'
	elseif type(v) == "number" then
		return string.format("%.17g", v)
	elseif type(v) == "table" and depth < 5 then
		local parts = {}
		for key, value in pairs(v) do
			parts[#parts + 1] = (key == #parts + 1 and "" or show(key, depth + 1) .. "=") .. show(value, depth + 1)
		end
		return "{" .. table.concat(parts, ", ") .. "}"
	end
	return type(v) == "boolean" and tostring(v) or type(v)
end
local function describe(ok, ...)
	local parts = {ok and "ok" or "error"}
	for i = 1, select("#", ...) do parts[i + 1] = show((select(i, ...)), 0) end
	return table.concat(parts, " ")
end
local snippet, problem = loadstring(ARGV[1], "@user_script")
if not snippet then return describe(false, problem) end
return describe(pcall(snippet))`

// An evaluator describes what a snippet does.
type evaluator func(snippet string) string

func ourEvaluator(t *testing.T) evaluator {
	s, program := newState(), compile(t, describer)
	return func(snippet string) string {
		result, _, err := run(s, generous(), program, snippet)
		if err != nil {
			return "failed: " + err.Error()
		}
		return result
	}
}

// redisEvaluator starts a real Redis, or skips the test.
func redisEvaluator(t *testing.T) evaluator {
	if *redisServer == "" {
		t.Skip("needs Redis 8.8: run `make test-redis`")
	}
	var pool ports.Pool
	port, err := pool.Reserve()
	must(t, err)
	redis := exec.CommandContext(t.Context(), *redisServer,
		"--bind", "127.0.0.1", "--port", fmt.Sprint(port), "--save", "", "--dir", t.TempDir())
	must(t, redis.Start())
	t.Cleanup(func() { _ = redis.Wait(); pool.Close() })

	const timeout = time.Minute
	var conn *client.Conn
	for retry, deadline := time.Tick(10*time.Millisecond), time.Now().Add(timeout); conn == nil; <-retry {
		conn, err = client.Dial(t.Context(), ports.Addr(port), timeout)
		if time.Now().After(deadline) {
			must(t, err)
		}
	}
	t.Cleanup(func() { _ = conn.Close() })
	return func(snippet string) string {
		reply, err := conn.Do("EVAL", describer, "0", snippet)
		if err != nil {
			t.Fatalf("%s: %v", snippet, err)
		}
		return reply.Text
	}
}

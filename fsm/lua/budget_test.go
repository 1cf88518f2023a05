package lua_test

import (
	"errors"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"quorill/fsm/lua"
	"quorill/fsm/lua/sandbox"
)

func TestEveryBombEndsAtALimitThatNothingCatches(t *testing.T) {
	// Each of these would fit in the limit if only its instructions were counted.
	const big = `local s, t = ("a"):rep(50000), {} for i = 1, 2000 do t[i] = i end for i = 1, 2000 do `
	bombs := map[lua.Resource][]string{
		lua.Steps: {
			`while true do end`,
			`local function f() return f() end f()`,
			`while true do pcall(error) end`,
			`while os.clock() < 60 do end`,
			`string.find(("a"):rep(50), ("a*"):rep(50) .. "b")`,
			`string.find(("("):rep(20000), "%b()")`,
			`table.insert({}, -2^31, 1)`,
			`for i = 1, 2000 do tonumber("4.9e-324") end`,
			`local s = ("a=4e-324;"):rep(100) for i = 1, 10 do loadstring(s) end`,
			big + `s:gsub("x", "") end`,
			big + `s:find("ab", 1, true) end`,
			big + `s:upper() end`,
			big + `local _ = s .. "x" end`,
			big + `t.x = t[s] end`,
			big + `local _ = s < s end`,
			big + `local _ = s == s end`,
			big + `tonumber(s) end`,
			big + `loadstring(s) end`,
			big + `cjson.encode(s) end`,
			big + `table.insert(t, 1, 0) end`,
			big + `table.sort(t) end`,
			big + `table.maxn(t) end`,
			big + `unpack(t) end`,
			big + `t[i] = nil next(t) end`,
			big + `math.sin(1e300) end`,
		},
		lua.Memory: {
			`local s = "x" while true do s = s .. s end`,
			`string.rep("x", 2^31 - 1)`,
			`local t = {} for i = 1, 1e9 do t[i] = i end`,
			`local t while true do t = {t} end`,
			`local f while true do local g = f f = function() return g end end`,
			`local t = {} for i = 1, 1e9 do t[i] = ("x"):rep(9999):gmatch(".") end`,
			`local t = {} for i = 1, 1e9 do t[i] = coroutine.wrap(function() end) end`,
			`local function f(...) return f(1, ...) + 1 end f(unpack({}, 1, 5000))`,
			`local s = ("x"):rep(5000) s:gsub(".", s)`,
			`local s = ("x"):rep(99999) local function f() ("ab"):gsub(".", function(c) return c == "a" and s or f() end) end f()`,
			`local t = {("x"):rep(999)} for i = 1, 40 do t = {t, t} end cjson.encode(t)`,
			`local t = {("x"):rep(999)} for i = 1, 15 do t = {t, t, t} end cmsgpack.pack(t)`,
			`cjson.decode("[" .. ("[],"):rep(50000) .. "1]")`,
		},
	}
	s := newState()
	for resource, sources := range bombs {
		for _, source := range sources {
			source = `coroutine.resume(coroutine.create(function() xpcall(function() pcall(function() ` + source + ` end) end, type) end))`
			_, _, err := run(s, lua.Limits{Steps: 1e6, MemoryBytes: 512 << 10}, compile(t, source))
			if limit, ok := errors.AsType[*lua.LimitError](err); !ok || limit.Resource != resource {
				t.Errorf("%s\nended with %v, not at the limit of %s", source, err, resource)
			}
		}
	}
}

func TestGarbageDoesNotCountAgainstMemory(t *testing.T) {
	program := compile(t, `
		local kept, shared, far = {}, ("s"):rep(50000), {[20000000] = 1}
		local count = coroutine.wrap(function()
			local total = {0}
			while true do total[1] = total[1] + #(shared .. "x") coroutine.yield(total[1]) end
		end)
		for i = 1, 300 do
			local n = count()
			kept[i] = {shared, function() return n end}
			pcall(string.gsub, shared, "^s", error)
		end
		return kept[1][2]() .. " " .. kept[300][2]() .. " " .. far[20000000]`)
	result, _, err := run(newState(), lua.Limits{Steps: 1e8, MemoryBytes: 512 << 10}, program)
	if err != nil || result != "50001 15000300 1" {
		t.Errorf("got %q, %v", result, err)
	}
}

func TestWhatIsNotCountedIsFreed(t *testing.T) {
	heapBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var during int64
	s := sandbox.New()
	s.SetGlobal("measure", s.NewFunction(func(*lua.State, lua.Args) []lua.Value {
		during = heapBytes()
		return nil
	}))
	s.Seal()
	program := compile(t, `
		local parts = {}
		for i = 1, 100 do
			local s = ("x"):rep(500000)
			local t, f = {s, s = s}, function() return s end
			parts[i] = {s:sub(1, 100), s:match("^x")}
		end
		measure()`)
	const limit = 4 << 20
	before := heapBytes()
	must(t, s.Run(lua.Limits{Steps: 1e8, MemoryBytes: limit}, func() { s.Call(s.Load(program)) }))
	if during-before > limit {
		t.Errorf("the run held %d bytes", during-before)
	}
}

func TestAForeignPanicPassesThrough(t *testing.T) {
	type fault struct{}
	s, program := newState(), compile(t, `coroutine.wrap(function() pcall(function() while true do end end) end)()`)
	limits := generous()
	limits.OnSteps = func(steps int) {
		if steps > 1000 {
			panic(fault{})
		}
	}
	defer func() {
		if recovered := recover(); recovered != (fault{}) {
			t.Errorf("recovered %v", recovered)
		}
		if result, _, err := run(s, generous(), compile(t, `return 1`)); result != "1" {
			t.Errorf("the next run gave %q, %v", result, err)
		}
	}()
	_, _, err := run(s, limits, program)
	t.Errorf("the run ended with %v", err)
}

func TestARunDoesNotDependOnEarlierOrConcurrentOnes(t *testing.T) {
	probe := compile(t, `
		local t = {}
		for i = 1, 300 do t[{}] = ("x"):rep(1000) .. i t[next(t)] = i end
		local order = {}
		for key, value in pairs(t) do order[#order + 1] = tostring(key) .. #tostring(value) end
		return table.concat(order) .. math.random() .. cjson.encode(1/3) .. gcinfo() .. os.clock()`)
	disturbance := compile(t, `
		math.randomseed(5) cjson.encode_number_precision(2)
		local function f(n) return n > 0 and {f(n - 1)} end f(500)
		local s = "x" while true do s = s .. s end`)
	limits := lua.Limits{Steps: 1e7, MemoryBytes: 512 << 10}
	want, wantSteps, err := run(newState(), limits, probe)
	must(t, err)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			s := newState()
			if _, _, err := run(s, limits, disturbance); err == nil {
				t.Error("the disturbance did not reach its limit")
			}
			limits, reported := limits, int64(0)
			limits.OnSteps = func(steps int) { reported += int64(steps) }
			if got, steps, err := run(s, limits, probe); got != want || steps != wantSteps || reported != steps {
				t.Errorf("%d steps, %d reported, not %d; same result: %v; %v", steps, reported, wantSteps, got == want, err)
			}
		})
	}
	group.Wait()
}

func TestAnErrorHasThePlaceOfTheInnermostLuaCode(t *testing.T) {
	s, program := newState(), compile(t, "local function f()\nerror({})\nend\nf()")
	must(t, s.Run(generous(), func() {
		_, failure := s.PCall(s.Load(program))
		if failure.Source != "@user_script" || failure.Line != 2 || failure.Value.Kind() != lua.KindTable {
			t.Errorf("got %+v", failure)
		}
	}))
}

func TestWhatLuaRefusesDoesNotCompile(t *testing.T) {
	for _, source := range []string{
		"goto x", "::x::", "break", "(f())", "x", "return 1 return 2", "f(", "a.1 = 2", "return '\\", "\x1bLua", "return \xff",
		"return " + strings.Repeat("- ", 400_000) + "1",
		"return a" + strings.Repeat("^a", 400_000),
		"return a" + strings.Repeat(".a", 20_000),
		"f(1" + strings.Repeat(",1", 300) + ")",
		"return {" + strings.Repeat("4e-324,", 100_000) + "}",
		strings.Repeat(" ", lua.MaxSourceBytes+1),
	} {
		if _, err := lua.Compile(source, "@user_script"); err == nil || !strings.HasPrefix(err.Error(), "user_script:") {
			t.Errorf("%.40q gave %v", source, err)
		}
	}
}

func TestManyVariablesInScopeDoNotSlowTheCompiler(t *testing.T) {
	const depth, tolerance = 90, 10
	uses := strings.Repeat("b=b ", 5000)
	opening := "return function(a" + strings.Repeat(",a", 190) + ") "
	fastest := func(source string) time.Duration {
		best := time.Duration(math.MaxInt64)
		for range 5 {
			began := time.Now()
			compile(t, source)
			best = min(best, time.Since(began))
		}
		return best
	}
	opened, closed := strings.Repeat(opening, depth), strings.Repeat(" end", depth)
	if inside, outside := fastest(opened+uses+closed), fastest(uses+opened+closed); inside > tolerance*outside {
		t.Errorf("names take %v inside the functions, and %v outside", inside, outside)
	}
}

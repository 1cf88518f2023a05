package lua_test

import (
	"fmt"
	"strings"
	"testing"
)

func BenchmarkRun(b *testing.B) {
	var helpers strings.Builder
	helpers.WriteString("local function f0(x) return x end\n")
	for i := range 40 {
		fmt.Fprintf(&helpers, "local function f%d(x) return f%d(x) end\n", i+1, i)
	}
	for _, c := range []struct{ name, source string }{
		{"empty", `return 1`},
		{"job", helpers.String() + `
			local opts = cmsgpack.unpack("\131\165token\163abc\164lock\205\117\48\164name\161w")
			for i = 1, 10 do f3({"bull:queue:" .. i, opts.token, tonumber("17")}) end`},
		{"loop", `local n = 0 for i = 1, 1e5 do n = n + i % 7 end`},
		{"calls", `local function f(n) return n < 2 and n or f(n - 1) + f(n - 2) end f(20)`},
		{"tables", `local t = {} for i = 1, 1e4 do t["k" .. i] = {i} end for k, v in pairs(t) do t[k] = nil end`},
		{"patterns", `("some words, and 123 digits "):rep(1000):gsub("(%a+) ", "%1_")`},
		{"cjson", `local s = '{"id":12,"name":"a job of some kind","args":[1.5,true]}' for i = 1, 1e3 do cjson.encode(cjson.decode(s)) end`},
		{"math", `for i = 1, 1e3 do math.exp(math.sin(i) * math.log(i)) end`},
		{"errors", `for i = 1, 1e3 do pcall(error, "x") end`},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, program := newState(), compile(b, c.source)
			var total int64
			for b.Loop() {
				_, steps, err := run(s, generous(), program)
				must(b, err)
				total += steps
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(total), "ns/step")
		})
	}
}

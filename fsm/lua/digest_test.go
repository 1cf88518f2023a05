package lua_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// The digest covers the bits of each result and the steps that all of them took, and must be the same on every processor.
func TestMathHasTheSameDigestEverywhere(t *testing.T) {
	program := compile(t, `
		local zero = 0
		local inputs = {0, -zero, 1, -1, 0.5, 2, 10, 2^31, 2^53, 2^63, -2^63, 2^64, 1e308, 5e-324, 1/zero, -1/zero,
			zero/zero, -(zero/zero), 709.9, -745, (struct.unpack(">d", "\127\240\0\0\0\0\0\1"))}
		local special = #inputs
		for i = 1, 150 do inputs[#inputs + 1] = math.ldexp(math.random() - 0.4, math.random(-8, 8) * (i % 10 == 0 and 100 or 1)) end
		local out = {}
		local function add(...)
			for _, x in ipairs{...} do out[#out + 1] = struct.pack("d", x) end
		end
		for i, x in ipairs(inputs) do
			for name in ("abs acos asin atan ceil cos cosh deg exp floor frexp log log10 modf rad sin sinh sqrt tan tanh"):gmatch("%w+") do
				add(math[name](x))
			end
			add(-x, bit.tobit(x), #("abc"):sub(x), math.ldexp(x, -1070), math.ldexp(1, x))
			out[#out + 1] = x .. ("%d %x %c %.20e"):format(x, x, x, x) .. cmsgpack.pack(x) .. struct.pack("fiL", x, x, x)
			for j = math.max(i - special, 1), math.max(i, special), i > special and 7 or 1 do
				local y = inputs[j]
				add(x + y, x - y, x * y, x / y, x % y, x ^ y, x * y + x, math.atan2(x, y), math.fmod(x, y), math.min(x, y))
			end
		end
		return table.concat(out)`)
	result, steps, err := run(newState(), generous(), program)
	must(t, err)
	const want = "d556673281f8de71 in 4196102 steps"
	if got := fmt.Sprintf("%.8x in %d steps", sha256.Sum256([]byte(result)), steps); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

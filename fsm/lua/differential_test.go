package lua_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of the random snippets")
	snippets = flag.Int("snippets", 3000, "how many random snippets of each kind to compare with -redis")
)

// grammar maps a symbol to its alternatives, which "¦" separates. A symbol is written in them as ‹name›.
var grammar = map[string]string{
	"expressions": `local a, b, s, t, z = 3, -2.5, "10", {1, 2, x = "y"}, 0 local function f(...) return ... end return ‹expr›, ‹expr›`,
	"expr": `a¦b¦s¦z¦t.x¦t[a]¦#t¦nil¦true¦false¦(‹expr›)¦f(‹expr›, ‹expr›)¦not ‹expr›¦- a¦‹expr› ‹logic› ‹expr›¦` +
		`‹term› ‹operator› ‹term›¦‹term› ‹operator› ‹term› ‹operator› ‹expr›¦` +
		`(function() if ‹expr› then a = a + 1 return a end end)()`,
	"term":     `a¦b¦s¦z¦t[2]¦(a + 7)¦(b * 1e300)¦(z / z)¦(a / z)`,
	"logic":    `and¦or¦==¦~=`,
	"operator": `+¦-¦*¦/¦%¦..¦<¦<=¦>¦>=`,

	"tables": `local t = {‹items›} ‹changes› ‹changes› ‹changes› return #t, t`,
	"items":  `¦1¦nil¦1, ‹items›¦1, 2, 3, ‹items›¦nil, ‹items›¦[‹key›] = 1, ‹items›¦unpack({1, nil, 3})`,
	"changes": `t[‹key›] = 1 ‹changes›¦t[‹key›] = 2 ‹changes›¦t[‹key›] = nil ‹changes›¦table.insert(t, 3) ‹changes›¦` +
		`table.remove(t)¦table.remove(t, ‹digit›)¦table.insert(t, ‹digit›, 4)`,
	"key": `‹digit›¦‹digit›¦1‹digit›¦"k‹digit›"¦"a longer key ‹digit›‹digit›"¦‹digit›.5¦true`,

	"patterns": `return string.‹search›("‹subject›", "‹pattern›", ‹small›)¦return string.gsub("‹subject›", "‹pattern›", "‹template›")¦` +
		`local t = {} for a, b in ("‹subject›"):gmatch("‹pattern›") do t[#t + 1] = {a, b} end return t`,
	"search":   `find¦match`,
	"subject":  `‹letter›‹letter›‹subject›¦‹letter›‹subject›¦‹letter›`,
	"letter":   `a¦a¦b¦B¦1¦ ¦(¦)¦-¦]¦\0`,
	"pattern":  `‹item›¦‹item›‹pattern›¦‹item›‹pattern›¦(‹pattern›)¦^‹item›¦‹item›$`,
	"item":     `‹class›¦‹class›*¦‹class›+¦‹class›-¦‹class›?¦()¦%1¦%b()¦%f[%w]¦‹letter›`,
	"class":    `a¦b¦.¦%a¦%d¦%S¦%p¦%z¦%u¦[ab]¦[^a]¦[a-c1]¦[%d-]¦[]a]¦%(¦[¦%`,
	"template": `x¦%0¦<%1>¦%2¦%%¦%`,

	"format":    `return string.format("%‹flags›‹width›‹precision›‹verb›", ‹number›)¦return tostring(‹number›), tonumber("‹numeral›")`,
	"flags":     `¦¦-¦+¦ ¦#¦0¦0+¦-#`,
	"width":     `¦¦1¦8¦25`,
	"precision": `¦¦.¦.0¦.1¦.5¦.17¦.40`,
	"verb":      `d¦i¦u¦x¦X¦o¦c¦e¦E¦f¦g¦G¦s¦q`,
	"number": `‹small›¦‹digits›¦-1‹digits›¦‹digits›.‹digits›¦‹digits›e‹digit›‹digit›¦-1‹digits›e-‹digit›‹digit›¦` +
		`2^‹digit›‹digit›¦-2^‹digit›‹digit› - 1¦1/0¦-1/0¦tonumber("nan")`,
	"numeral": `‹digits›¦‹numeral›‹numeral›¦‹numeral›‹numeral›¦.¦e¦-¦+¦0x¦p¦ ¦f¦inf`,
	"small":   `‹digit›¦(0 - ‹digit›)`,
	"digits":  `‹digit›¦‹digit›‹digits›¦‹digit›‹digit›‹digits›`,
	"digit":   `0¦1¦2¦3¦4¦5¦6¦7¦8¦9`,

	"math":     `local x, y = ‹number›, ‹real› return ("%.11g %.11g"):format(math.‹function›(x, y), math.‹function›(y, x)), 2 ^ ‹small›`,
	"real":     `0.‹digits›¦-0.‹digits›1¦‹digit›.‹digits›¦‹digit›`,
	"function": `exp¦log¦log10¦pow¦sin¦cos¦tan¦asin¦acos¦atan¦atan2¦sinh¦cosh¦tanh¦sqrt¦fmod¦floor¦ceil¦max¦deg`,

	"cjson": `return cjson.encode(‹value›)¦return cjson.decode([==[‹json›]==])`,
	"value": `‹number›¦"‹subject›"¦"/\‹digit›‹digit›"¦true¦cjson.null¦{}¦{‹value›, ‹value›}¦{[‹key›] = ‹value›, [‹key›] = ‹value›}¦{‹items›}`,
	"json": `‹digits›¦-‹digits›.5e1¦‹numeral›¦null¦true¦"‹text›"¦[]¦[‹json›, ‹json›]¦{"‹text›": ‹json›, "k‹digit›":‹json›}¦` +
		`‹json›‹noise›¦‹noise›‹json›`,
	"text":  `a¦‹text›‹text›¦\n¦\u00‹digit›a¦\ud83d\ude0‹digit›¦é¦k‹digit›¦‹noise›`,
	"noise": ` ¦,¦:¦"¦\¦{¦}¦[¦n¦\udc00¦NaN`,

	"cmsgpack": `local s = cmsgpack.pack(‹value›, ‹value›) return s, cmsgpack.unpack(s)¦return cmsgpack.unpack("‹bytes›")`,
	"bytes":    `\‹tag›‹bytes›¦\‹tag›\0\1‹bytes›¦\‹digit›‹bytes›¦\‹tag›`,
	"tag":      `129¦13‹digit›¦14‹digit›¦16‹digit›¦19‹digit›¦20‹digit›¦21‹digit›¦22‹digit›`,

	"bit":         `return bit.‹bitFunction›(‹number›, ‹number›)`,
	"bitFunction": `tobit¦bnot¦bswap¦band¦bor¦bxor¦lshift¦rshift¦arshift¦rol¦ror¦tohex`,

	"struct": `local f = "‹option›‹option›‹option›" local s = struct.pack(f, ‹number›, ‹number›, ‹number›) return s, struct.unpack(f, s)¦` +
		`return struct.size("‹option›‹option›‹option›")¦return struct.unpack("‹option›‹option›", "‹bytes›‹bytes›", ‹digit›)`,
	"option": `b¦B¦h¦H¦l¦L¦T¦i¦I3¦i2¦i8¦f¦d¦x¦s¦c2¦c0¦>‹option›¦<‹option›¦!‹option›¦!2‹option›`,
}

func expand(random *rand.Rand, symbol string) string {
	alternatives := strings.Split(grammar[symbol], "¦")
	var out strings.Builder
	for rest := alternatives[random.IntN(len(alternatives))]; rest != ""; {
		literal, after, found := strings.Cut(rest, "‹")
		out.WriteString(literal)
		symbol, rest, _ = strings.Cut(after, "›")
		if found {
			out.WriteString(expand(random, symbol))
		}
	}
	return out.String()
}

func TestDifferential(t *testing.T) {
	redis, ours := redisEvaluator(t), ourEvaluator(t)
	for _, kind := range []string{"expressions", "tables", "patterns", "format", "math", "cjson", "cmsgpack", "bit", "struct"} {
		t.Run(kind, func(t *testing.T) {
			random := rand.New(rand.NewPCG(*seed, 0))
			var differences []string
			for range *snippets {
				snippet := expand(random, kind)
				if got, want := ours(snippet), redis(snippet); got != want {
					differences = append(differences, fmt.Sprintf("%s\n got %s\nwant %s", snippet, got, want))
				}
			}
			if n := len(differences); n > 0 {
				t.Errorf("%d differ, among them:\n%s", n, strings.Join(differences[:min(n, 5)], "\n"))
			}
		})
	}
}

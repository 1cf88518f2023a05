package lua

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"quorill/fsm/lua/compiler"
	"quorill/fsm/lua/number"
)

// MaxSourceBytes is the longest source that Compile takes. The syntax tree of a dense one is a hundred times as large.
const MaxSourceBytes = 1 << 20

// CompileSteps is the price of compiling a source.
func CompileSteps(source string) int {
	return 1000 + 40*len(source) + number.SlowParseSteps*compiler.CountSlowNumbers(source)
}

// A Program is compiled source. It never changes, so any number of States may run it at once.
type Program struct {
	source      string // the name that Compile was given
	displayName string
	main        *code
	sizeBytes   int
}

// code is a compiled function, with its constants as values.
type code struct {
	compiler.Function
	program   *Program
	constants []Value
	nested    []*code
}

// Compile compiles source. As in Lua, a name that starts with "@" or "=" appears in messages without that sign, and any
// other is taken to be the source itself.
func Compile(source, name string) (*Program, error) {
	p := &Program{source: name, displayName: displayName(name), sizeBytes: len(name)}
	if len(source) > MaxSourceBytes {
		return nil, fmt.Errorf("%s: the source is longer than the limit of %d bytes", p.displayName, MaxSourceBytes)
	}
	main, err := compiler.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", p.displayName, err)
	}
	p.main = p.link(main)
	return p, nil
}

// SizeBytes is about the memory that the program takes.
func (p *Program) SizeBytes() int { return p.sizeBytes }

func (p *Program) link(f *compiler.Function) *code {
	const codeBytes, instructionBytes, nameBytes = 256, 32, 64
	c := &code{Function: *f, program: p, constants: make([]Value, len(f.Constants))}
	c.Constants, c.Nested = nil, nil
	p.sizeBytes += codeBytes + len(f.Code)*instructionBytes + len(f.Names)*nameBytes + len(f.Captures)*valueBytes
	for i, k := range f.Constants {
		c.constants[i] = constantValue(k)
		p.sizeBytes += valueBytes + len(k.Text)
	}
	for _, nested := range f.Nested {
		c.nested = append(c.nested, p.link(nested))
	}
	return c
}

func constantValue(k compiler.Constant) Value {
	switch k.Kind {
	case compiler.NilConstant:
		return Nil
	case compiler.NumberConstant:
		return Number(k.Number)
	case compiler.StringConstant:
		return String(k.Text).withHash()
	default:
		return Bool(k.Kind == compiler.TrueConstant)
	}
}

// nameAt returns the variable that an instruction finds in a register.
func (c *code) nameAt(pc int, register int32) (compiler.Name, bool) {
	i, _ := slices.BinarySearchFunc(c.Names, int32(pc), func(n compiler.Name, pc int32) int { return cmp.Compare(n.PC, pc) })
	for ; i < len(c.Names) && int(c.Names[i].PC) == pc; i++ {
		if c.Names[i].Register == register {
			return c.Names[i], true
		}
	}
	return compiler.Name{}, false
}

func displayName(name string) string {
	const longestName, longestExcerpt = 59, 43
	if strings.HasPrefix(name, "@") || strings.HasPrefix(name, "=") {
		return name[1:min(len(name), 1+longestName)]
	}
	excerpt := name[:min(len(name), longestExcerpt)]
	if end := strings.IndexAny(excerpt, "\r\n"); end >= 0 {
		excerpt = excerpt[:end]
	}
	if len(excerpt) < len(name) {
		excerpt += "..."
	}
	return `[string "` + excerpt + `"]`
}

// Package cmsgpack is Lua's MessagePack library as Redis has it. Like that, it has no binary or extension types.
package cmsgpack

import (
	"encoding/binary"
	"math"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// The first byte of each form. Those of one type with wider sizes or values follow it, each twice as wide as the last.
const (
	fixMap         = 0x80
	fixArray       = 0x90
	fixString      = 0xa0
	nilTag         = 0xc0
	falseTag       = 0xc2
	trueTag        = 0xc3
	float32Tag     = 0xca
	float64Tag     = 0xcb
	uint8Tag       = 0xcc
	int8Tag        = 0xd0
	string8Tag     = 0xd9
	array16Tag     = 0xdc
	map16Tag       = 0xde
	negativeFixInt = 0xe0
)

const (
	// A table that is nested deeper than maxPackDepth is packed as nil.
	maxPackDepth = 16
	// valueSteps is the price of packing or unpacking one value, beyond its bytes.
	valueSteps = 6
)

// Open adds the library to a state that is not sealed yet.
func Open(s *lua.State) {
	library := s.NewLibrary("cmsgpack", []lua.Entry{
		{Name: "pack", Func: pack},
		{Name: "unpack", Func: unpackAll},
		{Name: "unpack_one", Func: unpackOne},
		{Name: "unpack_limit", Func: unpackSome},
	})
	library.SetField("_NAME", lua.String("cmsgpack"))
	library.SetField("_VERSION", lua.String("lua-cmsgpack 0.4.0"))
}

type packer struct {
	state *lua.State
	out   lua.Buffer
}

func pack(s *lua.State, args lua.Args) []lua.Value {
	if args.Len() == 0 {
		args.Errorf(0, "MessagePack pack needs input.")
	}
	p := packer{state: s, out: s.NewBuffer()}
	for _, v := range args.Values {
		p.value(v, 0)
	}
	return s.Return(p.out.Value())
}

func (p *packer) value(v lua.Value, depth int) {
	p.state.Charge(valueSteps)
	switch kind := v.Kind(); {
	case kind == lua.KindString:
		p.size(len(v.Text()), fixString, 32, string8Tag, 1)
		p.out.Add(v.Text())
	case kind == lua.KindNumber:
		p.number(v.Float())
	case kind == lua.KindBool && v.IsTrue():
		p.out.AddByte(trueTag)
	case kind == lua.KindBool:
		p.out.AddByte(falseTag)
	case kind == lua.KindTable && depth < maxPackDepth:
		p.table(v.Table(), depth+1)
	default:
		p.out.AddByte(nilTag)
	}
}

// tagged writes a tag, and the low bytes of n.
func (p *packer) tagged(tag byte, n uint64, width int) {
	var bytes [8]byte
	binary.BigEndian.PutUint64(bytes[:], n)
	p.out.AddByte(tag)
	p.out.AddBytes(bytes[len(bytes)-width:])
}

// size writes a count or an unsigned integer in the shortest form. One below fixLimit goes into the tag itself.
func (p *packer) size(n int, fixTag byte, fixLimit int, tag byte, width int) {
	if n < fixLimit {
		p.out.AddByte(fixTag | byte(n))
		return
	}
	for n>>(8*width) != 0 {
		tag, width = tag+1, 2*width
	}
	p.tagged(tag, uint64(n), width)
}

func (p *packer) number(f float64) {
	n, single := number.ToInt64(f), number.ToFloat32Bits(f)
	switch {
	case float64(n) != f && number.FromFloat32Bits(single) == f:
		p.tagged(float32Tag, uint64(single), 4)
	case float64(n) != f:
		p.tagged(float64Tag, math.Float64bits(f), 8)
	case n >= 0:
		p.size(int(n), 0, fixMap, uint8Tag, 1)
	case n >= -32:
		p.out.AddByte(byte(n))
	default:
		tag, width := byte(int8Tag), 1
		for n>>(8*width-1) != -1 {
			tag, width = tag+1, 2*width
		}
		p.tagged(tag, uint64(n), width)
	}
}

// table writes an array if the keys are exactly those from 1 to some number, and otherwise a map.
func (p *packer) table(t *lua.Table, depth int) {
	count, largest := 0, 0.0
	for key := range t.All() {
		count++
		if f := key.Float(); key.Kind() == lua.KindNumber && f >= 1 && f == math.Floor(f) {
			largest = max(largest, f)
		} else {
			largest = math.Inf(1)
		}
	}
	if largest == float64(count) {
		p.size(count, fixArray, 16, array16Tag, 2)
		for i := range count {
			p.value(t.GetInt(i+1), depth)
		}
		return
	}
	p.size(count, fixMap, 16, map16Tag, 2)
	for key, value := range t.All() {
		p.value(key, depth)
		p.value(value, depth)
	}
}

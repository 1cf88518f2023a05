package lua

import (
	"math"
	"unsafe"

	"quorill/fsm/lua/number"
)

// Kind is the type of a value.
type Kind uint8

// The kinds. The only userdata is Null.
const (
	KindNil Kind = iota
	KindBool
	KindString
	KindTable
	KindFunction
	KindThread
	KindUserdata
	KindNumber
	kindCell // holds a variable that closures share, and is never seen by a script
)

// String returns the name that Lua's type function gives.
func (k Kind) String() string {
	return [...]string{"nil", "boolean", "string", "table", "function", "thread", "userdata", "number", "cell"}[k]
}

// A Value is any Lua value. The zero Value is nil. It takes two words, so that neither a number nor a string needs an
// allocation to become one. Only this file turns the pointer into anything else.
//
//	          pointer       bits
//	number    &numberTag    the float
//	string    the bytes     kind (4) | length (28) | hash (32), or zero if that is not known yet
//	object    the object    kind (4) | zero (28)   | serial number (32), which stands in for an address
//	boolean   nil           kind (4) | 0 or 1
//
// Compare values with State.RawEqual, since equal strings may have their bytes in different places.
type Value struct {
	pointer unsafe.Pointer
	bits    uint64
}

const (
	kindShift   = 60
	lengthShift = 32
	// maxStringBytes is the longest string that a Value can describe.
	maxStringBytes = 1<<(kindShift-lengthShift) - 1

	falseBits = uint64(KindBool) << kindShift
)

// numberTag is never read or written. Its address marks numbers.
var numberTag byte

// These are constants, which Go cannot declare as such.
var (
	Nil   = Value{}
	False = Value{bits: falseBits}
	True  = Value{bits: falseBits | 1}
	// Null is the value of cjson.null.
	Null = Value{bits: uint64(KindUserdata) << kindShift}
)

// Bool returns b as a value.
func Bool(b bool) Value {
	if b {
		return Value{bits: falseBits | 1}
	}
	return Value{bits: falseBits}
}

// Number returns f as a value.
func Number(f float64) Value { return Value{unsafe.Pointer(&numberTag), math.Float64bits(f)} }

// Int returns n as a number.
func Int(n int) Value { return Number(float64(n)) }

// String returns a constant or a short text as a value, without counting its memory. For data, use State.NewString.
func String(s string) Value {
	if len(s) > maxStringBytes {
		panic("lua: a string is too long for a value")
	}
	return Value{unsafe.Pointer(unsafe.StringData(s)), uint64(KindString)<<kindShift | uint64(len(s))<<lengthShift}
}

// ownedString makes a string of bytes that nothing will change again.
func ownedString(b []byte) Value { return String(unsafe.String(unsafe.SliceData(b), len(b))) }

func objectValue[T any](kind Kind, object *T, serial uint32) Value {
	return Value{unsafe.Pointer(object), uint64(kind)<<kindShift | uint64(serial)}
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v.isNumber() {
		return KindNumber
	}
	return Kind(v.bits >> kindShift)
}

func (v Value) isNumber() bool    { return v.pointer == unsafe.Pointer(&numberTag) }
func (v Value) is(kind Kind) bool { return Kind(v.bits>>kindShift) == kind && !v.isNumber() }

// IsNil reports whether v is nil.
func (v Value) IsNil() bool { return v.pointer == nil && v.bits == 0 }

// IsTrue reports whether v is neither nil nor false.
func (v Value) IsTrue() bool { return v.pointer != nil || v.bits&^falseBits != 0 }

// Float returns the value of a number.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Text returns the bytes of a string, and nothing for any other kind.
func (v Value) Text() string {
	if !v.is(KindString) {
		return ""
	}
	return unsafe.String((*byte)(v.pointer), v.length())
}

func (v Value) length() int { return int(v.bits >> lengthShift & maxStringBytes) }

// Table returns the table that v is, or nil.
func (v Value) Table() *Table { return (*Table)(v.object(KindTable)) }

// Thread returns the coroutine that v is, or nil.
func (v Value) Thread() *Thread { return (*Thread)(v.object(KindThread)) }

func (v Value) function() *function { return (*function)(v.object(KindFunction)) }
func (v Value) cell() *cell         { return (*cell)(v.object(kindCell)) }

func (v Value) object(kind Kind) unsafe.Pointer {
	if !v.is(kind) {
		return nil
	}
	return v.pointer
}

// Serial returns the number that identifies a table, function or coroutine within a run.
func (v Value) Serial() uint32 { return uint32(v.bits) }

// IsLuaFunction reports whether v is a function that was written in Lua.
func (v Value) IsLuaFunction() bool { return v.is(KindFunction) && v.function().code != nil }

// ToNumber returns a number, or the number that a string spells. Unlike State.ToNumber, it charges nothing.
func (v Value) ToNumber() (float64, bool) {
	if v.isNumber() {
		return v.Float(), true
	}
	return number.Parse(v.Text())
}

// ToText returns a string, or a number as Lua prints it.
func (v Value) ToText() (string, bool) {
	if v.isNumber() {
		var digits [32]byte
		return string(number.Append(digits[:0], v.Float())), true
	}
	return v.Text(), v.is(KindString)
}

// IsText reports whether v is a string or a number, which Lua accepts wherever it wants a string.
func (v Value) IsText() bool { return v.isNumber() || v.is(KindString) }

// withHash returns a string with its hash filled in. The function is that of Redis's Lua, so that tables keep their
// keys in the same order.
func (v Value) withHash() Value {
	text := v.Text()
	hash := uint32(len(text))
	for i := len(text) - 1; i >= 0; i-- {
		hash ^= hash<<5 + hash>>2 + uint32(text[i])
	}
	v.bits |= uint64(hash)
	return v
}

// hash returns the hash of a string, if it is known, or of an object or boolean.
func (v Value) hash() uint32 { return uint32(v.bits) }

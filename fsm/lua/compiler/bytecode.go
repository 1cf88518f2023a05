package compiler

// An Op is the operation of an instruction. In the comments, R[x] is a register of the running function, K[x] is
// one of its constants, and RK[x] is R[x] if x is not negative and K[^x] otherwise.
type Op uint8

// The operations. A count of Multiple stands for all the values that the previous instruction left.
const (
	OpMove        Op = iota // R[A] = RK[B]
	OpNil                   // B registers from R[A] become nil
	OpCaptured              // R[A] = captured value B
	OpNewCell               // R[A] = a new cell that holds R[A]
	OpGetCell               // R[A] = what the cell R[B] holds
	OpSetCell               // the cell R[A] holds RK[B]
	OpGetGlobal             // R[A] = globals[K[B]]
	OpSetGlobal             // globals[K[B]] = RK[C]
	OpGet                   // R[A] = R[B][RK[C]]
	OpSet                   // R[A][RK[B]] = RK[C]
	OpMethod                // R[A+1] = R[B], and R[A] = R[B][RK[C]]
	OpNewTable              // R[A] = a table with room for B items and C fields
	OpSetList               // R[A][C+i] = R[A+i], for i from 1 to B
	OpAdd                   // R[A] = RK[B] + RK[C], and so on
	OpSubtract              //
	OpMultiply              //
	OpDivide                //
	OpModulo                //
	OpPower                 //
	OpNegate                // R[A] = -R[B]
	OpNot                   // R[A] = not R[B]
	OpLength                // R[A] = #R[B]
	OpConcat                // R[A] = R[B] .. and so on to R[C]
	OpJump                  // go to A
	OpTest                  // go to A if the truth of R[B] is Want
	OpEqual                 // go to A if (RK[B] == RK[C]) is Want, and so on
	OpLess                  //
	OpLessOrEqual           //
	OpCall                  // call R[A] with the B values after it, and put C results from R[A]
	OpTailCall              // the same in place of the running function. An OpReturn follows, for Go functions.
	OpReturn                // return B values from R[A]
	OpForPrepare            // check the counter, limit and step from R[B], take one step back, and go to A
	OpForLoop               // step the counter R[B]. Within the limit, copy it to R[B+3] and go to A.
	OpIterate               // call R[A-3] with R[A-2] and R[A-1], and put C results from R[A]
	OpIterateLoop           // if R[B] is not nil, copy it to R[B-1] and go to A
	OpClosure               // R[A] = a closure of nested function B
	OpVarargs               // B registers from R[A] get the extra arguments
)

// Multiple is the count of values that is known only when the code runs.
const Multiple = -1

// An Instruction is one step of a function. Its Op says what the fields mean.
type Instruction struct {
	Op      Op
	Want    bool
	A, B, C int32
}

// A Function is the code of one Lua function.
type Function struct {
	Code      []Instruction
	Lines     []int32 // of each instruction
	Names     []Name  // in the order of their instructions
	Constants []Constant
	Nested    []*Function
	Captures  []Capture

	Parameters, Registers int
	IsVariadic            bool
	// NeedsArgTable is set if the extra arguments go into the local "arg", as they do in a variadic function of
	// Lua 5.1 that never uses "...".
	NeedsArgTable bool
}

// A Capture says where a new closure copies one of its outer variables from: a register of the enclosing function,
// or one of that function's own captured values. A variable that is assigned to lives in a cell, which is what is
// copied.
type Capture struct {
	IsRegister bool
	Index      int32
}

// A Name says which variable an instruction finds in a register, for error messages.
type Name struct {
	PC, Register int32
	Kind         string // local, upvalue, global, field or method
	Text         string
}

// ConstantKind is the type of a constant.
type ConstantKind uint8

// The types of constants.
const (
	NilConstant ConstantKind = iota
	FalseConstant
	TrueConstant
	NumberConstant
	StringConstant
)

// A Constant is a literal value.
type Constant struct {
	Kind   ConstantKind
	Number float64
	Text   string
}

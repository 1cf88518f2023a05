package lua

// An arena serves a run's first small allocations from memory that the next run uses again, so that a typical script
// leaves little for Go's collector. What is charged does not depend on it.
type arena[T any] struct {
	items    []T
	used     int
	isClosed bool
}

func (a *arena[T]) take(n int) []T {
	if a.isClosed || n > len(a.items)-a.used {
		return make([]T, n)
	}
	a.used += n
	return a.items[a.used-n : a.used : a.used]
}

func (a *arena[T]) reset() {
	clear(a.items[:a.used])
	a.used, a.isClosed = 0, false
}

const (
	stringChunkBytes = 2 << 10
	// A run's strings of up to maxSharedStringBytes share chunks, until they have taken sharedBytesPerRun. One string
	// keeps its whole chunk alive, which is not counted, so that must stay small.
	maxSharedStringBytes = 256
	sharedBytesPerRun    = 8 << 10
)

// A stringArena serves a run's first short strings. Its memory is never used twice, since Go's strings are immutable.
type stringArena struct {
	free      []byte
	usedBytes int
}

// take returns an empty slice with room for so many bytes.
func (a *stringArena) take(sizeBytes int) []byte {
	if sizeBytes > maxSharedStringBytes || a.usedBytes > sharedBytesPerRun {
		return make([]byte, 0, sizeBytes)
	}
	if sizeBytes > len(a.free) {
		a.free = make([]byte, stringChunkBytes)
	}
	taken := a.free[:0:sizeBytes]
	a.free = a.free[sizeBytes:]
	a.usedBytes += sizeBytes
	return taken
}

// arenas are empty until the State is sealed, so the libraries are not in them.
type arenas struct {
	tables    arena[Table]
	functions arena[function]
	values    arena[Value]
	slots     arena[slot]
	strings   stringArena
}

func newArenas() arenas {
	return arenas{
		tables:    arena[Table]{items: make([]Table, 128)},
		functions: arena[function]{items: make([]function, 128)},
		values:    arena[Value]{items: make([]Value, 1024)},
		slots:     arena[slot]{items: make([]slot, 256)},
	}
}

// takeObject returns a new table or function. Once one is outside the arenas, no more contents go into them, since
// dropGarbage could not tell whose they are.
func takeObject[T any](a *arenas, objects *arena[T]) *T {
	if objects.used == len(objects.items) {
		a.values.isClosed, a.slots.isClosed = true, true
	}
	return &objects.take(1)[0]
}

func (a *arenas) reset() {
	a.tables.reset()
	a.functions.reset()
	a.values.reset()
	a.slots.reset()
	a.strings.usedBytes = 0
}

// dropGarbage empties the objects that a census did not reach. Go sees an arena as one object, and would otherwise keep
// all that they refer to.
func (a *arenas) dropGarbage(census uint32) {
	for i := range a.tables.used {
		if t := &a.tables.items[i]; t.census != census {
			clear(t.array)
			clear(t.slots)
			t.array, t.slots, t.metatable, t.lastFree = nil, nil, nil, 0
		}
	}
	for i := range a.functions.used {
		if f := &a.functions.items[i]; f.census != census {
			clear(f.captured)
			*f = function{}
		}
	}
}

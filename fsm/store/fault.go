package store

// A Fault is a storage error. It must stop the node and never become a reply,
// since other replicas would answer differently. No command can handle one, so
// it travels as a panic to the Catch around the command.
type Fault struct{ Cause error }

func (f *Fault) Error() string { return "state storage: " + f.Cause.Error() }

func (f *Fault) Unwrap() error { return f.Cause }

// Check raises a Fault if err is not nil.
func Check(err error) {
	if err != nil {
		panic(&Fault{err})
	}
}

// Catch stores a raised Fault in *err, when deferred. Other panics go on.
func Catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case *Fault:
		*err = p
	default:
		panic(p)
	}
}

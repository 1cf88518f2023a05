package proxy

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A preciseTimer sleeps on a timerfd. An idle Go program wakes from time.Sleep up to a millisecond late, which would be
// a tenth of a delay of 10 ms. The zero value is ready.
type preciseTimer struct {
	fd int
	// file lets the runtime's poller wait for fd, so that a sleep holds no thread. It is nil until the first sleep.
	file *os.File
}

// sleep needs a duration above zero, as zero would disarm the timer.
func (t *preciseTimer) sleep(d time.Duration) {
	if err := t.arm(d); err != nil {
		time.Sleep(d)
		return
	}
	var expirations [8]byte
	_, _ = t.file.Read(expirations[:]) // It cannot fail while the file is open.
}

func (t *preciseTimer) arm(d time.Duration) (err error) {
	if t.file == nil {
		t.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
		if err != nil {
			return err
		}
		t.file = os.NewFile(uintptr(t.fd), "timerfd")
	}
	return unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}, nil)
}

func (t *preciseTimer) close() {
	if t.file != nil {
		_ = t.file.Close()
	}
}

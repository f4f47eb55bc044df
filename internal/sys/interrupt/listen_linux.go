package interrupt

import (
	"time"

	"golang.org/x/sys/unix"
)

// KeepListening never returns. It lets signals reach a process that waits on a dead share.
//
// Linux gives a signal to the main thread even if that is in a wait which only a fatal signal ends,
// and to Go none is fatal. But a thread that handles a signal of its own also takes those that are pending.
func KeepListening() {
	for range time.Tick(250 * time.Millisecond) {
		_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGURG)
	}
}

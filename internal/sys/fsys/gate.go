package fsys

import "sync/atomic"

// A Gate returns an error for a path whose look-up would hang. With follow, a link at its end counts too.
type Gate func(path string, follow bool) error

var gate atomic.Pointer[Gate]

// SetGate makes every later call that takes a whole path ask g first. A call on a
// dead share cannot be cancelled, so the only way not to wait is not to make it.
func SetGate(g Gate) { gate.Store(&g) }

// Reachable returns the gate's error for path, if there is one.
func Reachable(path string) error { return askGate(path, true) }

func askGate(path string, follow bool) error {
	if g := gate.Load(); g != nil {
		return (*g)(path, follow)
	}
	return nil
}

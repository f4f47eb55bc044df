package testenv

import "syscall"

// Call is a file-system call that a command is about to make.
type Call struct {
	Name string // such as "renameat"
	// Writes is set if the call would change the disk.
	Writes bool
	// Dir is the folder that the call's first argument stands for, if any.
	Dir string
	PID int
}

// Fault is what becomes of a Call: an error number, Proceed or Kill.
type Fault = syscall.Errno

// The faults that are not errors.
const (
	Proceed Fault = 0
	Kill    Fault = 1 << 16 // SIGKILL, before the call takes effect
)

// WithFaults returns a copy of e whose commands, and their children, put each
// file-system call to hook first, one at a time.
func (e *Env) WithFaults(hook func(Call) Fault) *Env {
	e.t.Helper()
	NeedFaults(e.t)
	c := e.In(e.Cwd)
	c.hook = hook
	return c
}

// start runs launch, which starts a process.
func (e *Env) start(launch func() error) error {
	if e.hook == nil {
		return launch()
	}
	return intercept(e.hook, launch)
}

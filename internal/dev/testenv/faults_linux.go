package testenv

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Faults are injected with a seccomp listener, so the binary under test is the one that ships.

var interceptedCalls = map[int32]string{
	unix.SYS_MKDIRAT: "mkdirat", unix.SYS_UNLINKAT: "unlinkat", unix.SYS_RENAMEAT: "renameat", unix.SYS_RENAMEAT2: "renameat2",
	unix.SYS_LINKAT: "linkat", unix.SYS_SYMLINKAT: "symlinkat", unix.SYS_FSYNC: "fsync", unix.SYS_FCHMOD: "fchmod",
	unix.SYS_FCHOWN: "fchown", unix.SYS_UTIMENSAT: "utimensat", unix.SYS_FLOCK: "flock", unix.SYS_WRITE: "write",
	unix.SYS_OPENAT: "openat", unix.SYS_STATX: "statx", unix.SYS_GETDENTS64: "getdents64",
}

// The kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id         uint64
		pid, flags uint32
		nr         int32
		arch       uint32
		ip         uint64
		args       [6]uint64
	}
	response struct {
		id    uint64
		val   int64
		errno int32
		flags uint32
	}
)

var canIntercept = sync.OnceValue(func() error {
	return intercept(func(Call) Fault { return Proceed }, func() error { return nil })
})

// NeedFaults skips a test that injects faults, where the system does not allow it.
func NeedFaults(t testing.TB) {
	t.Helper()
	if err := canIntercept(); err != nil {
		Unavailable(t, "no seccomp listener here: "+err.Error())
	}
}

// intercept runs launch on a thread of its own under a filter, which the new process inherits.
func intercept(hook func(Call) Fault, launch func() error) error {
	result := make(chan error)
	var filtered func()
	filtered = func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends here
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot end. Holding it sends the next goroutine elsewhere.
			done := make(chan struct{})
			go func() { defer close(done); filtered() }()
			<-done
			runtime.UnlockOSThread()
			return
		}
		listener := make(chan int)
		go serve(listener, unix.Gettid(), hook)
		fd, err := installFilter()
		listener <- fd
		if err == nil {
			err = launch()
		}
		result <- err
	}
	go filtered()
	return <-result
}

func installFilter() (int, error) {
	const jumpIfEqual, ret = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for nr := range interceptedCalls {
		if nr != unix.SYS_WRITE {
			program = append(program, unix.SockFilter{Code: jumpIfEqual, K: uint32(nr), Jf: 1}, unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_USER_NOTIF})
		}
	}
	// The runtime wakes its poller with an 8-byte write while it holds a processor,
	// which must not wait for a goroutine.
	const thirdArgument = 32
	program = append(program,
		unix.SockFilter{Code: jumpIfEqual, K: unix.SYS_WRITE, Jf: 3},
		unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: thirdArgument},
		unix.SockFilter{Code: jumpIfEqual, K: 8, Jt: 1},
		unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_USER_NOTIF},
		unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return -1, err
	}
	prog := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

// serve answers calls until no process is left under the filter.
func serve(listener <-chan int, launcher int, hook func(Call) Fault) {
	fd := <-listener
	if fd < 0 {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	for {
		ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var n notification
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno != 0 {
			continue
		}
		r := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if call, ok := describeCall(n); ok && int(n.pid) != launcher {
			switch fault := hook(call); fault {
			case Proceed:
			case Kill:
				_ = unix.Kill(call.PID, unix.SIGKILL)
				r = response{id: n.id, errno: -int32(unix.EINTR)}
			default:
				r = response{id: n.id, errno: -int32(fault)}
			}
		}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r)))
	}
}

// describeCall leaves out writes to anything but a file, and the saving of coverage counters.
func describeCall(n notification) (Call, bool) {
	onlyOpens := n.nr == unix.SYS_OPENAT && n.args[2]&unix.O_CREAT == 0
	reads := n.nr == unix.SYS_STATX || n.nr == unix.SYS_GETDENTS64 || onlyOpens
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.pid, n.args[0]))
	if coverageDir != "" && (strings.HasPrefix(target, coverageDir) || namesCoverageDir(n)) {
		return Call{}, false
	}
	isFile := strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "/dev/pts") && target != "/dev/tty"
	return Call{Name: interceptedCalls[n.nr], Writes: !reads, Dir: target, PID: int(n.pid)}, n.nr != unix.SYS_WRITE || isFile
}

// namesCoverageDir reports whether the call's second argument is a path in coverageDir.
func namesCoverageDir(n notification) bool {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.pid))
	if err != nil {
		return false
	}
	defer func() { _ = memory.Close() }()
	path := make([]byte, len(coverageDir))
	_, _ = memory.ReadAt(path, int64(n.args[1]))
	return string(path) == coverageDir
}

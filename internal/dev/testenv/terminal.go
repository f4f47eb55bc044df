package testenv

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	expectTimeout = time.Minute
	// reactionTime is how long a person takes to answer. A prompt discards faster keys as typed ahead.
	reactionTime = 350 * time.Millisecond
)

// Process is a command that runs on a terminal of 80 by 24.
type Process struct {
	Cmd *exec.Cmd
	PTY *os.File

	t      testing.TB
	mu     sync.Mutex
	output []byte
	seen   int           // how much of the plain output Expect has passed
	closed chan struct{} // when the terminal has no more to read
}

// Start runs a command on a new terminal. TERM is dumb unless the test sets it.
func (e *Env) Start(name string, args ...string) *Process {
	e.t.Helper()
	cmd := e.Command(name, args...)
	cmd.SysProcAttr.Setctty = true
	var terminal *os.File
	Must(e.t, e.start(func() (err error) {
		terminal, err = pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 24, Cols: 80}, cmd.SysProcAttr)
		return err
	}))
	terminal = nonBlocking(e.t, terminal)
	p := &Process{Cmd: cmd, PTY: terminal, t: e.t, closed: make(chan struct{})}
	e.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = terminal.Close()
	})
	go p.collect()
	return p
}

// nonBlocking replaces f with a file that can be closed while it is being read, which is a hang-up.
func nonBlocking(t testing.TB, f *os.File) *os.File {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	Must(t, errors.Join(err, f.Close(), unix.SetNonblock(fd, true)))
	return os.NewFile(uintptr(fd), f.Name())
}

func (p *Process) collect() {
	defer close(p.closed)
	buf := make([]byte, 4096)
	for {
		n, err := p.PTY.Read(buf)
		p.mu.Lock()
		p.output = append(p.output, buf[:n]...)
		p.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// Raw returns all that the command has written so far.
func (p *Process) Raw() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.output)
}

// Output is Raw without escape sequences and carriage returns.
func (p *Process) Output() string { return strings.ReplaceAll(ansi.Strip(p.Raw()), "\r", "") }

// Expect waits until want appears after whatever the last Expect found.
func (p *Process) Expect(want string) {
	p.t.Helper()
	deadline := time.After(expectTimeout)
	for last := false; ; {
		out := p.Output()
		if i := strings.Index(out[min(p.seen, len(out)):], want); i >= 0 {
			p.seen += i + len(want)
			return
		}
		if last {
			p.t.Fatalf("%q never appeared in:\n%s", want, out)
		}
		select {
		case <-p.closed:
			last = true
		case <-deadline:
			last = true
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Send types keys.
func (p *Process) Send(keys string) {
	p.t.Helper()
	_, err := p.PTY.WriteString(keys)
	Must(p.t, err)
}

// Confirm answers both questions of the plain-text prompt.
func (p *Process) Confirm(word string) *Process {
	p.t.Helper()
	return p.answer("y").typeWord(word)
}

// Allow takes the plain-text prompt's offer to allow the rest of the job in a folder.
func (p *Process) Allow(folder string) *Process {
	p.t.Helper()
	return p.answer("a").typeWord(folder)
}

// Cancel answers no to the plain-text prompt.
func (p *Process) Cancel() *Process {
	p.t.Helper()
	return p.answer("n")
}

func (p *Process) answer(first string) *Process {
	p.t.Helper()
	p.Expect("[y/N]")
	time.Sleep(reactionTime)
	p.Send(first + "\r")
	return p
}

func (p *Process) typeWord(word string) *Process {
	p.t.Helper()
	p.Expect("to confirm")
	p.Send(word + "\r")
	return p
}

// Wait waits for the command to end. Stdout holds Output.
func (p *Process) Wait() Result {
	p.t.Helper()
	code := exitCode(p.t, p.Cmd, p.Cmd.Wait())
	select {
	case <-p.closed:
	case <-time.After(2 * time.Second): // a child may still hold the terminal
	}
	return Result{Stdout: p.Output(), Code: code}
}

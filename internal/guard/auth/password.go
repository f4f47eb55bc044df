package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/text"
)

// ErrInterrupted means Ctrl-C, a signal or a hang-up.
var ErrInterrupted = errors.New("interrupted")

// Password has the person at the terminal prove who they are to the system's PAM
// stack, once. Under sudo or su that is the person behind it.
func Password(ctx context.Context, c *account.Caller, tty *os.File) error {
	person, ok := invokingUser(c)
	if !ok {
		person = c.User()
	}
	name := text.Word(person.Name)
	su, err := systemTool("su")
	if _, known := account.ByID(person.UID); !known {
		err = fmt.Errorf("uid %d has no account on this machine", person.UID)
	} else if status, _ := os.ReadFile("/proc/self/status"); strings.Contains(string(status), "\nNoNewPrivs:\t1") {
		err = errors.New("su does not work in a sandbox that sets no_new_privs; use an ordinary login")
	}
	if err != nil {
		return fmt.Errorf("cannot check a password: %w", err)
	}

	asked, err := runSu(ctx, c, su, person, tty)
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, ErrInterrupted):
		return err
	case failed && exit.Exited() && person.UID == 0:
		return errors.New("the password of root was not accepted; if root has none, use sudo from your own account")
	case failed && exit.Exited():
		return fmt.Errorf("the password of %s was not accepted", name)
	case err != nil:
		return fmt.Errorf("cannot check a password: %s: %s", su, text.Cause(err))
	case !asked:
		return fmt.Errorf("the system asked %s for no password, which proves nothing; set one with passwd", name)
	}
	return nil
}

// runSu runs su on the terminal, and reports whether it asked anything.
func runSu(ctx context.Context, c *account.Caller, su string, person account.User, tty *os.File) (asked bool, err error) {
	fd := int(tty.Fd())
	// su leaves the echo off when it is interrupted.
	if modes, err := term.GetState(fd); err == nil {
		defer func() { _ = term.Restore(fd, modes) }()
	}
	ctx, stop := signal.NotifyContext(ctx, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	defer stop()

	fmt.Fprintf(tty, "This needs the password of %s.\n", text.Word(person.Name))
	questions := &countingWriter{w: tty}
	cmd := suCommand(ctx, c, su, person)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, questions, questions
	err = cmd.Run()
	if ctx.Err() != nil || diedOfInterrupt(cmd) {
		fmt.Fprintln(tty)
		return false, ErrInterrupted
	}
	// OpenPAM writes its questions straight to the terminal, where they cannot be counted.
	return questions.n > 0 || runtime.GOOS == "darwin", err
}

func suCommand(ctx context.Context, c *account.Caller, su string, person account.User) *exec.Cmd {
	args := []string{"--", person.Name, "-c", "exit 0"}
	if runtime.GOOS == "linux" {
		// The person's own shell would run their start-up files.
		args = append([]string{"-s", "/bin/sh"}, args...)
	}
	cmd := exec.CommandContext(ctx, su, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = []string{"PATH=/usr/bin:/bin", "TERM=" + c.Getenv("TERM"), "LANG=" + c.Getenv("LANG")}
	if c.UID == 0 {
		// su asks root for nothing, so it has to be run by someone else.
		as := &syscall.Credential{Uid: person.UID, Gid: person.GID}
		if person.UID == 0 {
			as.Uid, as.Gid = credentials.Nobody, credentials.Nobody
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as}
	}
	return cmd
}

// diedOfInterrupt covers the instant in which su has ended and this process's own signal is still on its way.
func diedOfInterrupt(cmd *exec.Cmd) bool {
	if cmd.ProcessState == nil {
		return false
	}
	status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == unix.SIGINT
}

// countingWriter counts the bytes that pass through it.
type countingWriter struct {
	w io.Writer
	n int
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.n += len(p)
	return c.w.Write(p)
}

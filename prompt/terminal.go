package prompt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/tty"
	"github.com/rmguard/rmguard/internal/text"
)

var (
	// ErrNoTerminal means that there is nobody to ask: the process has no
	// controlling terminal, or is a background job.
	ErrNoTerminal = errors.New("no terminal")
	// ErrCancelled means that the person did not confirm. The error that wraps it may say why.
	ErrCancelled = errors.New("cancelled")
	// ErrInterrupted means Ctrl-C, a signal, a hang-up or the end of the context.
	ErrInterrupted = errors.New("interrupted")
)

// errCtrlC is the interruption that the rest of the job has yet to be sent.
var errCtrlC = errors.New("Ctrl-C")

// A Terminal is the process's controlling terminal. It asks one question at a time.
type Terminal struct {
	file    *os.File
	fd      int
	signals chan os.Signal
}

// Open opens the controlling terminal, whatever the standard streams are
// connected to. Its error wraps [ErrNoTerminal].
func Open() (*Terminal, error) {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, fmt.Errorf("%w: /dev/tty: %w", ErrNoTerminal, err)
	}
	t := &Terminal{file: os.NewFile(uintptr(fd), "/dev/tty"), fd: fd}
	switch {
	case fd >= unix.FD_SETSIZE:
		err = fmt.Errorf("%w: too many files are open", ErrNoTerminal)
	case !tty.IsForeground(t.fd):
		err = fmt.Errorf("%w: this is a background job", ErrNoTerminal)
	default:
		return t, nil
	}
	t.file.Close()
	return nil, err
}

// Close releases the terminal.
func (t *Terminal) Close() error { return t.file.Close() }

// Write writes p to the terminal as it is, unescaped.
func (t *Terminal) Write(p []byte) (int, error) { return t.file.Write(p) }

// Confirm shows the preview and asks both questions. It returns nil only if the
// person answered both. It calls preview for every frame, which must not block.
//
// The preview fills the screen, unless TERM is dumb or unset or the window is
// under 60 by 16, where it is printed as plain lines. NO_COLOR turns colour off.
//
// Ctrl-C is passed on to the process group once the terminal is restored, so
// that a script or find(1) around the caller stops too; the caller itself gets
// [ErrInterrupted]. Ctrl-Z cancels. SIGTSTP interrupts, and Go leaves it without
// effect on the process afterwards.
func (t *Terminal) Confirm(ctx context.Context, preview func() Preview) error {
	_, err := t.ConfirmOrOffer(ctx, preview, Offer{})
	return err
}

// ConfirmOrOffer is [Terminal.Confirm] with one more answer to the first question, unless the offer has no Text.
// After "a" the offer's preview takes the place of the first, and its word is asked for. tookOffer is
// true only if the person typed that word.
func (t *Terminal) ConfirmOrOffer(ctx context.Context, preview func() Preview, offer Offer) (tookOffer bool, err error) {
	dumb := tty.IsDumb(os.Getenv("TERM"))
	d := dialogue{offer: offer.Text}
	err = t.withTerminal(ctx, func() error {
		if width, height := t.size(); dumb || width < minWidth || height < minHeight {
			return t.askPlainly(ctx, &d, preview, offer.Preview, dumb)
		}
		return t.askOnScreen(ctx, &d, preview, offer.Preview)
	})
	return d.tookOffer && err == nil, err
}

// Ask puts one question that ends in "[y/N]", for something that destroys nothing.
// It returns nil only for a yes, and treats keys and signals as [Terminal.Confirm] does.
func (t *Terminal) Ask(ctx context.Context, question string) error {
	return t.withTerminal(ctx, func() error {
		d := dialogue{needsEnter: true}
		fmt.Fprint(t, text.Safe(question), " [y/N] ")
		t.readAnswer(ctx, &d, "")
		return d.result
	})
}

// withTerminal has the terminal to itself while it runs ask.
func (t *Terminal) withTerminal(ctx context.Context, ask func() error) error {
	t.signals = make(chan os.Signal, 8)
	signal.Notify(t.signals, tty.EndingSignals()...)
	defer signal.Stop(t.signals)

	release, err := t.lockTerminal(ctx)
	if err != nil {
		return err
	}
	defer release()

	err = t.inRawMode(ask)
	if errors.Is(err, errCtrlC) {
		t.interruptJob()
		return ErrInterrupted
	}
	return err
}

// size takes a terminal that reports no size, such as a serial line, for 80 by 24.
func (t *Terminal) size() (width, height int) {
	size, err := unix.IoctlGetWinsize(t.fd, unix.TIOCGWINSZ)
	if err != nil || size.Col == 0 || size.Row == 0 {
		return 80, 24
	}
	return int(size.Col), int(size.Row)
}

func (t *Terminal) inRawMode(ask func() error) error {
	restore, err := tty.MakeRaw(t.fd)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoTerminal, err)
	}
	defer restore()
	return ask()
}

// lockTerminal waits until no other process is asking on this terminal, as under
// xargs -P, where each would take the other's modes for the ones to restore.
// All terminals share the file /dev/tty, so each session locks a byte of its own.
// Where that cannot be locked, it goes ahead.
func (t *Terminal) lockTerminal(ctx context.Context) (release func(), err error) {
	session, _ := unix.Getsid(0)
	lock := func(command int, kind int16) (unix.Flock_t, error) {
		region := unix.Flock_t{Type: kind, Start: int64(session), Len: 1}
		err := unix.FcntlFlock(uintptr(t.fd), command, &region)
		return region, err
	}
	for {
		if err := t.interruption(ctx); err != nil {
			return nil, err
		}
		if _, err := lock(unix.F_SETLK, unix.F_WRLCK); err == nil {
			return func() { _, _ = lock(unix.F_SETLK, unix.F_UNLCK) }, nil
		}
		holder, err := lock(unix.F_GETLK, unix.F_WRLCK)
		if err == nil && holder.Type == unix.F_UNLCK {
			continue
		}
		if theirs, gone := unix.Getsid(int(holder.Pid)); err != nil || (gone == nil && theirs != session) {
			return func() {}, nil
		}
		time.Sleep(frameInterval)
	}
}

// interruption returns ErrInterrupted if the question can no longer be asked.
func (t *Terminal) interruption(ctx context.Context) error {
	if len(t.signals) > 0 || ctx.Err() != nil || !tty.IsForeground(t.fd) {
		return ErrInterrupted
	}
	return nil
}

// interruptJob does what the terminal would have done with Ctrl-C, and takes
// this process's own copy of the signal before its handler is removed.
func (t *Terminal) interruptJob() {
	if unix.Kill(0, unix.SIGINT) != nil {
		return
	}
	timeout := time.After(time.Second)
	for {
		select {
		case got := <-t.signals:
			if got == unix.SIGINT {
				return
			}
		case <-timeout:
			return
		}
	}
}

// Package browser is the screen on which a person looks through the trash and picks what to restore.
// It only reads: the caller restores what was picked, once the screen has closed.
//
// All state belongs to Bubble Tea's event loop. Whatever touches the disk runs as a command and comes back as a message.
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/tty"
	"github.com/rmguard/rmguard/internal/text"
)

var (
	// ErrNoTerminal means that there is no screen to draw on.
	ErrNoTerminal = errors.New("the browser needs a terminal")
	// ErrInterrupted means Ctrl-C, a signal or a hang-up.
	ErrInterrupted = errors.New("interrupted")
)

// A Source reads the trash, best from its newest end, until it is done or ctx ends. It passes each
// item to found. It passes to warn, as lines of safe text, all that it has had to leave out so far.
type Source func(ctx context.Context, found func(trash.Entry), warn func(lines []string))

// Options say what to show.
type Options struct {
	// Dir is the physical folder from which the listing goes downward.
	Dir    string
	Source Source
	// Owner names the account whose operation it is. It is called for each row of each frame.
	Owner func(*trash.Operation) string
	// Flags describes the flags that narrow the listing or change what a restore does.
	Flags []string
}

// Run shows the browser and returns what the person chose to restore, newest first, or nothing if they left.
// When it returns entries, the source has returned. Otherwise that may still be waiting for a disk.
func Run(ctx context.Context, o Options) ([]trash.Entry, error) {
	terminal, err := openTerminal()
	if err != nil {
		return nil, err
	}
	defer terminal.Close()

	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	m := newModel(reading, o, themeFor(os.Getenv))
	if err := show(ctx, m, terminal); err != nil {
		return nil, err
	}
	if len(m.chosen) > 0 {
		stopReading()
		m.feed.wait()
	}
	return m.chosen, nil
}

// openTerminal opens the controlling terminal, so that the output of the restore may go to a pipe.
// Standard input must be that terminal too: xargs or a script with no names to pass must not get a screen.
func openTerminal() (*os.File, error) {
	if !tty.IsForeground(unix.Stdin) {
		return nil, ErrNoTerminal
	}
	if name := os.Getenv("TERM"); tty.IsDumb(name) {
		return nil, fmt.Errorf("%w that can be drawn on, and TERM is %s", ErrNoTerminal, text.Quote(name))
	}
	// os.OpenFile would make the file non-blocking, which /dev/tty does not support under macOS.
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, fmt.Errorf("%w: /dev/tty: %w", ErrNoTerminal, err)
	}
	return os.NewFile(uintptr(fd), "/dev/tty"), nil
}

func show(ctx context.Context, m *model, terminal *os.File) error {
	ctx, stop := signal.NotifyContext(ctx, tty.EndingSignals()...)
	defer stop()
	// Left to detect the colours, Bubble Tea would read terminfo and run tmux.
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(os.Stdin), tea.WithOutput(terminal),
		tea.WithoutSignalHandler(), tea.WithColorProfile(colorprofile.ANSI)).Run()
	if m.interrupted || ctx.Err() != nil {
		return ErrInterrupted
	}
	return err
}

// Package tty tells what a terminal can do, and sets its modes for a screen that reads the keys itself.
package tty

import (
	"os"

	"golang.org/x/sys/unix"
)

// IsDumb reports whether a terminal with this TERM cannot be drawn on.
func IsDumb(term string) bool { return term == "" || term == "dumb" || term == "unknown" }

// IsForeground reports whether fd is this process's terminal, and the process is no background job.
func IsForeground(fd int) bool {
	owner, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && owner == own
}

// EndingSignals returns the signals on which a screen must give the terminal back.
// After SIGCONT the shell may have changed the modes and the screen.
func EndingSignals() []os.Signal {
	return []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGTSTP, unix.SIGCONT}
}

// MakeRaw has every key delivered at once and unechoed. Unread input is discarded now
// and by restore: what was typed ahead, and what would reach the shell.
func MakeRaw(fd int) (restore func(), err error) {
	saved, err := unix.IoctlGetTermios(fd, getModes)
	if err != nil {
		return nil, err
	}
	modes := *saved
	modes.Lflag &^= unix.ICANON | unix.ECHO | unix.ECHONL | unix.ISIG | unix.IEXTEN
	modes.Iflag &^= unix.IXON | unix.ICRNL | unix.INLCR | unix.IGNCR | unix.ISTRIP
	modes.Oflag |= unix.OPOST | unix.ONLCR // Bubble Tea counts on this when it does not own the input
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 0, 0
	if err := unix.IoctlSetTermios(fd, flushAndSetModes, &modes); err != nil {
		return nil, err
	}
	return func() { flushAndSet(fd, saved) }, nil
}

// DiscardInput drops what has been typed and not read.
func DiscardInput(fd int) {
	if modes, err := unix.IoctlGetTermios(fd, getModes); err == nil {
		flushAndSet(fd, modes)
	}
}

func flushAndSet(fd int, modes *unix.Termios) {
	// From the background this would stop the process, and the modes are the shell's by then.
	if IsForeground(fd) {
		_ = unix.IoctlSetTermios(fd, flushAndSetModes, modes) // fails only once the terminal is gone
	}
}

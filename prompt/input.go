package prompt

import (
	"bytes"
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
)

const (
	// frameInterval is how often the preview is refreshed and signals are looked for.
	frameInterval = 100 * time.Millisecond
	// burstGap is the pause that ends a burst. A paste has none so long; a person does.
	burstGap = 50 * time.Millisecond
	// maxBurst keeps an endless stream of input from holding the prompt.
	maxBurst = time.Second
)

// A key is a typed character, or one of the constants below.
type key rune

const (
	keyEnter key = -1 - iota
	keyCancel
	keyInterrupt
	keyPaste
	keyBackspace
	keyClear
	keyUp
	keyDown
	keyLeft
	keyRight
	keyPageUp
	keyPageDown
	keyHome
	keyEnd
	keyOther
)

// readBurst gives input the time wait to start, and returns the keys that came together.
//
// Bubble Tea's own reader is not used: it hides which keys came together, which
// is all that tells an unbracketed paste from typing, and it sends the terminal
// queries whose late replies would land in the shell.
func (t *Terminal) readBurst(ctx context.Context, wait time.Duration) ([]key, error) {
	var input []byte
	for end := time.Now().Add(maxBurst); time.Now().Before(end); {
		ready, err := t.readable(wait)
		if err != nil || t.interruption(ctx) != nil {
			return nil, ErrInterrupted
		}
		if !ready {
			return decode(input), nil
		}
		var chunk [4096]byte
		n, err := unix.Read(t.fd, chunk[:])
		if err != nil || n == 0 {
			return nil, ErrInterrupted // a hang-up
		}
		input = append(input, chunk[:n]...)
		wait = burstGap
		if pasting(input) {
			wait = maxBurst / 2
		} else if !mayContinue(input) {
			return decode(input), nil
		}
	}
	return []key{keyPaste}, nil
}

// readable uses select because poll does not work on /dev/tty under macOS.
func (t *Terminal) readable(wait time.Duration) (bool, error) {
	for end := time.Now().Add(wait); ; {
		var set unix.FdSet
		set.Set(t.fd)
		left := unix.NsecToTimeval(max(0, time.Until(end).Nanoseconds()))
		n, err := unix.Select(t.fd+1, &set, nil, nil, &left)
		if !errors.Is(err, unix.EINTR) {
			return n > 0, err
		}
	}
}

// pasting reports whether input stops inside a bracketed paste.
func pasting(input []byte) bool {
	return bytes.LastIndex(input, []byte(ansi.BracketedPasteStart)) > bytes.LastIndex(input, []byte(ansi.BracketedPasteEnd))
}

// mayContinue reports whether what follows input could change its meaning: it
// holds an answer, which counts only if nothing follows, or stops in mid-key.
func mayContinue(input []byte) bool {
	if bytes.ContainsAny(input, "ayY\r\n") || !utf8.Valid(input) {
		return true
	}
	last := bytes.LastIndexByte(input, ansi.ESC)
	if last < 0 {
		return false
	}
	_, whole := sequence(input[last:])
	return !whole
}

// sequence returns the escape sequence at the start of input, and whether it is complete.
func sequence(input []byte) (seq string, whole bool) {
	if bytes.HasPrefix(input, []byte("\x1bO")) { // SS3, which takes one more byte
		return string(input[:min(3, len(input))]), len(input) >= 3
	}
	_, _, n, state := ansi.DecodeSequence(input, ansi.NormalState, nil)
	return string(input[:max(n, 1)]), state == ansi.NormalState
}

func decode(input []byte) []key {
	var keys []key
	for len(input) > 0 {
		r, n := utf8.DecodeRune(input)
		k := characterKey(r)
		if r == ansi.ESC {
			seq, _ := sequence(input)
			k, n = sequenceKey(seq), len(seq)
		} else if bytes.HasPrefix(input, []byte("\r\n")) {
			n = 2
		}
		if k != keyOther {
			keys = append(keys, k)
		}
		input = input[n:]
	}
	return keys
}

func characterKey(r rune) key {
	switch r {
	case '\r', '\n':
		return keyEnter
	case ansi.ETX, ansi.FS: // Ctrl-C, Ctrl-\
		return keyInterrupt
	case ansi.EOT, ansi.SUB: // Ctrl-D; and Ctrl-Z, since a preview would go stale while suspended
		return keyCancel
	case ansi.DEL, ansi.BS:
		return keyBackspace
	case ansi.NAK, ansi.ETB: // Ctrl-U, Ctrl-W
		return keyClear
	}
	if r < ' ' {
		return keyOther
	}
	return key(r)
}

func sequenceKey(seq string) key {
	if len(seq) <= 2 { // Esc alone, or followed at once by a key
		return keyCancel
	}
	switch seq[1:] {
	case "[200~", "[201~":
		return keyPaste
	case "OM":
		return keyEnter
	case "[A", "OA":
		return keyUp
	case "[B", "OB":
		return keyDown
	case "[C", "OC":
		return keyRight
	case "[D", "OD":
		return keyLeft
	case "[5~":
		return keyPageUp
	case "[6~":
		return keyPageDown
	case "[H", "OH", "[1~", "[7~":
		return keyHome
	case "[F", "OF", "[4~", "[8~":
		return keyEnd
	}
	return keyOther
}

package browser_test

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	up, down, left, end        = "\x1b[A", "\x1b[B", "\x1b[D", "\x1b[F"
	enter, tab, space, escape  = "\r", "\t", " ", "\x1b"
	ctrlA, ctrlC, ctrlR, ctrlU = "\x01", "\x03", "\x12", "\x15"
)

// A screen shows what a person would see. The raw output does not, since only the changed cells are drawn.
type screen struct {
	*testenv.Process
	t        *testing.T
	emulator *vt.Emulator
	drawn    int
}

func startOnScreen(t *testing.T, e *testenv.Env, name string, args ...string) *screen {
	e.Setenv("TERM", "xterm-256color")
	s := &screen{Process: e.Start(name, args...), t: t, emulator: vt.NewEmulator(80, 24)}
	replies, keyboard := s.emulator.InputPipe().(io.Closer), s.PTY
	go func() {
		_, _ = io.Copy(keyboard, s.emulator)
		_, _ = io.Copy(io.Discard, s.emulator) // an unread reply would block the emulator
	}()
	t.Cleanup(func() { replies.Close() })
	return s
}

func browse(t *testing.T, e *testenv.Env, flags ...string) *screen {
	s := startOnScreen(t, e, "rmguard", append([]string{"restore"}, flags...)...)
	return s.see("Filter:").seeNo("Looking in the trash", "loading")
}

func (s *screen) text() string {
	raw := s.Raw()
	_, err := s.emulator.WriteString(raw[s.drawn:])
	testenv.Must(s.t, err)
	s.drawn = len(raw)
	return s.emulator.String()
}

func (s *screen) waitFor(present bool, patterns []string) *screen {
	s.t.Helper()
	for _, pattern := range patterns {
		re := regexp.MustCompile("(?m)" + pattern)
		for deadline := time.Now().Add(30 * time.Second); re.MatchString(s.text()) != present; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				s.t.Fatalf("%q on the screen: want %v\n%s", pattern, present, s.text())
			}
		}
	}
	return s
}

// see waits until the screen matches each regular expression.
func (s *screen) see(patterns ...string) *screen {
	s.t.Helper()
	return s.waitFor(true, patterns)
}

func (s *screen) seeNo(patterns ...string) *screen {
	s.t.Helper()
	return s.waitFor(false, patterns)
}

func (s *screen) press(keys ...string) *screen {
	s.t.Helper()
	s.Send(strings.Join(keys, ""))
	return s
}

func (s *screen) resize(width, height int) *screen {
	s.text()
	s.emulator.Resize(width, height)
	testenv.Must(s.t, pty.Setsize(s.PTY, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
	return s
}

// exits waits for the browser to give the screen back and end.
func (s *screen) exits(code int, output ...string) {
	s.t.Helper()
	s.seeNo("Filter:", "ctrl-r").Wait().Want(s.t, code, output...)
	if s.text(); s.emulator.IsAltScreen() || s.emulator.CursorHidden() {
		s.t.Error("the terminal was not put back")
	}
}

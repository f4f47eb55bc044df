package audit

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
)

func listen(t *testing.T, kind int) int {
	t.Helper()
	fd, err := unix.Socket(unix.AF_UNIX, kind, 0)
	testenv.Must(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	testenv.Must(t, unix.Bind(fd, &unix.SockaddrUnix{Name: os.Getenv("RMGUARD_SYSLOG")}))
	testenv.Must(t, unix.SetNonblock(fd, true))
	if kind == unix.SOCK_STREAM {
		testenv.Must(t, unix.Listen(fd, 1))
	}
	return fd
}

func receive(t *testing.T, fd int, priority string) Event {
	t.Helper()
	buf := make([]byte, 1<<16)
	n, err := unix.Read(fd, buf)
	testenv.Must(t, err)
	message := string(buf[:n])
	prefix, body, _ := strings.Cut(message, "]: ")
	if !strings.HasPrefix(prefix, priority) || !strings.Contains(prefix, " rmguard[") || n > 2048 || strings.Count(message, "\n") != 1 {
		t.Fatalf("got %q", message)
	}
	var e Event
	testenv.Must(t, json.Unmarshal([]byte(body), &e))
	return e
}

func TestSyslog(t *testing.T) {
	w := newTree(t)
	fd := listen(t, unix.SOCK_DGRAM)
	w.log(w.removal("plain", "new\nline"))
	if e := receive(t, fd, "<13>"); e.ID != "plain" || e.Argv[2] != "new\nline" || e.Shortened {
		t.Errorf("got %+v", e)
	}
	big := w.removal("big", strings.Fields(strings.Repeat(strings.Repeat("\xff", 255)+" ", 500))...)
	big.Abnormal = true
	w.log(big)
	if e := receive(t, fd, "<12>"); e.ID != "big" || !e.Shortened || len(e.Targets) == 0 {
		t.Errorf("got %+v", e)
	}
}

func TestSyslogOnAStream(t *testing.T) {
	w := newTree(t)
	fd := listen(t, unix.SOCK_STREAM)
	w.log(w.removal("id", "a"))
	conn, _, err := unix.Accept(fd)
	testenv.Must(t, err)
	defer unix.Close(conn)
	receive(t, conn, "<13>")
}

func TestAStuckSyslogIsNotWaitedFor(t *testing.T) {
	for _, kind := range []int{unix.SOCK_DGRAM, unix.SOCK_STREAM} {
		w := newTree(t)
		listen(t, kind)
		for i := 0; sendSyslog(account.Self(), w.removal("filler")) == nil; i++ {
			if i > 100_000 {
				t.Fatal("the queue never filled")
			}
		}
		w.log(w.removal("id", "a"))
		w.wantAt("a", "id")
	}
}

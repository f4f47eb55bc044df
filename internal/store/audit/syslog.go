package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	facilityUser    = 1 << 3
	severityWarning = 4
	severityNotice  = 5
	// maxMessage keeps a message and its prefix within the 2,048 bytes that RFC 5424 asks collectors to take.
	maxMessage = 1980
)

func syslogSocket(c *account.Caller) string {
	standard := "/dev/log"
	if runtime.GOOS == "darwin" {
		standard = "/var/run/syslog"
	}
	return cmp.Or(c.Getenv("RMGUARD_SYSLOG"), standard)
}

// sendSyslog offers e to the local syslog once, and never waits for it.
func sendSyslog(c *account.Caller, e Event) error {
	priority := facilityUser | severityNotice
	if e.Abnormal {
		priority = facilityUser | severityWarning
	}
	message := fmt.Appendf(nil, "<%d>%s rmguard[%d]: %s\n", priority, time.Now().Format(time.Stamp), c.PID, syslogJSON(e))
	err := send(syslogSocket(c), unix.SOCK_DGRAM, message)
	if errors.Is(err, unix.EPROTOTYPE) {
		err = send(syslogSocket(c), unix.SOCK_STREAM, message)
	}
	return err
}

func send(socket string, kind int, message []byte) error {
	syscall.ForkLock.RLock()
	fd, err := unix.Socket(unix.AF_UNIX, kind, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		return err
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: socket}); err != nil {
		return err
	}
	_, err = unix.SendmsgN(fd, message, nil, nil, unix.MSG_NOSIGNAL)
	return err
}

// syslogJSON returns e as JSON of at most maxMessage bytes. Lists and long strings
// are cut until it fits, so that a collector never gets half an object.
func syslogJSON(e Event) []byte {
	e.Stores = nil
	for items, length := 32, 512; ; items, length = max(items/2, 1), length*3/4 {
		c := clipper{items: items, length: length}
		data, _ := json.Marshal(c.event(e))
		if len(data) <= maxMessage || length == 0 {
			return data
		}
	}
}

// clipper cuts lists to a number of items, and strings to a length.
type clipper struct {
	items, length int
	cut           bool
}

func (c *clipper) event(e Event) Event {
	e.Cwd, e.Reason = clip(c, e.Cwd), clip(c, e.Reason)
	e.Argv = clipList(c, e.Argv, clip[text.Name])
	e.Rules, e.Approvers = clipList(c, e.Rules, clip[string]), clipList(c, e.Approvers, clip[string])
	e.Targets = clipList(c, e.Targets, func(c *clipper, t Target) Target {
		return Target{t.Kind, clip(c, t.Path), clip(c, t.To), t.Inside}
	})
	e.Shortened = c.cut
	return e
}

func clip[S ~string](c *clipper, s S) S {
	if len(s) <= c.length {
		return s
	}
	c.cut = true
	return s[:c.length] + "..."
}

func clipList[T any](c *clipper, list []T, each func(*clipper, T) T) []T {
	c.cut = c.cut || len(list) > c.items
	clipped := make([]T, min(len(list), c.items))
	for i := range clipped {
		clipped[i] = each(c, list[i])
	}
	return clipped
}

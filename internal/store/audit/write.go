package audit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// logFolder holds the log files, in a store and in the state folder.
	logFolder = "log"
	// writeTimeout is how long a dead share may hold up a command that has finished.
	writeTimeout = 10 * time.Second
	monthLayout  = "2006-01"
)

// Write records e in the caller's own log, in each store's, and in syslog. It
// makes a store that is missing, and fails only if no copy was written.
func Write(e Event, stores []string) error { return write(e, stores, writeOwn) }

// WriteWithoutOwn is Write without the caller's own log, for a command that has taken
// their home away. Writing there would make it again.
func WriteWithoutOwn(e Event, stores []string) error {
	return write(e, stores, func(Event) error { return errors.New("the home folder is gone") })
}

// HasLog reports whether anything has been logged in a store.
func HasLog(path string) bool { return fsys.Exists(fsys.Join(path, logFolder)) }

func write(e Event, stores []string, own func(Event) error) error {
	e.Version = version
	if e.Argv == nil {
		e.Argv = []text.Name{}
	}
	sent := sendSyslog(e) == nil

	stores = distinct(stores)
	results := make(chan error, len(stores)+1)
	go credentials.Inherit(func() { results <- own(e) })()
	for _, path := range stores {
		go credentials.Inherit(func() { results <- writeShared(e, path) })()
	}
	var failure error
	timeout := time.After(writeTimeout)
	for left := len(stores) + 1; left > 0; left-- {
		select {
		case err := <-results:
			sent, failure = sent || err == nil, cmp.Or(failure, err)
		case <-timeout:
			left, failure = 0, errors.New("the disk does not answer")
		}
	}
	if sent {
		return nil
	}
	return fmt.Errorf("cannot write the audit log: %s", text.Cause(failure))
}

func writeOwn(e Event) error {
	state, err := account.Self().MakeStateDir()
	if err != nil {
		return err
	}
	dir, err := store.OpenFolder(state, logFolder, true)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	return appendTo(dir, e, true)
}

// writeShared gives colleagues what they may see, and keeps the whole event
// beside it for its owner and root when that is more.
func writeShared(e Event, path string) error {
	dir, err := store.OpenFolder(path, logFolder, true)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	e.LoggedIn = text.Name(path)
	shown := redact(e, store.AudienceOf(fsys.Join(path, logFolder)))
	if err := appendTo(dir, shown, false); err != nil || !shown.Shortened {
		return err
	}
	return appendTo(dir, e, true)
}

func appendTo(dir int, e Event, private bool) error {
	record, err := encode(e)
	if err != nil {
		return err
	}
	suffix, perm := ".jsonl", uint32(0o644)
	if private {
		suffix, perm = ".private.jsonl", 0o600
	}
	open := func(stem string) (*os.File, error) {
		return store.OpenOwnFile(dir, store.PrivateFile{Name: stem + suffix, Perm: perm, Header: header}, unix.O_APPEND)
	}
	f, err := open(fileStem(e))
	if errors.Is(err, store.ErrTaken) {
		// A colleague can take every name that can be foreseen.
		f, err = open(fileStem(e) + "." + NewID())
	}
	if err != nil {
		return err
	}
	_, err = f.Write(record)
	// NFS reports a full disk only on close.
	return errors.Join(err, f.Close())
}

// fileStem is MONTH.UID.HOST, with only such characters as any file system takes.
func fileStem(e Event) string {
	host := strings.Map(func(r rune) rune {
		if r == '-' || r == '.' || (r >= '0' && r <= '9') || (r >= 'a' && r <= 'z') {
			return r
		}
		return '_'
	}, strings.ToLower(e.Host))
	return fmt.Sprintf("%s.%d.%.128s", e.Time.UTC().Format(monthLayout), e.UID, host)
}

package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/timeout"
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
func Write(c *account.Caller, e Event, stores []string) error { return write(c, e, stores, writeOwn) }

// WriteWithoutOwn is Write without the caller's own log, for a command that has taken
// their home away. Writing there would make it again.
func WriteWithoutOwn(c *account.Caller, e Event, stores []string) error {
	return write(c, e, stores, func(*account.Caller, Event) error { return errors.New("the home folder is gone") })
}

// HasLog reports whether anything has been logged in a store.
func HasLog(path string) bool { return fsys.Exists(fsys.Join(path, logFolder)) }

func write(c *account.Caller, e Event, stores []string, own func(*account.Caller, Event) error) error {
	e.Version = version
	if e.Argv == nil {
		e.Argv = []text.Name{}
	}
	written := sendSyslog(c, e) == nil
	calls := []*timeout.Call[error]{timeout.Start(func() error { return own(c, e) })}
	for _, path := range distinct(stores) {
		calls = append(calls, timeout.Start(func() error { return writeShared(c, e, path) }))
	}
	var failure error
	deadline := time.Now().Add(writeTimeout)
	for _, call := range calls {
		err, answered := call.Wait(context.Background(), deadline)
		if !answered {
			err = errors.New("the disk does not answer")
		}
		written, failure = written || err == nil, cmp.Or(failure, err)
	}
	if written {
		return nil
	}
	return fmt.Errorf("cannot write the audit log: %s", text.Cause(failure))
}

func writeOwn(c *account.Caller, e Event) error {
	state, err := c.MakeStateDir()
	if err != nil {
		return err
	}
	dir, err := store.MakeFolder(c, state, logFolder)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	return appendTo(c, dir, e, true)
}

// writeShared gives colleagues what they may see, and keeps the whole event
// beside it for its owner and root when that is more.
func writeShared(c *account.Caller, e Event, path string) error {
	dir, err := store.MakeFolder(c, path, logFolder)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	e.LoggedIn = text.Name(path)
	shown := redact(e, store.AudienceOf(fsys.Join(path, logFolder)))
	if err := appendTo(c, dir, shown, false); err != nil || !shown.Shortened {
		return err
	}
	return appendTo(c, dir, e, true)
}

func appendTo(c *account.Caller, dir int, e Event, private bool) error {
	record, err := encode(e)
	if err != nil {
		return err
	}
	suffix, perm := ".jsonl", uint32(0o644)
	if private {
		suffix, perm = ".private.jsonl", 0o600
	}
	open := func(stem string) (*os.File, error) {
		return store.OpenOwnFile(dir, store.OwnFile{UID: c.ActingUID(), Name: stem + suffix, Perm: perm, Header: header}, unix.O_APPEND)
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
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-.", r) {
			return r
		}
		return '_'
	}, strings.ToLower(e.Host))
	return fmt.Sprintf("%s.%d.%.128s", e.Time.UTC().Format(monthLayout), e.UID, host)
}

const (
	// shortenedWords is how much of argv a folded event keeps.
	shortenedWords = 64
	// maxShortenings bounds how often an event is folded to make it fit.
	maxShortenings = 64
)

// redact replaces each name that some of the audience could not list with the
// closed folder that holds it.
func redact(e Event, audience *store.Audience) Event {
	hid := false
	visible := func(path text.Name) text.Name {
		if path == "" {
			return ""
		}
		shown := text.Name(audience.Visible(string(path)))
		hid = hid || shown != path
		return shown
	}
	e.Targets = replaceWithAncestors(e.Targets, visible)
	if hid {
		// The command line and the message repeat the targets' names.
		e.Argv, e.Reason = e.Argv[:min(len(e.Argv), 1)], ""
	}
	if cwd := visible(e.Cwd); cwd != e.Cwd {
		e.Cwd = ""
	}
	e.Stores = slices.DeleteFunc(slices.Clone(e.Stores), func(s text.Name) bool { return visible(s) != s })
	e.Shortened = hid
	return e
}

// shortenToFolders names the folders that hold an event's targets, in place of the targets.
func shortenToFolders(e Event) Event {
	e.Targets = replaceWithAncestors(e.Targets, func(path text.Name) text.Name {
		if path == "" {
			return ""
		}
		dir, _ := fsys.Split(string(path))
		return text.Name(dir)
	})
	e.Argv, e.Shortened = e.Argv[:min(len(e.Argv), shortenedWords)], true
	return e
}

// replaceWithAncestors puts a folder above it in place of each path, and merges the targets that become equal.
func replaceWithAncestors(targets []Target, above func(text.Name) text.Name) []Target {
	wider := make([]Target, 0, len(targets))
	seen := map[Target]bool{}
	for _, t := range targets {
		path, to := above(t.Path), above(t.To)
		t = Target{t.Kind, path, to, t.Inside || path != t.Path || to != t.To}
		if t.Inside {
			if seen[t] {
				continue
			}
			seen[t] = true
		}
		wider = append(wider, t)
	}
	return wider
}

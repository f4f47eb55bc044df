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
	"github.com/rmguard/rmguard/internal/sys/mounts"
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
	writes := []func() error{func() error { return own(c, e) }}
	for _, path := range distinct(stores) {
		writes = append(writes, func() error { return writeShared(c, e, path) })
	}
	var failure error
	for _, err := range runAll(writes) {
		written, failure = written || err == nil, cmp.Or(failure, err)
	}
	if written {
		return nil
	}
	return fmt.Errorf("cannot write the audit log: %s", text.Cause(failure))
}

// runAll gives up on the writes that a dead share holds up. Where there is no share, it spares every rm the threads for that.
func runAll(writes []func() error) (results []error) {
	var calls []*timeout.Call[error]
	for _, write := range writes {
		if mounts.AllLocal() {
			results = append(results, write())
		} else {
			calls = append(calls, timeout.Start(write))
		}
	}
	deadline := time.Now().Add(writeTimeout)
	for _, call := range calls {
		err, answered := call.Wait(context.Background(), deadline)
		if !answered {
			err = errors.New("the disk does not answer")
		}
		results = append(results, err)
	}
	return results
}

func writeOwn(c *account.Caller, e Event) error {
	state, err := c.MakeStateDir()
	if err != nil {
		return err
	}
	return store.InFolder(c, state, logFolder, func(dir int) error { return appendTo(c, dir, e, privateFile()) })
}

// writeShared gives colleagues what they may see, and keeps the whole event
// beside it for its owner and root when that is more.
func writeShared(c *account.Caller, e Event, path string) error {
	return store.InFolder(c, path, logFolder, func(dir int) error { return appendShared(c, dir, e, path) })
}

func appendShared(c *account.Caller, dir int, e Event, path string) error {
	e.LoggedIn = text.Name(path)
	shortened := false
	for _, file := range sharedFiles(e.Trees, path) {
		audience := store.AudienceOf(file.audience)
		e.LoggedTrees = treesBeside(e.Trees, path, audience)
		shown := redact(e, audience)
		if err := appendTo(c, dir, shown, file); err != nil {
			return err
		}
		shortened = shortened || shown.Shortened
	}
	if !shortened {
		return nil
	}
	return appendTo(c, dir, e, privateFile())
}

// A logFile is the one of a writer's files that certain people can read.
type logFile struct {
	suffix string
	perm   uint32
	gate   *store.Gate
	// audience is a folder that all its readers can reach.
	audience string
}

func privateFile() logFile { return logFile{suffix: ".private.jsonl", perm: 0o600} }

// sharedFiles returns a file for the people of each tree. Those who reach a store outside a closed tree get nothing of it.
func sharedFiles(trees []string, storePath string) (files []logFile) {
	open := logFile{suffix: ".jsonl", perm: 0o644, audience: fsys.Join(storePath, logFolder)}
	for _, tree := range fsys.Outermost(trees) {
		file := open
		if gate, exists := store.GateOf(tree, storePath); exists {
			file = logFile{suffix: "." + gate.Key() + ".jsonl", perm: 0o644, gate: &gate, audience: gate.Path}
		}
		if !slices.ContainsFunc(files, func(f logFile) bool { return f.audience == file.audience }) {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return []logFile{open}
	}
	return files
}

func appendTo(c *account.Caller, dir int, e Event, file logFile) error {
	record, err := encode(e)
	if err != nil {
		return err
	}
	open := func(stem string) (*os.File, error) {
		return store.OpenOwnFile(dir, store.OwnFile{UID: c.ActingUID(), Name: stem + file.suffix, Perm: file.perm, Gate: file.gate, Header: header}, unix.O_APPEND)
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

package audit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// An OldFile is the log of one account and host for a month that is past.
type OldFile struct {
	Path   text.Name `json:"path"`
	UID    uint32    `json:"uid"`
	Events int64     `json:"events"`
	Bytes  int64     `json:"bytes"`
}

// An Expiry removes the logs of whole months. Files are only appended to, so nothing less can go safely.
type Expiry struct {
	// Caller may remove their own files, or as root everyone's.
	Caller *account.Caller
	// Before is the start of the first month that stays.
	Before time.Time
	DryRun bool
}

// MonthOf returns the start of the month whose files hold the events of t.
func MonthOf(t time.Time) time.Time {
	t = t.UTC()
	return time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)
}

// WithPersonalStores returns the stores, and everyone's personal ones beside them.
func WithPersonalStores(c *account.Caller, stores []string) (all []string) {
	_ = store.WithGroupsFor(c, stores, func() error {
		all = withPersonalStores(c, stores)
		return nil
	})
	return distinct(append(all, stores...))
}

// Run expires the log of one store or state folder. It returns the files that it has
// removed, or in a dry run would, and why each other file of those months stays.
func (x Expiry) Run(storePath string) (removed []OldFile, failures []error) {
	folder := fsys.Join(storePath, logFolder)
	var names []string
	err := store.RetryIfSquashed(x.Caller, folder, func() (err error) {
		names, err = logNames(storePath)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		failures = append(failures, fmt.Errorf("cannot read %s: %s", text.Word(folder), text.Cause(err)))
	}
	r := newReader(false)
	for _, name := range names {
		if month, _, ok := parseFileName(name); !ok || !month.Before(x.Before) {
			continue
		}
		var file OldFile
		err := x.retryAsOwner(folder, name, func() (err error) {
			file, err = x.remove(r, storePath, name)
			return err
		})
		if err == nil {
			removed = append(removed, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, fmt.Errorf("cannot remove %s: %s", text.Word(fsys.Join(folder, name)), text.Cause(err)))
		}
	}
	return removed, failures
}

// retryAsOwner runs do, and if that is denied to a root whom NFS squashes, again as the owner of the file.
// The folder is sticky, so no other account would do.
func (x Expiry) retryAsOwner(folder, name string, do func() error) error {
	if err := do(); !errors.Is(err, fs.ErrPermission) || x.Caller.ActingUID() != 0 {
		return err
	}
	way := store.IDsToReach(x.Caller, folder)
	var dir, file fsys.Stat
	if err := store.RunAs(x.Caller, way, func() (err error) {
		if dir, err = fsys.Lstat(folder); err == nil {
			file, err = fsys.Lstat(fsys.Join(folder, name))
		}
		return err
	}); err != nil {
		return err
	}
	groups := slices.Concat([]int{int(dir.GID), int(file.GID)}, way.Groups)
	return store.RunAs(x.Caller, credentials.Credentials{UID: file.UID, Groups: groups}, do)
}

func (x Expiry) remove(r *reader, storePath, name string) (OldFile, error) {
	dir, err := store.OpenFolder(storePath, logFolder)
	if err != nil {
		return OldFile{}, err
	}
	defer fsys.Close(dir)
	st, err := fsys.LstatAt(dir, name)
	switch {
	case err != nil:
		return OldFile{}, err
	case !st.IsRegular():
		return OldFile{}, errors.New("not a regular file")
	case x.Caller.EUID != 0 && st.UID != x.Caller.EUID:
		return OldFile{}, errors.New("only " + account.UserName(st.UID) + " and root may")
	}
	events, err := x.count(r, dir, name)
	if err != nil {
		return OldFile{}, err
	}
	if x.DryRun {
		err = fsys.Access(dir, ".", unix.W_OK|unix.X_OK)
	} else {
		err = fsys.Unlink(dir, name)
	}
	return OldFile{text.Name(fsys.Join(storePath, logFolder+"/"+name)), st.UID, events, st.Size}, err
}

// count returns the number of events in a file, and fails if one has to stay. A name proves nothing: whoever owns
// the folder can rename a colleague's file. The file is closed on return, or NFS would keep it under a hidden name.
func (x Expiry) count(r *reader, dir int, name string) (events int64, err error) {
	file, st, err := fsys.OpenFileAt(dir, name, unix.O_RDONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	lines := r.lines(io.LimitReader(file, st.Size))
	var e Event
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			continue
		}
		switch err := decodeInto(lines.Bytes(), &e); {
		case errors.Is(err, errNewer):
			return 0, err
		case err != nil: // a torn line
		case !e.Time.Before(x.Before):
			return 0, errors.New("it holds an event of " + e.Time.Format(time.DateOnly))
		default:
			events++
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return 0, errors.New("it holds a line too long for a log")
	}
	return events, lines.Err()
}

// Describe turns e into the record that these files have been removed.
func (x Expiry) Describe(e Event, removed []OldFile) Event {
	e.Outcome, e.Reason = Expired, "logs from before "+x.Before.Format(time.DateOnly)
	for _, file := range removed {
		e.Files, e.Bytes = e.Files+1, e.Bytes+file.Bytes
		e.Targets = append(e.Targets, Target{Kind: "expire", Path: file.Path})
	}
	return e
}

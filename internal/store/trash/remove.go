package trash

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
)

// A removeError names what could not be deleted.
type removeError struct {
	path  string
	cause error
}

func (e *removeError) Unwrap() error { return e.cause }

func (e *removeError) Error() string {
	return "cannot remove " + text.Quote(e.path) + ": " + text.Cause(e.cause)
}

// remove is removeAll for an entry of one of the part's own folders.
func (p *part) remove(ctx context.Context, fd int, name string, progress *atomic.Int64) error {
	err := p.retryAsOwner(func() error { return removeAll(ctx, p.caller, fd, name, progress) })
	if !isDenial(err) || !p.squashed {
		return err
	}
	// A removed tree holds its colleagues' trash, which is closed to the part's owner.
	var st fsys.Stat
	if err := p.retryAsOwner(func() (err error) { st, err = fsys.Fstat(fd); return err }); err != nil {
		return err
	}
	if p.removeAsOwners(ctx, fd, st, name, progress) != nil {
		return err
	}
	return nil
}

// removeAsOwners is removeAll for a squashed root, which empties each folder as its owner. dir describes fd.
func (p *part) removeAsOwners(ctx context.Context, fd int, dir fsys.Stat, name string, progress *atomic.Int64) error {
	as := func(owner fsys.Stat, do func() error) error {
		return store.RunAs(p.caller, credentials.Credentials{UID: owner.UID, Groups: []int{int(owner.GID), int(dir.GID)}}, do)
	}
	var st fsys.Stat
	sub := -1
	defer func() { fsys.Close(sub) }()
	err := as(dir, func() (err error) {
		if st, err = fsys.LstatAt(fd, name); err == nil && st.IsDir() {
			sub, err = fsys.OpenPathAt(fd, name)
		} else if err == nil {
			progress.Add(1)
			err = fsys.Unlink(fd, name)
		}
		return err
	})
	switch {
	case err != nil || sub < 0:
		return err
	case !st.SameMount(dir):
		return errMountPoint
	}
	var names []string
	err = as(st, func() (err error) {
		names, err = fsys.NamesAt(sub, ".")
		return err
	})
	for _, name := range names {
		err = cmp.Or(ctx.Err(), p.removeAsOwners(ctx, sub, st, name, progress), err)
	}
	return cmp.Or(err, as(dir, func() error { return fsys.Rmdir(fd, name) }))
}

// removeAll deletes an entry and all beneath it, in parallel. It follows no link
// and enters no mount. Its error is the first failure, and wraps the cause.
func removeAll(ctx context.Context, c *account.Caller, fd int, name string, progress *atomic.Int64) error {
	if progress == nil {
		progress = new(atomic.Int64)
	}
	// Deleting from a folder while listing it makes some file systems skip entries.
	for {
		before := progress.Load()
		err := removeOnce(ctx, c.ActingUID(), fd, name, progress)
		if !errors.Is(err, unix.ENOTEMPTY) || progress.Load() == before {
			return err
		}
	}
}

var errMountPoint = errors.New("another file system is mounted there")

func removeOnce(ctx context.Context, uid uint32, fd int, name string, progress *atomic.Int64) error {
	var first error
	var once sync.Once
	check := func(path func() string, err error) bool {
		if err != nil && !errors.Is(err, unix.ENOENT) {
			once.Do(func() {
				top, _ := fsys.PathOf(fd)
				first = &removeError{fsys.Join(top, path()), err}
			})
		}
		return err == nil
	}
	self := func() string { return name }
	home, err := fsys.Fstat(fd)
	if !check(self, err) {
		return first
	}
	if st, err := fsys.LstatAt(fd, name); err != nil || !st.IsDir() {
		if check(self, fsys.Unlink(fd, name)) {
			progress.Add(1)
		}
		return first
	}
	type dir = walk.Dir[struct{}]
	err = walk.At(ctx, fd, name, walk.Visitor[struct{}]{
		NamesOnly: true,
		Enter: func(d *dir) bool {
			if d.Stat.Mount != home.Mount || (d.Stat.Mount == 0 && d.Stat.Dev != home.Dev) {
				return check(d.Path, errMountPoint)
			}
			if uid != 0 && d.Stat.UID == uid && d.Stat.Mode&0o700 != 0o700 {
				parent := fd
				if d.Parent != nil {
					parent = d.Parent.FD
				}
				_ = unix.Fchmodat(parent, d.Name, 0o700, 0) // what then fails is reported
			}
			return true
		},
		Entries: func(d *dir, entries []walk.Entry) {
			var removed int64
			for _, e := range entries {
				if err := fsys.Unlink(d.FD, e.Name); err == nil {
					removed++
				} else {
					check(func() string { return fsys.Join(d.Path(), e.Name) }, err)
				}
			}
			progress.Add(removed)
		},
		Error: func(d *dir, _ string, err error) { check(d.Path, err) },
		Leave: func(d *dir, parent int) { check(d.Path, fsys.Rmdir(parent, d.Name)) },
	})
	return errors.Join(first, err)
}

package trash

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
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

// remove is removeAll for entries of one of the part's own folders.
//
// Colleagues can move things into a bin, so there root deletes with the owner's rights, unless it was given the operation's id.
func (p *part) remove(ctx context.Context, fd int, names []string, progress *atomic.Int64) error {
	trusted := p.binName() == "" || p.isNamed
	as := p.asOwner
	if trusted {
		as = p.retryAsOwner
	}
	err := as(func() (first error) {
		for _, name := range names {
			first = cmp.Or(first, ctx.Err(), removeAll(ctx, p.caller, fd, name, progress))
		}
		return first
	})
	actedAsOwner := p.caller.ActingUID() == 0 && p.uid != 0 && (p.squashed || !trusted)
	if !isDenial(err) || !actedAsOwner {
		return err
	}
	// A removed tree holds its colleagues' trash, which is closed to the part's owner.
	var st fsys.Stat
	if err := p.retryAsOwner(func() (err error) { st, err = fsys.Fstat(fd); return err }); err != nil {
		return err
	}
	owner := credentials.Credentials{UID: p.uid, Groups: p.ownerGroups()}
	for _, name := range names {
		if failure := (ownerSwitcher{p, trusted, progress}).remove(ctx, emptied{fd, filesName, st, owner, owner}, name); failure != nil && !errors.Is(failure, unix.ENOENT) {
			return err
		}
	}
	return nil
}

// An ownerSwitcher deletes for root, under the ids of the people whose stores lie in what is deleted.
type ownerSwitcher struct {
	*part
	// everywhere has it empty every folder as its owner, which a squashed root needs to get its usual rights.
	everywhere bool
	progress   *atomic.Int64
}

// emptied is an open folder that is being emptied.
type emptied struct {
	fd   int
	name string
	stat fsys.Stat
	// by are the ids that empty it, and beneath those that empty the folders in it.
	by, beneath credentials.Credentials
}

// enter chooses the ids for a folder. Anyone can give a folder a store's name, and move another into it. But
// only its owner can make it sticky, or move it while it is closed to others, as an account's folder is.
func (o ownerSwitcher) enter(parent emptied, name string, st fsys.Stat) emptied {
	sub := emptied{-1, name, st, parent.beneath, parent.beneath}
	owner := credentials.Credentials{UID: st.UID, Groups: []int{int(st.GID), int(parent.stat.GID)}}
	inStore, sticky := reserved.IsStore(parent.name), st.Mode&unix.S_ISVTX != 0
	isAccount := strings.TrimPrefix(name, ownerPrefix) == strconv.FormatUint(uint64(st.UID), 10) && st.Mode&0o022 == 0
	isShared := reserved.IsStore(name) || inStore || parent.name == "requests"
	switch {
	case o.everywhere, inStore && isAccount:
		owner.Groups = append(owner.Groups, parent.beneath.Groups...)
		sub.by, sub.beneath = owner, owner
	case isShared && sticky:
		sub.by = owner
	}
	return sub
}

func (o ownerSwitcher) remove(ctx context.Context, parent emptied, name string) error {
	sub := emptied{fd: -1}
	defer func() { fsys.Close(sub.fd) }()
	err := store.RunAs(o.caller, parent.by, func() error {
		st, err := fsys.LstatAt(parent.fd, name)
		if err == nil && st.IsDir() {
			sub = o.enter(parent, name, st)
			sub.fd, err = fsys.OpenPathAt(parent.fd, name)
		} else if err == nil {
			if err = fsys.Unlink(parent.fd, name); err == nil {
				o.progress.Add(1)
			}
		}
		return err
	})
	switch {
	case err != nil || sub.fd < 0:
		return err
	case !sub.stat.SameMount(parent.stat):
		return errMountPoint
	}
	var names []string
	err = store.RunAs(o.caller, sub.by, func() (err error) {
		names, err = fsys.NamesAt(sub.fd, ".")
		return err
	})
	for _, name := range names {
		err = cmp.Or(ctx.Err(), o.remove(ctx, sub, name), err)
	}
	return cmp.Or(err, store.RunAs(o.caller, parent.by, func() error { return fsys.Rmdir(parent.fd, name) }))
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
	if fsys.Unlink(fd, name) == nil {
		progress.Add(1)
		return nil
	}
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

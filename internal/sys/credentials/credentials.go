// Package credentials lets root do a piece of work with another account's rights.
//
// On Linux only the goroutine that does the work changes, so other work in the process keeps its
// own rights. A goroutine that it starts must therefore be wrapped in Inherit.
package credentials

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// Nobody is the id that an NFS server gives to a client's root.
const Nobody = 65534

// Credentials are the ids that the kernel checks. The first group is the primary one.
type Credentials struct {
	UID    uint32
	Groups []int
}

var (
	// assumed maps each thread that is inside Run to its Credentials, and running counts them.
	assumed sync.Map
	running atomic.Int32
)

// Assumed returns the credentials of the innermost Run that the calling goroutine is in, if any.
func Assumed() (Credentials, bool) {
	if running.Load() == 0 {
		return Credentials{}, false
	}
	// A goroutine outside Run must not move to another thread between the two calls.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	stored, _ := assumed.Load(threadID())
	c, ok := stored.(Credentials)
	return c, ok
}

// Run calls do with c as the effective ids. Only root can, and not while it acts as someone else.
func (c Credentials) Run(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if syscall.Geteuid() != 0 { // the return to root below would raise this goroutine's rights
		return fmt.Errorf("cannot act as user %d: %w", c.UID, syscall.EPERM)
	}
	c.Groups = distinct(c.Groups) // NFS passes on only the first 16
	outer, nested := Assumed()
	groups, err := syscall.Getgroups()
	if err != nil {
		return err
	}
	gid := syscall.Getegid()
	defer func() {
		if err := errors.Join(setUser(0), setGroups(gid, groups)); err != nil {
			panic("cannot return to root: " + err.Error())
		}
	}()
	if err := errors.Join(setGroups(c.Groups[0], c.Groups), setUser(c.UID)); err != nil {
		return fmt.Errorf("cannot act as user %d: %w", c.UID, err)
	}
	running.Add(1)
	defer running.Add(-1)
	assumed.Store(threadID(), c)
	if nested {
		defer assumed.Store(threadID(), outer)
	} else {
		defer assumed.Delete(threadID())
	}
	return do()
}

// Inherit returns job in a form that has the calling goroutine's rights on any other goroutine.
func Inherit(job func()) func() {
	c, ok := Assumed()
	if !ok || !perThread {
		return job
	}
	return func() {
		if err := c.Run(func() error { job(); return nil }); err != nil {
			panic(err) // the same change has just worked, and the job must not run as root
		}
	}
}

func distinct(groups []int) (kept []int) {
	for _, gid := range groups {
		if !slices.Contains(kept, gid) {
			kept = append(kept, gid)
		}
	}
	if len(kept) == 0 {
		return []int{Nobody}
	}
	return kept
}

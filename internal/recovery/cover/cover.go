// Package cover tells the preview which files are in a verified backup.
//
// It reads only the records that drills left, never a backup. A file is covered
// if a drill that still counts saw it at this path in exactly this state.
// Nothing here blocks: what does not answer in time gives no cover.
package cover

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

const (
	// routeWait is all that a dead share costs a command which names no path in it.
	routeWait  = 500 * time.Millisecond
	recordWait = 2500 * time.Millisecond
)

// Cover answers for the paths that it was loaded with, and all beneath them.
type Cover struct {
	ready   chan struct{}
	named   bool     // a live folder is related to the paths by its name alone
	backups []backup // the related ones; set before ready closes
}

// backup is what one backup's record says about the paths.
type backup struct {
	routes  []string // the paths at which its live folder appears
	keys    []record.Key
	warning string
}

// Load starts to read the records for paths, which are physical, and returns at once.
func Load(caller *account.Caller, pol *policy.Policy, paths []string) *Cover {
	return load(caller, pol.Backups(), paths, record.Load)
}

type loader func(*account.Caller, policy.Backup, []string, time.Time) (record.Found, error)

func load(caller *account.Caller, declared []policy.Backup, paths []string, read loader) *Cover {
	c := &Cover{ready: make(chan struct{})}
	if len(declared) == 0 {
		close(c.ready)
		return c
	}
	c.named = slices.ContainsFunc(declared, func(b policy.Backup) bool { return len(beneath([]string{b.Of}, paths)) > 0 })
	folders := sync.OnceValue(func() map[string]fsys.Stat { return foldersAbove(paths) })
	all := make([]backup, len(declared))
	var group sync.WaitGroup
	for i, b := range declared {
		group.Go(func() { all[i] = consult(caller, b, paths, folders, read) })
	}
	go func() {
		group.Wait()
		c.backups = slices.DeleteFunc(all, func(b backup) bool { return b.routes == nil })
		close(c.ready)
	}()
	return c
}

func consult(caller *account.Caller, b policy.Backup, paths []string, folders func() map[string]fsys.Stat, read loader) backup {
	routes, answered := timeout.Run(context.Background(), routeWait, func() []string { return routesTo(b.Of, folders) })
	if !answered {
		routes = []string{b.Of}
	}
	rels := beneath(routes, paths)
	if len(rels) == 0 {
		return backup{}
	}
	name := text.Safe(b.Name) + ": "
	result, answered := timeout.Run(context.Background(), recordWait, func() backup {
		now := time.Now()
		found, err := read(caller, b, rels, now)
		if err != nil {
			return backup{warning: name + "cannot read its record: " + text.Cause(err)}
		}
		if state, phrase := record.Judge(b, found.Record, now); state != record.Verified {
			return backup{warning: name + phrase}
		}
		return backup{keys: found.Keys}
	})
	if !answered {
		result.warning = name + "its record did not answer in time"
	}
	result.routes = routes
	return result
}

// Ready is closed when the records are read, and after three seconds at the latest.
func (c *Cover) Ready() <-chan struct{} { return c.ready }

func (c *Cover) loaded() []backup {
	select {
	case <-c.ready:
		return c.backups
	default:
		return nil
	}
}

// Applies reports whether a backup is declared for any of the paths. One that
// is reached through a link or a bind mount is noticed only once Ready.
func (c *Cover) Applies() bool { return c.named || len(c.loaded()) > 0 }

// Covered reports whether the file at path, in the state st, is in a verified
// backup. It is false until Ready, and safe for concurrent use.
func (c *Cover) Covered(path string, st fsys.Stat) bool {
	for _, b := range c.loaded() {
		for _, route := range b.routes {
			if len(b.keys) == 0 || !fsys.Within(path, route) {
				continue
			}
			key := record.KeyOf(relative(path, route), st.Ino, st.Size, st.Mtime.UnixNano(), st.Ctime.UnixNano())
			if _, found := slices.BinarySearch(b.keys, key); found {
				return true
			}
		}
	}
	return false
}

// Warnings returns a line, safe to print, for each backup that gives no cover. It is empty until Ready.
func (c *Cover) Warnings() []string {
	var lines []string
	for _, b := range c.loaded() {
		if b.warning != "" {
			lines = append(lines, b.warning)
		}
	}
	return lines
}

func relative(path, dir string) string { return strings.TrimPrefix(path[len(dir):], "/") }

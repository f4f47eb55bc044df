// Package cover tells the preview which files are in a verified backup.
//
// It reads only the records that drills left, never a backup. A file is covered
// if a drill that still counts saw it at this path in exactly this state.
// Nothing here blocks: what does not answer in time covers nothing.
package cover

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

const (
	// aliasWait is all that a dead share costs a command which names no path in it.
	aliasWait  = 500 * time.Millisecond
	recordWait = 2500 * time.Millisecond
)

// Cover answers for the paths that it was loaded with, and all beneath them.
type Cover struct {
	ready         chan struct{}
	relatedByName bool     // a live folder is related to the paths by its name alone
	backups       []backup // the related ones; set before ready closes
}

// backup is what one backup's record says about the paths.
type backup struct {
	aliases []string // the paths at which its live folder appears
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
	c.relatedByName = slices.ContainsFunc(declared, func(b policy.Backup) bool { return len(pathsInside([]string{b.Of}, paths)) > 0 })
	folders := sync.OnceValue(func() map[string]fsys.Stat { return foldersAbove(paths) })
	all := make([]backup, len(declared))
	var group sync.WaitGroup
	for i, b := range declared {
		group.Go(credentials.Inherit(func() { all[i] = loadBackup(caller, b, paths, folders, read) }))
	}
	go func() {
		group.Wait()
		c.backups = slices.DeleteFunc(all, func(b backup) bool { return b.aliases == nil })
		close(c.ready)
	}()
	return c
}

func loadBackup(caller *account.Caller, b policy.Backup, paths []string, folders func() map[string]fsys.Stat, read loader) backup {
	aliases, answered := timeout.Run(context.Background(), aliasWait, func() []string { return aliasesOf(b.Of, folders) })
	if !answered {
		aliases = []string{b.Of}
	}
	rels := pathsInside(aliases, paths)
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
	result.aliases = aliases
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
func (c *Cover) Applies() bool { return c.relatedByName || len(c.loaded()) > 0 }

// Covered reports whether the file at path, in the state st, is in a verified
// backup. It is false until Ready, and safe for concurrent use.
func (c *Cover) Covered(path string, st fsys.Stat) bool {
	for _, b := range c.loaded() {
		for _, alias := range b.aliases {
			if len(b.keys) == 0 || !fsys.Within(path, alias) {
				continue
			}
			key := record.KeyOf(relative(path, alias), st.Ino, st.Size, st.Mtime.UnixNano(), st.Ctime.UnixNano())
			if _, found := slices.BinarySearch(b.keys, key); found {
				return true
			}
		}
	}
	return false
}

// Warnings returns a line, safe to print, for each backup that covers nothing. It is empty until Ready.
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

// foldersAbove describes the folders that hold paths, up to the root.
func foldersAbove(paths []string) map[string]fsys.Stat {
	// A lone folder may itself be a mount of a live folder. Of many operands, none is worth a stat.
	const maxOperands = 64
	folders := map[string]fsys.Stat{}
	for _, path := range paths {
		if len(paths) > maxOperands {
			path, _ = fsys.Split(path)
		}
		for _, seen := folders[path]; !seen; _, seen = folders[path] {
			folders[path], _ = fsys.Lstat(path)
			path, _ = fsys.Split(path)
		}
	}
	return folders
}

// aliasesOf returns the paths at which the folder live appears: as written, with
// its links resolved, and as any of folders that is a bind mount of it.
func aliasesOf(live string, folders func() map[string]fsys.Stat) []string {
	aliases := []string{live}
	if resolved, err := fsys.Resolve(live); err == nil {
		aliases = append(aliases, resolved)
	}
	if st, err := fsys.Follow(live); err == nil {
		for path, folder := range folders() {
			if folder.Same(st) {
				aliases = append(aliases, path)
			}
		}
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

// pathsInside returns what paths hold of a live folder, relative to it. The empty string is all of it.
func pathsInside(aliases, paths []string) (rels []string) {
	for _, alias := range aliases {
		for _, path := range paths {
			if fsys.Within(alias, path) {
				return []string{""}
			}
			if fsys.Within(path, alias) {
				rels = append(rels, relative(path, alias))
			}
		}
	}
	return rels
}

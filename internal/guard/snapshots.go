package guard

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/recovery/backup"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A SnapshotCopy is a file or a folder that a snapshot can give back.
type SnapshotCopy struct {
	backup.Mirror
	// Source is the snapshot's copy of Path, and goes to Dest.
	Path, Source, Dest string
}

// FindInSnapshots returns, for each of wanted, the newest copies that the policy's snapshot folders have.
// Of a folder that exists those are the things it lacks, unless they go elsewhere or beside it.
func (t Trash) FindInSnapshots(ctx context.Context, wanted []trash.Wanted, o trash.RestoreOptions) [][]SnapshotCopy {
	mirrors := slices.DeleteFunc(backup.Mirrors(t.Policy), func(m backup.Mirror) bool {
		return !o.Before.IsZero() && !m.Time.Before(o.Before)
	})
	found := make([][]SnapshotCopy, len(wanted))
	for i, w := range wanted {
		found[i] = newestCopies(mirrors, w.Path, w.Folder(), o)
		if len(found[i]) > 0 || w.Glob == nil {
			continue
		}
		for _, path := range matchesIn(ctx, mirrors, w.Glob) {
			found[i] = append(found[i], newestCopies(mirrors, path, w.Glob.Root, o)...)
		}
	}
	return found
}

func matchesIn(ctx context.Context, mirrors []backup.Mirror, g *trash.Glob) []string {
	matches := map[string]bool{}
	for _, m := range mirrors {
		start := g.Root
		if fsys.Within(m.Of, g.Root) {
			start = m.Of
		}
		if copyOfStart, st, found := m.Find(start); found && st.IsDir() {
			for _, path := range g.Expand(ctx, start, copyOfStart) {
				matches[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(matches))
}

// newestCopies looks in the first mirror that has anything to give for path. o.To stands in for base.
func newestCopies(mirrors []backup.Mirror, path, base string, o trash.RestoreOptions) []SnapshotCopy {
	dest := path
	if o.To != "" {
		dest = mounts.Rebase(path, base, o.To)
	}
	for _, m := range mirrors {
		source, st, found := m.Find(path)
		if !found {
			continue
		}
		whole := SnapshotCopy{m, path, source, dest}
		if o.KeepBoth && fsys.Exists(dest) {
			whole.Dest = trash.NameBeside(dest, st.IsDir(), nil)
		}
		if copies := whole.missing(); len(copies) > 0 {
			return copies
		}
	}
	return nil
}

// missing returns the outermost parts of c whose destinations are vacant.
func (c SnapshotCopy) missing() (parts []SnapshotCopy) {
	now, err := fsys.Lstat(c.Dest)
	if err != nil {
		return []SnapshotCopy{c}
	}
	if !now.IsDir() {
		return nil
	}
	var names []string
	_ = fsys.At(c.Source, func(fd int, rest string) (err error) { // a file, or a closed folder, has nothing to add
		names, err = fsys.NamesAt(fd, rest)
		return err
	})
	slices.Sort(names)
	for _, name := range names {
		if !reserved.IsName(name) && !reserved.IsSnapshots(name) {
			inner := SnapshotCopy{c.Mirror, fsys.Join(c.Path, name), fsys.Join(c.Source, name), fsys.Join(c.Dest, name)}
			parts = append(parts, inner.missing()...)
		}
	}
	return parts
}

// RestoreSnapshots makes the copies with the caller's own rights, overwriting nothing, and logs that.
func (t Trash) RestoreSnapshots(ctx context.Context, copies []SnapshotCopy, o trash.RestoreOptions) (r trash.Result) {
	var arrived []SnapshotCopy
	for _, c := range copies {
		counted := c.Source
		if !o.DryRun {
			counted = c.Dest
			existed := fsys.Exists(c.Dest)
			if err := trash.CopyIn(t.Caller, c.Source, c.Dest, o.To == ""); err != nil {
				r.Conflicts = append(r.Conflicts, trash.ConflictAt(c.Dest, err))
			}
			if existed {
				continue
			}
		}
		if st, err := fsys.Lstat(counted); err == nil {
			size := effect.Count(ctx, counted, st)
			r.Restored, r.Files, r.Bytes = append(r.Restored, text.Name(c.Dest)), r.Files+size.Files, r.Bytes+size.Bytes
			arrived = append(arrived, c)
		}
	}
	if len(arrived) > 0 && !o.DryRun {
		t.logSnapshots(arrived, r)
	}
	return r
}

func (t Trash) logSnapshots(copies []SnapshotCopy, r trash.Result) {
	e := t.Job.NewEvent(t.Caller)
	e.Outcome, e.Files, e.Bytes = audit.Restored, r.Files, r.Bytes
	e.Reason = "copied from a snapshot of the backup " + copies[0].Backup
	if len(r.Conflicts) > 0 {
		e.Outcome = audit.Failed
	}
	disk := t.Policy.OnDisk()
	var hits []policy.Hit
	var paths []string
	for _, c := range copies {
		e.Targets = append(e.Targets, audit.Target{Kind: "restore", Path: text.Name(c.Dest)})
		hits, paths = append(hits, store.HitsAround(disk, c.Path)...), append(paths, c.Path)
	}
	e.Trees = audit.TreesOf(hits)
	stores := slices.DeleteFunc(store.PathsIn(t.Caller, store.WithAncestors(paths)), func(path string) bool { return !audit.HasLog(path) })
	if err := audit.Write(t.Caller, e, stores); err != nil {
		t.UI.Warn(fmt.Errorf("this command could not be logged: %w", err))
	}
}

package trash

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// An Entry is a file or a folder in the trash: an item, or something inside one.
// Its methods read with the caller's own rights, and may be called from any goroutine.
type Entry struct {
	Op   *Operation
	Item *Item
	// Path is where it was.
	Path     string
	Mode     uint32
	Modified time.Time
	// Files and Bytes are 0 for a folder inside an item, which has not been counted.
	Files, Bytes int64
}

// IsDir reports whether the entry is a folder.
func (e Entry) IsDir() bool { return e.Mode&unix.S_IFMT == unix.S_IFDIR }

// Location returns where the entry is now.
func (e Entry) Location() string { return e.Op.locationOf(e.Item, e.Path) }

// Entries returns the items that the operation holds, from its record alone.
func (op *Operation) Entries() (entries []Entry) {
	for _, it := range op.Items {
		if it.Holds() && !op.Purging {
			entries = append(entries, Entry{op, it, string(it.Path), it.Was.Mode, time.Unix(0, it.Was.Mtime), it.Files, it.Bytes})
		}
	}
	return entries
}

func (e Entry) describe(path string, st fsys.Stat) Entry {
	inner := Entry{Op: e.Op, Item: e.Item, Path: path, Mode: st.Mode, Modified: st.Mtime}
	if !st.IsDir() {
		inner.Files, inner.Bytes = 1, st.Size
	}
	return inner
}

// inFolder calls do with the folder that holds what was at path, opened through no link.
func (e Entry) inFolder(path string, do func(dir int, name string) error) error {
	folder, name := fsys.Split(e.Op.locationOf(e.Item, path))
	dir, err := fsys.OpenPhysical(folder)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	return do(dir, name)
}

// Lookup returns what was at path, which is the entry's or lies in it.
func (e Entry) Lookup(path string) (found Entry, err error) {
	if path == e.Path {
		return e, nil
	}
	err = e.inFolder(path, func(dir int, name string) error {
		st, err := fsys.LstatAt(dir, name)
		found = e.describe(path, st)
		return err
	})
	return found, err
}

// Open opens a regular file for reading.
func (e Entry) Open() (f *os.File, err error) {
	err = e.inFolder(e.Path, func(dir int, name string) error {
		f, _, err = fsys.OpenFileAt(dir, name, unix.O_RDONLY, 0)
		return err
	})
	return f, err
}

// Walk calls visit for each thing beneath a folder, one call at a time and in no order. It goes into
// the folders for which visit returns true. Its error is the first for a folder that cannot be read.
func (e Entry) Walk(ctx context.Context, visit func(Entry) (enter bool)) error {
	if !e.IsDir() {
		return nil
	}
	var mu sync.Mutex
	var failure error
	err := e.inFolder(e.Path, func(dir int, name string) error {
		return walk.At(ctx, dir, name, walk.Visitor[string]{
			Enter: func(d *walk.Dir[string]) bool {
				if d.Parent == nil {
					d.Data = e.Path
					return true
				}
				d.Data = fsys.Join(d.Parent.Data, d.Name)
				mu.Lock()
				defer mu.Unlock()
				return !reserved.IsName(d.Name) && visit(e.describe(d.Data, d.Stat))
			},
			Entries: func(d *walk.Dir[string], files []walk.Entry) {
				mu.Lock()
				defer mu.Unlock()
				for _, f := range files {
					visit(e.describe(fsys.Join(d.Data, f.Name), f.Stat))
				}
			},
			Error: func(_ *walk.Dir[string], _ string, err error) {
				mu.Lock()
				defer mu.Unlock()
				if failure == nil {
					failure = err
				}
			},
		})
	})
	if err != nil {
		return err
	}
	return failure
}

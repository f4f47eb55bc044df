package effect

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// Amount is an amount of files. Files counts all that is not a directory.
type Amount struct {
	Files, Bytes int64
	// Foreign is set if anything counted belongs to someone other than the caller.
	Foreign bool
	// Partial is set if the count was cut short or something could not be read.
	Partial bool
}

// Add adds o to a.
func (a *Amount) Add(o Amount) {
	*a = Amount{a.Files + o.Files, a.Bytes + o.Bytes, a.Foreign || o.Foreign, a.Partial || o.Partial}
}

// CountOptions adjusts a count.
type CountOptions struct {
	// UID is the caller, whose files are not Foreign.
	UID uint32
	// Writable makes a file that the caller cannot write an obstacle, as it is when rm would ask about it.
	Writable bool
	// MaxFiles, if positive, ends the count once it has counted more.
	MaxFiles int64
}

// Contents is what lies beneath the path of an effect. It also knows the folders that the real rm would
// remove whole, without a question or an error. Only those may go to the trash in one rename, since a
// rename can take what rm could not.
type Contents struct {
	Amount
	whole map[fileID]Amount
}

type fileID struct{ dev, ino uint64 }

// Whole returns what a directory holds, if rm would remove all of it. Beneath such
// a directory nothing more is known.
func (c *Contents) Whole(dir fsys.Stat) (Amount, bool) {
	t, ok := c.whole[fileID{dir.Dev, dir.Ino}]
	return t, ok
}

// Count returns the amount at path, which st describes.
func Count(ctx context.Context, path string, st fsys.Stat) Amount {
	return countContents(ctx, path, st, CountOptions{}).Amount
}

// countContents counts path, which st describes. Stores are not entered.
func countContents(ctx context.Context, path string, st fsys.Stat, o CountOptions) *Contents {
	c := counter{CountOptions: o}
	if !st.IsDir() {
		return &Contents{Amount: Amount{Files: 1, Bytes: st.Size, Foreign: st.UID != c.UID}}
	}
	c.contents.whole = map[fileID]Amount{}
	ctx, c.stop = context.WithCancel(ctx)
	defer c.stop()
	err := walk.Walk(ctx, []string{path}, walk.Visitor[*folderCount]{Enter: c.enter, Entries: c.entries, Leave: c.leave, Error: c.fail})
	c.contents.Files, c.contents.Bytes = c.files.Load(), c.bytes.Load()
	c.contents.Foreign, c.contents.Partial = c.foreign.Load(), c.unread.Load() || err != nil
	return &c.contents
}

// UnlinkError returns the error that uid would get for unlinking an entry of dir, apart
// from a lack of access to dir, or nil.
func UnlinkError(uid uint32, dir, entry *fsys.Stat) error {
	passesSticky := uid == 0 || uid == dir.UID || uid == entry.UID
	switch {
	case dir.Locked || entry.Locked, dir.Mode&unix.S_ISVTX != 0 && !passesSticky:
		return unix.EPERM
	case entry.Mount != dir.Mount, entry.Mount == 0 && entry.IsDir() && entry.Dev != dir.Dev:
		return unix.EBUSY
	}
	return nil
}

type counter struct {
	CountOptions
	stop            func()
	files, bytes    atomic.Int64
	foreign, unread atomic.Bool
	mu              sync.Mutex // guards the contents and every folder's whole
	contents        Contents
}

type folderCount struct {
	files, bytes atomic.Int64
	obstacle     atomic.Bool
	closed       bool // to the caller, who can therefore remove it only if it is empty
	whole        map[fileID]Amount
}

type dir = walk.Dir[*folderCount]

func (c *counter) enter(d *dir) bool {
	const full = unix.R_OK | unix.W_OK | unix.X_OK
	d.Data = &folderCount{}
	if d.Parent != nil && reserved.IsName(d.Name) {
		return false
	}
	if d.Stat.UID != c.UID {
		c.foreign.Store(true)
	}
	if d.Parent == nil {
		d.Data.closed = fsys.At(d.Name, func(fd int, rest string) error { return fsys.Access(fd, rest, full) }) != nil
		return true
	}
	d.Data.closed = fsys.Access(d.Parent.FD, d.Name, full) != nil
	if d.Parent.Data.closed || d.Stat.Dev != d.Parent.Stat.Dev || UnlinkError(c.UID, &d.Parent.Stat, &d.Stat) != nil {
		d.Parent.Data.obstacle.Store(true)
	}
	return true
}

func (c *counter) entries(d *dir, entries []walk.Entry) {
	var files, bytes int64
	obstacle := d.Data.closed
	for i := range entries {
		e := &entries[i]
		if reserved.IsName(e.Name) {
			continue
		}
		files, bytes = files+1, bytes+e.Stat.Size
		if e.Stat.UID != c.UID {
			c.foreign.Store(true)
		}
		obstacle = obstacle || c.wouldStopAt(d, e)
	}
	if obstacle {
		d.Data.obstacle.Store(true)
	}
	d.Data.files.Add(files)
	d.Data.bytes.Add(bytes)
	c.bytes.Add(bytes)
	if c.files.Add(files) > c.MaxFiles && c.MaxFiles > 0 {
		c.stop()
	}
}

// wouldStopAt reports whether rm would fail on an entry of d, or ask about it.
func (c *counter) wouldStopAt(d *dir, e *walk.Entry) bool {
	return UnlinkError(c.UID, &d.Stat, &e.Stat) != nil || (c.Writable && WriteProtected(c.UID, d.FD, e.Name, &e.Stat))
}

// WriteProtected reports whether rm and mv would call an entry write-protected for uid.
func WriteProtected(uid uint32, dirFD int, name string, st *fsys.Stat) bool {
	ownerWrites := st.UID == uid && st.Mode&unix.S_IWUSR != 0
	if uid == 0 || st.IsLink() || ownerWrites {
		return false
	}
	return fsys.Access(dirFD, name, unix.W_OK) != nil
}

func (c *counter) fail(d *dir, _ string, _ error) {
	c.unread.Store(true)
	if d.Data != nil {
		d.Data.obstacle.Store(true)
	}
}

func (c *counter) leave(d *dir, _ int) {
	t := Amount{Files: d.Data.files.Load(), Bytes: d.Data.bytes.Load()}
	whole := !d.Data.obstacle.Load() && (!d.Data.closed || !c.Writable)
	c.mu.Lock()
	defer c.mu.Unlock()
	into := c.contents.whole
	if d.Parent != nil {
		parent := d.Parent.Data
		parent.files.Add(t.Files)
		parent.bytes.Add(t.Bytes)
		if !whole {
			parent.obstacle.Store(true)
		}
		if parent.whole == nil {
			parent.whole = map[fileID]Amount{}
		}
		into = parent.whole
	}
	if whole {
		into[fileID{d.Stat.Dev, d.Stat.Ino}] = t
		return
	}
	maps.Copy(c.contents.whole, d.Data.whole)
}

// Count counts each effect of p. A file that lies beneath two of them is counted
// for the one that reaches it first.
func (p *Plan) Count(ctx context.Context, o CountOptions) []*Contents {
	counts := make([]*Contents, len(p.Effects))
	first := map[string]int{}
	limit, total := o.MaxFiles, int64(0)
	for i, e := range p.Effects {
		counts[i] = &Contents{}
		if _, repeated := first[e.Path]; repeated {
			continue
		}
		if j, nested := nearestAbove(first, p, e.Path); nested && p.Effects[j].Kind != Overwrite {
			continue
		}
		first[e.Path] = i
		if limit > 0 && total > limit && e.Stat.IsDir() {
			counts[i].Partial = true
			continue
		}
		counts[i] = countContents(ctx, e.Path, e.Stat, o)
		total += counts[i].Files
	}
	whole := make([]Amount, len(counts))
	for i, r := range counts {
		whole[i] = r.Amount
	}
	for path, i := range first {
		if j, nested := nearestAbove(first, p, path); nested && j > i {
			counts[j].Files, counts[j].Bytes = max(0, counts[j].Files-whole[i].Files), max(0, counts[j].Bytes-whole[i].Bytes)
		}
	}
	return counts
}

// nearestAbove finds the effect on the closest folder above path.
func nearestAbove(effects map[string]int, p *Plan, path string) (int, bool) {
	for path != "/" {
		path, _ = fsys.Split(path)
		if i, ok := effects[path]; ok && p.Effects[i].Stat.IsDir() {
			return i, true
		}
	}
	return 0, false
}

// AtStake sums the result of Count.
func (p *Plan) AtStake(counts []*Contents) (total Amount) {
	for i, e := range p.Effects {
		if !e.Replaces {
			total.Add(counts[i].Amount)
		}
	}
	return total
}

// Package survey counts what is beneath a target, and finds the folders that the
// real rm would remove whole, without a question or an error. Only those may go
// to the trash in one rename, since a rename can take what rm could not.
package survey

import (
	"context"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// Tally is an amount of files. Files counts all that is not a directory.
type Tally struct {
	Files, Bytes int64
	// Foreign is set if anything counted belongs to someone other than the caller.
	Foreign bool
	// Partial is set if the count was cut short or something could not be read.
	Partial bool
}

// Add adds o to t.
func (t *Tally) Add(o Tally) {
	*t = Tally{t.Files + o.Files, t.Bytes + o.Bytes, t.Foreign || o.Foreign, t.Partial || o.Partial}
}

// Options adjusts a survey.
type Options struct {
	// Writable makes a file that the caller cannot write an obstacle, as it is when rm would ask about it.
	Writable bool
	// MaxFiles, if positive, ends the survey once it has counted more.
	MaxFiles int64
}

// Report is the outcome of a survey.
type Report struct {
	Tally
	whole map[[2]uint64]Tally
}

// Whole returns what a directory holds, if rm would remove all of it. Beneath such
// a directory nothing more is known.
func (r *Report) Whole(dir fsys.Stat) (Tally, bool) {
	t, ok := r.whole[[2]uint64{dir.Dev, dir.Ino}]
	return t, ok
}

// Count returns the amount at path, which st describes.
func Count(ctx context.Context, path string, st fsys.Stat) Tally {
	return Run(ctx, path, st, Options{}).Tally
}

// Run surveys path, which st describes. Stores are not entered.
func Run(ctx context.Context, path string, st fsys.Stat, o Options) *Report {
	s := surveyor{Options: o, uid: uid()}
	if !st.IsDir() {
		return &Report{Tally: Tally{Files: 1, Bytes: st.Size, Foreign: st.UID != s.uid}}
	}
	s.report.whole = map[[2]uint64]Tally{}
	ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()
	err := walk.Walk(ctx, []string{path}, walk.Visitor[*folder]{Enter: s.enter, Entries: s.entries, Leave: s.leave, Error: s.fail})
	s.report.Files, s.report.Bytes = s.files.Load(), s.bytes.Load()
	s.report.Foreign, s.report.Partial = s.foreign.Load(), s.unread.Load() || err != nil
	return &s.report
}

var uid = sync.OnceValue(func() uint32 { return uint32(os.Geteuid()) })

// Removable returns the error that unlinking an entry of dir would give, apart
// from a lack of access to dir, or nil.
func Removable(dir, entry *fsys.Stat) error {
	switch me := uid(); {
	case dir.Locked || entry.Locked, dir.Mode&unix.S_ISVTX != 0 && me != 0 && me != dir.UID && me != entry.UID:
		return unix.EPERM
	case entry.Mount != dir.Mount || (entry.Mount == 0 && entry.IsDir() && entry.Dev != dir.Dev):
		return unix.EBUSY
	}
	return nil
}

type surveyor struct {
	Options
	uid             uint32
	stop            func()
	files, bytes    atomic.Int64
	foreign, unread atomic.Bool
	mu              sync.Mutex // guards the report and every folder's whole
	report          Report
}

type folder struct {
	files, bytes atomic.Int64
	obstacle     atomic.Bool
	closed       bool // to the caller, who can therefore remove it only if it is empty
	whole        map[[2]uint64]Tally
}

type dir = walk.Dir[*folder]

func (s *surveyor) enter(d *dir) bool {
	const full = unix.R_OK | unix.W_OK | unix.X_OK
	d.Data = &folder{}
	if d.Parent != nil && reserved.IsName(d.Name) {
		return false
	}
	if d.Stat.UID != s.uid {
		s.foreign.Store(true)
	}
	if d.Parent == nil {
		d.Data.closed = fsys.At(d.Name, func(fd int, rest string) error { return fsys.Access(fd, rest, full) }) != nil
		return true
	}
	d.Data.closed = fsys.Access(d.Parent.FD, d.Name, full) != nil
	if d.Parent.Data.closed || d.Stat.Dev != d.Parent.Stat.Dev || Removable(&d.Parent.Stat, &d.Stat) != nil {
		d.Parent.Data.obstacle.Store(true)
	}
	return true
}

func (s *surveyor) entries(d *dir, entries []walk.Entry) {
	var files, bytes int64
	obstacle := d.Data.closed
	for i := range entries {
		e := &entries[i]
		if reserved.IsName(e.Name) {
			continue
		}
		files, bytes = files+1, bytes+e.Stat.Size
		if e.Stat.UID != s.uid {
			s.foreign.Store(true)
		}
		obstacle = obstacle || Removable(&d.Stat, &e.Stat) != nil || (s.Writable && WriteProtected(d.FD, e.Name, &e.Stat))
	}
	if obstacle {
		d.Data.obstacle.Store(true)
	}
	d.Data.files.Add(files)
	d.Data.bytes.Add(bytes)
	s.bytes.Add(bytes)
	if s.files.Add(files) > s.MaxFiles && s.MaxFiles > 0 {
		s.stop()
	}
}

// WriteProtected reports whether rm and mv would call an entry write-protected.
func WriteProtected(dirFD int, name string, st *fsys.Stat) bool {
	if uid() == 0 || st.IsLink() || (st.UID == uid() && st.Mode&unix.S_IWUSR != 0) {
		return false
	}
	return fsys.Access(dirFD, name, unix.W_OK) != nil
}

func (s *surveyor) fail(d *dir, _ string, _ error) {
	s.unread.Store(true)
	if d.Data != nil {
		d.Data.obstacle.Store(true)
	}
}

func (s *surveyor) leave(d *dir, _ int) {
	t := Tally{Files: d.Data.files.Load(), Bytes: d.Data.bytes.Load()}
	whole := !d.Data.obstacle.Load() && (!d.Data.closed || !s.Writable)
	s.mu.Lock()
	defer s.mu.Unlock()
	into := s.report.whole
	if d.Parent != nil {
		parent := d.Parent.Data
		parent.files.Add(t.Files)
		parent.bytes.Add(t.Bytes)
		if !whole {
			parent.obstacle.Store(true)
		}
		if parent.whole == nil {
			parent.whole = map[[2]uint64]Tally{}
		}
		into = parent.whole
	}
	if whole {
		into[[2]uint64{d.Stat.Dev, d.Stat.Ino}] = t
		return
	}
	for key, sub := range d.Data.whole {
		s.report.whole[key] = sub
	}
}

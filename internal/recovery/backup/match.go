package backup

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
)

// fileState is what is known about a live file's copy.
type fileState uint8

const (
	pending   fileState = iota // new, changed or moved since the backup: neither a fault nor covered
	listed                     // the backup lists it as it is; covered unless reading shows otherwise
	undecided                  // only the bytes can tell; not covered until they are read
	equal                      // read back and equal
	doubtful                   // differs under an unchanged time, but may be another file that was moved here
	faulty
)

// file is a live file and its copy.
type file struct {
	rel         string
	live, saved *node // saved is nil when the backup has none
	dir         *folderPair
	state       fileState
	// maybeChanged says that the live file may have changed since the backup.
	maybeChanged bool
	// laterCtime says that its change time is later than its copy, as after a rename.
	laterCtime bool
	// suspicious marks a listed file that is worth reading before any sample.
	suspicious bool
	// wasDamaged says that the last drill found its copy damaged.
	wasDamaged bool
	read       bool
	fault      *Fault
}

// folderPair is a live folder and its copy.
type folderPair struct {
	parent      *folderPair
	rel         string
	live, saved *node
	// nearestSaved is the nearest folder, this or above, that the backup has.
	nearestSaved *folderPair
	// predatesBackup says that a folder which the backup lacks was here when it was made.
	predatesBackup bool
	// maybeMoved says that it may have been moved here since the backup.
	maybeMoved bool
	// inMovedFolder says that maybeMoved holds for it or a folder above it.
	inMovedFolder bool
	// files counts all beneath it, and matching those whose copy has their size and time.
	files, matching int
}

// matcher compares a live listing with a backup's. It touches no disk.
//
// A modification time can be set, and survives a move, so the argument rests on
// change times, which cannot: every edit, rename and new link advances them.
type matcher struct {
	taken, began  int64
	bulkChangeEnd int64 // change times up to this say nothing
	mtimeLimit    int64 // modification times past this are later than the backup
	now           time.Time
	wasWaiting    map[record.PathHash]time.Time

	files   []*file
	waiting map[record.PathHash]time.Time
}

func match(live, saved *node, snap snapshot, wasWaiting map[record.PathHash]time.Time, now time.Time) *matcher {
	m := &matcher{taken: snap.time.UnixNano(), began: snap.began.UnixNano(), now: now, wasWaiting: wasWaiting,
		waiting: map[record.PathHash]time.Time{}}
	m.bulkChangeEnd, m.mtimeLimit = endOfBulkChange(live, saved, m.taken), mtimeLimit(live, saved, m.taken)
	top := &folderPair{live: live, saved: saved, predatesBackup: true}
	top.nearestSaved = top
	m.matchFolder(top)
	allowForMoves(m.files, saved)
	return m
}

func (m *matcher) matchFolder(p *folderPair) {
	repairNames(p.live, p.saved)
	for _, live := range p.live.children {
		saved := p.saved.child(live.name)
		if live.kind == folder {
			sub := m.enter(p, live, saved)
			m.matchFolder(sub)
			p.files, p.matching = p.files+sub.files, p.matching+sub.matching
			continue
		}
		f := &file{rel: filepath.Join(p.rel, live.name), live: live, dir: p}
		switch {
		case saved != nil && saved.kind == live.kind:
			f.saved = saved
			m.compareMetadata(f)
		case live.kind == special:
			continue
		case m.predatesBackup(p, live) && live.mtime < min(m.listedAt(p.nearestSaved), m.mtimeLimit):
			f.setFault(Missing, "is missing from the backup")
			if saved != nil {
				f.setFault(Missing, fmt.Sprintf("is a %s, but a %s in the backup", live.kind, saved.kind))
			}
		}
		p.files++
		m.files = append(m.files, f)
	}
}

func (m *matcher) enter(p *folderPair, live, saved *node) *folderPair {
	sub := &folderPair{parent: p, rel: filepath.Join(p.rel, live.name), live: live, nearestSaved: p.nearestSaved, inMovedFolder: p.inMovedFolder}
	if saved != nil && saved.kind == folder {
		sub.saved, sub.nearestSaved, sub.predatesBackup = saved, sub, true
		sub.maybeMoved = min(live.ctime, p.live.ctime) > m.copiedAt(saved)
		sub.inMovedFolder = sub.inMovedFolder || sub.maybeMoved
		return sub
	}
	sub.predatesBackup = m.predatesBackup(p, live)
	if sub.predatesBackup || !p.predatesBackup {
		return sub
	}
	// A busy folder in a busy parent always looks newly arrived. Remembering it
	// keeps the backup from passing without it a second time.
	key := record.HashPath(fmt.Sprint(sub.rel, "\x00", live.ino, "\x00", live.btime))
	since, seen := m.wasWaiting[key]
	if !seen {
		since = m.now
	}
	if len(m.waiting) < record.MaxRemembered {
		m.waiting[key] = since
	}
	sub.predatesBackup = seen && since.UnixNano() < m.began
	return sub
}

// copiedAt returns the latest change time that does not put a live entry after its copy.
func (m *matcher) copiedAt(saved *node) int64 { return max(m.taken, saved.ctime, m.bulkChangeEnd) }

// listedAt returns how recent the backup's list of names in p is.
func (m *matcher) listedAt(p *folderPair) int64 {
	if p.saved.mtime == p.live.mtime {
		return m.copiedAt(p.saved) // no name came or went since
	}
	return max(m.taken, p.saved.mtime)
}

// predatesBackup reports whether the entry live was already in p when the backup was made.
func (m *matcher) predatesBackup(p *folderPair, live *node) bool {
	// An arrival advances the change time of both the entry and its folder.
	arrived := min(live.ctime, p.live.ctime)
	if p.inMovedFolder && live.kind != folder {
		arrived = live.ctime // it may have come along with a folder, and been edited since
	}
	above := p.nearestSaved
	// restic and a filer's snapshots keep a folder's change time. If it still stands, nothing has arrived.
	if above.saved.ctime == above.live.ctime && above.saved.mtime == above.live.mtime {
		return p.predatesBackup
	}
	// A job that copies for a while and then dates its folder cannot hold what came after it had passed by.
	duringJob := arrived >= m.began && arrived <= m.taken && min(arrived, above.live.mtime) > above.saved.mtime
	return p.predatesBackup && !duringJob && arrived < m.copiedAt(above.saved)
}

// compareMetadata decides what it can from sizes and times.
func (m *matcher) compareMetadata(f *file) {
	live, saved := f.live, f.saved
	sameSize := live.kind != regular || live.size == saved.size
	sameTime := equalTimes(live.mtime, saved.mtime)
	newer := !sameTime && live.mtime > saved.mtime
	modifiedSinceStart := live.mtime >= m.began
	modifiedLater := newer && modifiedSinceStart || live.mtime > m.mtimeLimit
	touched := modifiedLater || live.ctime > m.copiedAt(saved)
	// Under an unchanged modification time it is the backup that is wrong, whichever side changed: a
	// job that goes by size and time will never copy the file again. Only a coarse time can hide an edit.
	mayHideEdit := live.mtime != saved.mtime && modifiedSinceStart
	f.maybeChanged = touched && (!sameTime || mayHideEdit)
	f.laterCtime = live.ctime > max(m.taken, saved.ctime)
	timesAgree := !touched && !newer && !f.laterCtime
	if sameSize && sameTime {
		saved.stillAtPath = !f.dir.inMovedFolder
		f.dir.matching++
	}
	switch {
	case live.kind == special:
		f.state = listed
	case sameSize && timesAgree:
		f.state, f.suspicious = listed, !sameTime || !utf8.ValidString(f.rel)
	case sameSize && (!touched || !newer):
		f.state = undecided
	case f.maybeChanged:
		f.state = pending
	case newer:
		f.setFault(Outdated, "is an earlier version in the backup, though it last changed before the backup")
	case saved.size < live.size:
		f.setFault(Truncated, fmt.Sprintf("is truncated in the backup: %d of %d bytes", saved.size, live.size))
	default:
		f.setFault(Differs, fmt.Sprintf("has another size in the backup: %d bytes for %d", saved.size, live.size))
	}
}

func (f *file) setFault(kind FaultKind, what string) {
	f.state, f.fault = faulty, &Fault{Kind: kind, Files: 1, What: what}
}

func (f *file) hasFault(kind FaultKind) bool { return f.state == faulty && f.fault.Kind == kind }

// equalTimes allows for a backup that keeps times less finely, down to whole seconds.
func equalTimes(live, saved int64) bool {
	step := int64(1)
	for step < 1e9 && saved%(step*10) == 0 {
		step *= 10
	}
	return math.Abs(float64(live-saved)) < float64(step)
}

// sameCommandGap is how far apart two times may be and still belong to one command.
const sameCommandGap = int64(time.Second)

// eachCopy calls do for every regular file that both trees have.
func eachCopy(live, saved *node, do func(live, saved *node)) {
	for _, l := range live.children {
		switch s := saved.child(l.name); {
		case s == nil || s.kind != l.kind:
		case l.kind == folder:
			eachCopy(l, s, do)
		case l.kind == regular:
			do(l, s)
		}
	}
}

// mtimeLimit returns the modification time past which a file is newer than the backup,
// whenever its copy was written: a replica is written long after the state that it
// shows. There is none if the backup holds work from after its own date, which
// cp -a and rsync -a then only carried over from the live folder.
func mtimeLimit(live, saved *node, taken int64) int64 {
	limit := taken + 5*sameCommandGap
	eachCopy(live, saved, func(l, s *node) {
		if l.size == s.size && min(l.mtime, s.mtime) > taken {
			limit = math.MaxInt64
		}
	})
	return limit
}

// endOfBulkChange returns the end of an event after the backup that advanced the
// change times of most files without editing them, or 0. A chown -R, a touch of
// everything or a move to a new server would otherwise make any loss look like later work.
func endOfBulkChange(live, saved *node, taken int64) int64 {
	var unedited int
	var ctimes []int64
	eachCopy(live, saved, func(l, s *node) {
		if l.size == s.size && (l.mtime < s.mtime || equalTimes(l.mtime, s.mtime)) {
			unedited++
			if l.ctime > max(taken, s.ctime) {
				ctimes = append(ctimes, l.ctime)
			}
		}
	})
	if 2*len(ctimes) <= unedited || len(ctimes) < 2 {
		return 0
	}
	// The event is the run of change times around the middle one. Work that came later stands apart from it.
	slices.Sort(ctimes)
	end := len(ctimes) / 2
	for end+1 < len(ctimes) && ctimes[end+1]-ctimes[end] <= sameCommandGap {
		end++
	}
	return ctimes[end] + sameCommandGap
}

// signature is what a file keeps when its folder is moved.
type signature struct {
	name          string
	size, seconds int64
}

// signaturesOf returns n's signature with its name, and without.
func signaturesOf(n *node) (named, nameless signature) {
	nameless.seconds = n.mtime / 1e9
	if n.kind == regular {
		nameless.size = n.size
	}
	return signature{n.name, nameless.size, nameless.seconds}, nameless
}

// allowForMoves drops the faults of files that came to their path inside a folder that
// took another's place. That leaves no mark on them, and their folder's marks are also
// those of ordinary work or an undo. So it takes more: the backup has the file at
// a path that it may have left, or the folder was last renamed and is mostly
// unlike its copy. It does the same for those that were renamed over a lookalike.
func allowForMoves(files []*file, saved *node) {
	candidates := map[signature][]*node{}
	saved.eachFile(func(n *node) {
		if !n.stillAtPath {
			named, nameless := signaturesOf(n)
			candidates[named] = append(candidates[named], n)
			candidates[nameless] = append(candidates[nameless], n)
		}
	})
	for _, f := range files {
		if f.live.kind == special || !looksMoved(f, candidates) {
			continue
		}
		f.maybeChanged = true
		switch f.state {
		case faulty:
			f.state = pending
		case listed:
			f.state = undecided
		}
	}
}

func looksMoved(f *file, candidates map[signature][]*node) bool {
	savedElsewhere := func(s signature) bool {
		return slices.ContainsFunc(candidates[s], func(n *node) bool { return n != f.saved && equalTimes(f.live.mtime, n.mtime) })
	}
	named, nameless := signaturesOf(f.live)
	// Frames that were written in one tick are alike in size and time, and get renumbered.
	if f.laterCtime && savedElsewhere(nameless) {
		return true
	}
	return f.dir.inMovedFolder && (savedElsewhere(named) || inReplacedFolder(f))
}

func inReplacedFolder(f *file) bool {
	for p := f.dir; p != nil; p = p.parent {
		// A rename advances a folder's change time alone; a new entry advances both times.
		if p.maybeMoved && p.live.ctime != p.live.mtime && 2*p.matching <= p.files {
			return true
		}
	}
	return false
}

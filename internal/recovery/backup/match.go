package backup

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
)

// standing is what is known about a live file's copy.
type standing uint8

const (
	pending   standing = iota // new, changed or moved since the backup: no fault and no cover
	listed                    // the backup lists it as it is; covered unless reading shows otherwise
	undecided                 // only the bytes can tell; no cover until they have
	proven                    // read back and equal
	doubtful                  // differs under an unchanged time, but may be another file that was moved here
	faulty
)

// file is a live file and its copy.
type file struct {
	rel        string
	live, kept *node // kept is nil when the backup has none
	in         *pair
	standing   standing
	// blameless says that the live file may have changed since the backup.
	blameless bool
	// stamped says that its change time is later than its copy, as after a rename.
	stamped bool
	// odd marks a listed file that is worth reading before any sample.
	odd   bool
	read  bool
	fault *Fault
}

// pair is a live folder and its copy.
type pair struct {
	parent     *pair
	rel        string
	live, kept *node
	// held is the nearest folder, this or above, that the backup has.
	held *pair
	// inPlace says that a folder which the backup lacks was here when it was made.
	inPlace bool
	// movable says that it may have been moved here since the backup.
	movable bool
	// adrift says that it, or a folder above it, is movable.
	adrift bool
	// files counts all beneath it, and twins those whose copy has their size and time.
	files, twins int
}

// matcher holds a live listing against a backup's. It touches no disk.
//
// A modification time can be set, and survives a move, so the argument rests on
// change times, which cannot: every edit, rename and new link advances them.
type matcher struct {
	taken, began int64
	restamped    int64 // change times up to this say nothing
	horizon      int64 // modification times past this are later than the backup
	now          time.Time
	wasWaiting   map[record.PathHash]time.Time

	files   []*file
	waiting map[record.PathHash]time.Time
}

func match(live, kept *node, snap snapshot, wasWaiting map[record.PathHash]time.Time, now time.Time) *matcher {
	m := &matcher{taken: snap.time.UnixNano(), began: snap.began.UnixNano(), now: now, wasWaiting: wasWaiting,
		waiting: map[record.PathHash]time.Time{}}
	m.restamped, m.horizon = restampedUntil(live, kept, m.taken), horizon(live, kept, m.taken)
	top := &pair{live: live, kept: kept, inPlace: true}
	top.held = top
	m.matchFolder(top)
	excuseMoved(m.files, kept)
	return m
}

func (m *matcher) matchFolder(p *pair) {
	adoptNames(p.live, p.kept)
	for _, live := range p.live.children {
		kept := p.kept.child(live.name)
		if live.kind == folder {
			sub := m.enter(p, live, kept)
			m.matchFolder(sub)
			p.files, p.twins = p.files+sub.files, p.twins+sub.twins
			continue
		}
		f := &file{rel: join(p.rel, live.name), live: live, in: p}
		if kept != nil && kept.kind == live.kind {
			f.kept = kept
			m.judgeCopy(f)
		} else if live.kind == special {
			continue
		} else if m.inPlace(p, live) && live.mtime < min(m.listedAt(p.held), m.horizon) {
			f.blame(Missing, "is missing from the backup")
			if kept != nil {
				f.blame(Missing, fmt.Sprintf("is a %s, but a %s in the backup", live.kind, kept.kind))
			}
		}
		p.files++
		m.files = append(m.files, f)
	}
}

func (m *matcher) enter(p *pair, live, kept *node) *pair {
	sub := &pair{parent: p, rel: join(p.rel, live.name), live: live, held: p.held, adrift: p.adrift}
	if kept != nil && kept.kind == folder {
		sub.kept, sub.held, sub.inPlace = kept, sub, true
		sub.movable = min(live.ctime, p.live.ctime) > m.copiedAt(kept)
		sub.adrift = sub.adrift || sub.movable
		return sub
	}
	if sub.inPlace = m.inPlace(p, live); sub.inPlace || !p.inPlace {
		return sub
	}
	// A busy folder in a busy parent always looks newly arrived. Remembering it
	// keeps that from excusing the backup a second time.
	key := record.HashPath(fmt.Sprint(sub.rel, "\x00", live.ino, "\x00", live.btime))
	since, seen := m.wasWaiting[key]
	if !seen {
		since = m.now
	}
	if len(m.waiting) < record.MaxRemembered {
		m.waiting[key] = since
	}
	sub.inPlace = seen && since.UnixNano() < m.began
	return sub
}

// copiedAt returns the latest change time that does not put a live entry after its copy kept.
func (m *matcher) copiedAt(kept *node) int64 { return max(m.taken, kept.ctime, m.restamped) }

// listedAt returns how recent the backup's list of names in p is.
func (m *matcher) listedAt(p *pair) int64 {
	if p.kept.mtime == p.live.mtime {
		return m.copiedAt(p.kept) // no name came or went since
	}
	return max(m.taken, p.kept.mtime)
}

// inPlace reports whether the entry live was already in p when the backup was made.
func (m *matcher) inPlace(p *pair, live *node) bool {
	// An arrival stamps both the entry and its folder.
	arrived := min(live.ctime, p.live.ctime)
	if p.adrift && live.kind != folder {
		arrived = live.ctime // it may have come along with a folder, and been edited since
	}
	held := p.held
	// restic and a filer's snapshots keep a folder's change time. If it still stands, nothing has arrived.
	if held.kept.ctime == held.live.ctime && held.kept.mtime == held.live.mtime {
		return p.inPlace
	}
	// A job that copies for a while and then dates its folder cannot hold what came after it had passed by.
	duringJob := arrived >= m.began && arrived <= m.taken && min(arrived, held.live.mtime) > held.kept.mtime
	return p.inPlace && !duringJob && arrived < m.copiedAt(held.kept)
}

// judgeCopy decides what it can from sizes and times.
func (m *matcher) judgeCopy(f *file) {
	live, kept := f.live, f.kept
	sameSize := live.kind != regular || live.size == kept.size
	sameTime := equalTimes(live.mtime, kept.mtime)
	newer := !sameTime && live.mtime > kept.mtime
	touched := live.ctime > m.copiedAt(kept) || newer && live.mtime >= m.began || live.mtime > m.horizon
	// Under an unchanged modification time it is the backup that is wrong, whichever side changed: a
	// job that goes by size and time will never copy the file again. Only a coarse time can hide an edit.
	f.blameless = touched && (!sameTime || live.mtime != kept.mtime && live.mtime >= m.began)
	f.stamped = live.ctime > max(m.taken, kept.ctime)
	if sameSize && sameTime {
		kept.anchored = !f.in.adrift
		f.in.twins++
	}
	switch {
	case live.kind == special:
		f.standing = listed
	case sameSize && !touched && !newer && !f.stamped:
		f.standing, f.odd = listed, !sameTime || !utf8.ValidString(f.rel)
	case sameSize && (!touched || !newer):
		f.standing = undecided
	case f.blameless:
		f.standing = pending
	case newer:
		f.blame(Outdated, "is an earlier version in the backup, though it last changed before the backup")
	case kept.size < live.size:
		f.blame(Truncated, fmt.Sprintf("is truncated in the backup: %d of %d bytes", kept.size, live.size))
	default:
		f.blame(Differs, fmt.Sprintf("has another size in the backup: %d bytes for %d", kept.size, live.size))
	}
}

func (f *file) blame(kind FaultKind, what string) {
	f.standing, f.fault = faulty, &Fault{Kind: kind, Files: 1, What: what}
}

// equalTimes allows for a backup that keeps times less finely, down to whole seconds.
func equalTimes(live, kept int64) bool {
	step := int64(1)
	for step < 1e9 && kept%(step*10) == 0 {
		step *= 10
	}
	return math.Abs(float64(live-kept)) < float64(step)
}

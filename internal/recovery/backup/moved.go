package backup

import "slices"

// likeness is what a file keeps when its folder is moved.
type likeness struct {
	name          string
	size, seconds int64
}

func likenessOf(n *node) likeness {
	if n.kind != regular {
		return likeness{n.name, 0, n.mtime / 1e9}
	}
	return likeness{n.name, n.size, n.mtime / 1e9}
}

func (l likeness) nameless() likeness { return likeness{"", l.size, l.seconds} }

// excuseMoved finds the files that came to their path inside a folder that took
// another's place. That leaves no mark on them, and their folder's marks are also
// those of ordinary work or an undo. So it takes more: the backup has the file at
// a path that it may have left, or the folder was last renamed and is mostly
// unlike its copy. It also finds those that were renamed over a lookalike.
func excuseMoved(files []*file, kept *node) {
	loose := map[likeness][]*node{}
	kept.eachFile(func(n *node) {
		if !n.anchored {
			for _, like := range []likeness{likenessOf(n), likenessOf(n).nameless()} {
				loose[like] = append(loose[like], n)
			}
		}
	})
	for _, f := range files {
		elsewhere := func(like likeness) bool {
			return slices.ContainsFunc(loose[like], func(n *node) bool { return n != f.kept && equalTimes(f.live.mtime, n.mtime) })
		}
		like := likenessOf(f.live)
		// Frames that were written in one tick are alike in size and time, and get renumbered.
		renamed := f.stamped && elsewhere(like.nameless())
		if f.live.kind == special || !renamed && (!f.in.adrift || !elsewhere(like) && !inReplacedFolder(f)) {
			continue
		}
		switch f.blameless = true; f.standing {
		case faulty:
			f.standing = pending
		case listed:
			f.standing = undecided
		}
	}
}

func inReplacedFolder(f *file) bool {
	for p := f.in; p != nil; p = p.parent {
		// A rename advances a folder's change time alone; a new entry advances both times.
		if p.movable && p.live.ctime != p.live.mtime && 2*p.twins <= p.files {
			return true
		}
	}
	return false
}

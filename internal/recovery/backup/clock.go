package backup

import (
	"math"
	"slices"
	"time"
)

// slack is how far apart two times may be and still belong to one command.
const slack = int64(time.Second)

// eachCopy calls do for every regular file that both trees have.
func eachCopy(live, kept *node, do func(live, kept *node)) {
	for _, l := range live.children {
		switch k := kept.child(l.name); {
		case k == nil || k.kind != l.kind:
		case l.kind == folder:
			eachCopy(l, k, do)
		case l.kind == regular:
			do(l, k)
		}
	}
}

// horizon returns the modification time past which a file is newer than the backup,
// whenever its copy was written: a replica is written long after the state that it
// shows. There is none if the backup holds work from after its own date, which
// cp -a and rsync -a then only carried over from the live folder.
func horizon(live, kept *node, taken int64) int64 {
	limit := taken + 5*slack
	eachCopy(live, kept, func(l, k *node) {
		if l.size == k.size && min(l.mtime, k.mtime) > taken {
			limit = math.MaxInt64
		}
	})
	return limit
}

// restampedUntil returns the end of an event after the backup that advanced the
// change times of most files without editing them, or 0. A chown -R, a touch of
// everything or a move to a new server would otherwise excuse any loss as later work.
func restampedUntil(live, kept *node, taken int64) int64 {
	var alike int
	var stamps []int64
	eachCopy(live, kept, func(l, k *node) {
		if l.size == k.size && (l.mtime < k.mtime || equalTimes(l.mtime, k.mtime)) {
			if alike++; l.ctime > max(taken, k.ctime) {
				stamps = append(stamps, l.ctime)
			}
		}
	})
	if 2*len(stamps) <= alike || len(stamps) < 2 {
		return 0
	}
	// The event is the run of stamps around the middle one. Work that came later stands apart from it.
	slices.Sort(stamps)
	end := len(stamps) / 2
	for end+1 < len(stamps) && stamps[end+1]-stamps[end] <= slack {
		end++
	}
	return stamps[end] + slack
}

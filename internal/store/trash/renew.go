package trash

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
)

// updateOlderMoves tells the older operations about the files that op has brought back from another
// file system. Those are new inodes, which an older move would not know for its own.
func (op *Operation) updateOlderMoves(ctx context.Context) {
	// now maps a path, as it was at the time of the step being looked at, to the path of the new file.
	now := map[string]string{}
	for _, it := range op.all {
		if it.Kind == Copied && it.Settled && !isAbsent(string(it.Path)) && !it.Was.isAt(string(it.Path)) {
			now[string(it.Path)] = string(it.Path)
		}
	}
	if len(now) == 0 {
		return
	}
	for _, older := range slices.Backward(op.search.All(ctx)) {
		if older.Copy || older.ID == op.ID || older.Time.After(op.Time) {
			continue
		}
		renewed := map[int]Identity{}
		for _, it := range slices.Backward(older.all) {
			if it.To == "" || it.Settled || it.Kind == Exchanged {
				continue
			}
			if st, err := fsys.Lstat(stepBack(now, it)); err == nil && st.Type() == it.Was.Mode&unix.S_IFMT {
				renewed[it.N] = identify(st)
			}
		}
		older.updateIdentities(renewed)
	}
}

// stepBack takes now to the time before a move. It returns the present path of what was moved, if that is a new file.
func stepBack(now map[string]string, move *Item) (present string) {
	from, to := string(move.Path), string(move.To)
	for dir := to; dir != "/" && present == ""; dir, _ = fsys.Split(dir) {
		if path, renewed := now[dir]; renewed {
			present = mounts.Rebase(to, dir, path)
		}
	}
	if present != "" {
		delete(now, to)
		now[from] = present
	} else if move.Was.IsDir() {
		for then, path := range maps.Clone(now) {
			if fsys.Within(then, to) {
				delete(now, then)
				now[mounts.Rebase(then, to, from)] = path
			}
		}
	}
	return present
}

// updateIdentities records, by item, the files that now stand for those that op moved. Where
// it cannot, an unchanged file is still known by its size and time.
func (op *Operation) updateIdentities(files map[int]Identity) {
	if len(files) == 0 {
		return
	}
	op, err := op.locked()
	if err != nil {
		return
	}
	defer op.close()
	changed := map[*part][]*Item{}
	for _, it := range op.all {
		switch file, renewed := files[it.N]; {
		case !renewed:
			continue
		case it.Kind == Copied:
			it.Copy = file
		default:
			it.Was = file
		}
		changed[it.part] = append(changed[it.part], it)
	}
	for p, items := range changed {
		_ = p.retryAsOwner(func() error { return p.writeItems(statCache{}, items...) })
	}
}

package scan

import (
	"context"
	"sync/atomic"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// Rest counts the files of the tree at root that are in none of the targets. It
// reads names only and enters no other mount. The count is exact only if nothing
// was unreadable and ctx did not end; otherwise it is too low.
func Rest(ctx context.Context, root string, targets []Target) (files int64, exact bool) {
	// Only the folders on the way to a target need their paths, and their entries looked up.
	taken, onTheWay := map[string]bool{}, map[string]bool{}
	for _, t := range targets {
		taken[t.Path] = true
		for dir := t.Path; dir != root && fsys.Within(dir, root); {
			if dir, _ = fsys.Split(dir); onTheWay[dir] {
				break
			}
			onTheWay[dir] = true
		}
	}
	left := func(d *walk.Dir[string], name string) bool {
		return !reserved.IsName(name) && (d.Data == "" || !taken[fsys.Join(d.Data, name)])
	}
	var count atomic.Int64
	var failed atomic.Bool
	err := walk.Walk(ctx, []string{root}, walk.Visitor[string]{
		NamesOnly: true,
		Enter: func(d *walk.Dir[string]) bool {
			if d.Parent == nil {
				d.Data = root
				return !taken[root]
			}
			if path := fsys.Join(d.Parent.Data, d.Name); d.Parent.Data != "" && onTheWay[path] {
				d.Data = path
				return true
			}
			return left(d.Parent, d.Name) && d.Stat.SameMount(d.Parent.Stat)
		},
		Entries: func(d *walk.Dir[string], entries []walk.Entry) {
			var n int64
			for i := range entries {
				if left(d, entries[i].Name) {
					n++
				}
			}
			count.Add(n)
		},
		Error: func(*walk.Dir[string], string, error) { failed.Store(true) },
	})
	return count.Load(), err == nil && !failed.Load()
}

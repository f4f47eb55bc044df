package policy

import (
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// Roots returns the rule's existing matches, physical and sorted. It does wake automounts, and
// leaves out a share that does not answer within seconds.
func (d *Disk) Roots(r *Rule) []string { return d.existing(r.paths, true) }

// Snapshots returns the existing folders that match b.Snapshots, sorted. It waits as
// [Disk.Roots] does. A match that is a link to a folder keeps its own name.
func (d *Disk) Snapshots(b Backup) []string {
	patterns, err := parseGlob(b.Snapshots)
	if err != nil || b.Snapshots == "" {
		return nil
	}
	return slices.DeleteFunc(d.existing(patterns, false), func(path string) bool {
		st, err := fsys.Follow(path)
		return err != nil || !st.IsDir()
	})
}

func (d *Disk) existing(patterns []pattern, resolve bool) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var paths []string
	d.eachMatch(patterns, func(path, physical string, sure bool) bool {
		if resolve {
			path = physical
		}
		if sure {
			paths = append(paths, path)
		}
		return true
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

// eachMatch calls yield with each match and what it leads to, until yield returns false.
// A dangling link is no match.
func (d *Disk) eachMatch(patterns []pattern, yield func(path, physical string, sure bool) bool) {
	p := d.prober()
	p.reach = withAutomounts
	x := expansion{p, func(path string, sure bool) bool {
		if !sure || p.peek(path).sight != symlink {
			return yield(path, path, sure)
		}
		physical, _, ok := p.resolve(path)
		if !ok {
			return true
		}
		seen := p.peek(physical).sight
		return seen == absent || yield(path, physical, seen == present)
	}}
	for _, pattern := range patterns {
		if !x.from("/", present, pattern, true) {
			return
		}
	}
}

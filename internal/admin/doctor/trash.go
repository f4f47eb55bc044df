package doctor

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// placeProbe warns of each tree whose trash is inside it, or would be.
func placeProbe(caller *account.Caller, pol *policy.Policy) probe {
	return probe{Trash, "the trash", func(context.Context) (checks []Check) {
		disk := pol.OnDisk()
		var seen []string
		for _, rule := range configuredRules(pol) {
			for _, root := range disk.Roots(rule) {
				hits := append(store.HitsAround(disk, root), policy.Hit{Rule: rule, Root: root})
				tree := policy.Outermost(hits)
				if slices.Contains(seen, tree.Root) || tree.Rule.NamesTrash() || tree.Rule.Scope == policy.Folder {
					continue
				}
				seen = append(seen, tree.Root)
				if c, inside := checkPlace(caller, tree); inside {
					checks = append(checks, c.about(tree.Root))
				}
			}
		}
		return checks
	}}
}

func checkPlace(caller *account.Caller, tree policy.Hit) (c Check, inside bool) {
	const cost = ": tar, rsync and du of the tree fail on it, copies carry removed files, and find -delete there can take it too"
	folders := topFolders(tree.Root)
	if len(folders) == 0 {
		return c, false
	}
	name, fix := text.Word(tree.Root), "run, as root: rmguard trash setup"
	beside, err := store.Beside(caller, tree.Root, store.StatCache{})
	if err != nil {
		fix = "it cannot be beside the tree (" + err.Error() + "); protect the folders in it instead, as in " + text.Word(tree.Root+"/*") +
			", or accept it with 'trash: .' in the rule at " + text.Safe(tree.Rule.Source.String())
	}
	if slices.ContainsFunc(store.PathsIn(caller, slices.Collect(maps.Keys(folders))), trash.HasOwners) {
		return warn("the trash of "+name+" is inside it"+cost, fix), true
	}
	// Root can make the store anywhere, so for root the question is whether the tree's people can.
	usable := err == nil && len(store.WritableIn(caller, store.Base(beside))) > 0
	for _, st := range folders {
		usable = usable && (caller.EUID != 0 || store.ServesWritersOf(beside, st))
	}
	keepsFiles := tree.Rule.Keep > 0 && tree.Rule.Require != policy.Deny
	return warn("the trash of "+name+" would be inside it"+cost, fix), keepsFiles && !usable
}

// topFolders describes a tree's top and the folders in it. Where the top is closed to people, they work one level down.
func topFolders(root string) map[string]fsys.Stat {
	folders := map[string]fsys.Stat{}
	names, _ := fsys.NamesAt(unix.AT_FDCWD, root)
	for _, name := range append(names, ".") {
		path := filepath.Join(root, name)
		isWork := !reserved.IsName(name) && !reserved.IsSnapshots(name)
		if st, err := fsys.Lstat(path); err == nil && st.IsDir() && isWork {
			folders[path] = st
		}
	}
	return folders
}

// Usage is what one store holds, in numbers for monitoring.
type Usage struct {
	Operations int   `json:"operations"`
	Overdue    int   `json:"overdue"`
	Bytes      int64 `json:"bytes"`
}

func trashProbe(caller *account.Caller, pol *policy.Policy) probe {
	return probe{Trash, "the trash", func(ctx context.Context) []Check {
		stores, problems := trash.Usage(ctx, caller, pol)
		var checks []Check
		for _, problem := range problems {
			checks = append(checks, fail("the trash cannot be read: "+text.Safe(problem.Error()), "mend its owner and mode, or use the rmguard that wrote it"))
		}
		// Only root sees everyone's operations.
		whose := " of yours"
		if caller.EUID == 0 {
			whose = ""
		}
		if len(stores)+len(problems) == 0 {
			return []Check{ok("the trash holds nothing" + whose)}
		}
		for _, s := range stores {
			c := ok(fmt.Sprintf("%s holds %s, in %s%s", text.Word(s.Store), text.Size(s.Bytes), text.Plural(int64(s.Operations), "operation"), whose))
			if s.Exposed > 0 {
				c = warn(fmt.Sprintf("%s; %d can be read there by people who have since been shut out of the folders", c.Message, s.Exposed), "run: rmguard trash setup")
			}
			if s.Overdue > 0 {
				c = fail(fmt.Sprintf("%s; %d should have been purged", c.Message, s.Overdue), "run, now and from a daily timer: rmguard trash purge")
			}
			if len(s.Damaged) > 0 {
				id := s.Damaged[0]
				c = fail(fmt.Sprintf("%s; %s damaged, such as that of %s", c.Message, text.Plural(int64(len(s.Damaged)), "record"), id),
					"fetch its files with 'rmguard trash restore "+id+" --to DIR', or drop them with 'rmguard trash purge "+id+"'")
			}
			c.Usage = &Usage{s.Operations, s.Overdue, s.Bytes}
			checks = append(checks, c.about(s.Store))
		}
		return checks
	}}
}

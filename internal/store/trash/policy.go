package trash

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/policy"
)

// policyPlaces returns where the policy's stores are: in or above each of near,
// and sometimes beneath deep. A removed tree no longer matches its rule, so the
// fixed start of each rule's path counts too.
func policyPlaces(pol *policy.Policy) (near, deep []string) {
	disk := pol.OnDisk()
	for _, rule := range pol.Rules() {
		if rule.Builtin() {
			continue
		}
		roots, start := rootsOf(pol, disk, rule), fixedStart(rule)
		near = append(append(near, roots...), start)
		if rule.Scope != policy.Tree {
			continue
		}
		deep = append(deep, roots...)
		if start, err := Physical(start); err == nil && start != "/" {
			deep = append(deep, start)
		}
	}
	slices.Sort(deep)
	var outermost []string
	for _, root := range deep {
		if !slices.ContainsFunc(outermost, func(top string) bool { return fsys.Within(root, top) }) {
			outermost = append(outermost, root)
		}
	}
	return near, outermost
}

// rootsOf is disk.Roots, for which a squashed root lists a closed folder as its owner.
func rootsOf(pol *policy.Policy, disk *policy.Disk, rule *policy.Rule) []string {
	roots := disk.Roots(rule)
	if len(roots) > 0 {
		return roots
	}
	if owner := insider(fixedStart(rule)); len(owner.Groups) > 0 {
		_ = owner.run(func() error {
			roots = pol.OnDisk().Roots(rule)
			return nil
		})
	}
	return roots
}

// fullPath returns a rule's path with its home folder spelt out.
func fullPath(rule *policy.Rule) string {
	if rest, ok := strings.CutPrefix(rule.Path, "~"); ok {
		return os.Getenv("HOME") + rest
	}
	return rule.Path
}

// fixedStart returns the folders of a rule's path that come before its first wildcard.
func fixedStart(rule *policy.Rule) string {
	path := fullPath(rule)
	if i := strings.IndexAny(path, `*?[{\`); i >= 0 {
		path = path[:strings.LastIndexByte(path[:i], '/')+1]
	}
	return "/" + strings.Trim(path, "/")
}

// trashFolders returns the folders that rules name as their trash.
func trashFolders(pol *policy.Policy) []string {
	var folders []string
	for _, rule := range pol.Rules() {
		if rule.Trash != "" && !slices.Contains(folders, rule.Trash) {
			folders = append(folders, rule.Trash)
		}
	}
	return folders
}

// StoreUsage is what one store holds, of the operations that the caller can see.
type StoreUsage struct {
	Store      string
	Operations int
	// Overdue counts operations that a daily purge would have dropped by now.
	Overdue int
	// Damaged lists the operations whose record cannot be read in full.
	Damaged []string
	Bytes   int64
}

// Usage sums up the stores at the top of the policy's trees, without walking them.
// The problems are what could not be read at all.
func Usage(ctx context.Context, pol *policy.Policy) (usage []StoreUsage, problems []error) {
	const grace = 48 * time.Hour
	search := Search{Policy: pol}
	for _, op := range search.All(ctx) {
		if op.InSnapshot() && (op.Copy || op.IsDue(time.Now())) {
			continue
		}
		for _, p := range op.parts {
			i := slices.IndexFunc(usage, func(u StoreUsage) bool { return u.Store == p.store })
			if i < 0 {
				i, usage = len(usage), append(usage, StoreUsage{Store: p.store})
			}
			usage[i].Operations++
			if !op.Expires.IsZero() && time.Since(op.Expires) > grace {
				usage[i].Overdue++
			}
			if op.IsDamaged() {
				usage[i].Damaged = append(usage[i].Damaged, op.ID)
			}
			for _, it := range op.Items {
				if it.part == p && it.Holds() {
					usage[i].Bytes += it.Bytes
				}
			}
		}
	}
	return usage, search.Problems
}

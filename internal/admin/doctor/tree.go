package doctor

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

func treeProbes(caller *account.Caller, pol *policy.Policy) []probe {
	var probes []probe
	for _, rule := range configuredRules(pol) {
		// A Disk answers one question at a time, so each rule has its own.
		probes = append(probes, probe{Tree, rule.Path, func(context.Context) []Check { return checkRule(caller, rule, pol.OnDisk()) }})
	}
	// A glob passes over a dead share in silence, so those that a rule reaches are asked one by one.
	for _, m := range mounts.Load().Beneath("/") {
		configured := func(h policy.Hit) bool { return !h.Rule.Builtin() }
		if m.Remote && !m.Automount && slices.ContainsFunc(pol.Hits(m.Point), configured) {
			probes = append(probes, probe{Tree, m.Point, func(context.Context) []Check { return checkShare(m) }})
		}
	}
	return probes
}

// checkShare uses statfs, which a client does not answer from its cache.
func checkShare(m mounts.Mount) []Check {
	var st unix.Statfs_t
	if err := unix.Statfs(m.Point, &st); err != nil && err != unix.EACCES {
		return []Check{fail(fmt.Sprintf("the share at %s is broken: %s", text.Word(m.Point), text.Cause(err)), "check its server, and mount it again")}
	}
	return nil
}

func checkRule(caller *account.Caller, rule *policy.Rule, disk *policy.Disk) []Check {
	name := fmt.Sprintf("%s (%s)", text.Word(rule.Path), text.Safe(rule.Source.String()))
	roots := disk.Roots(rule)
	if len(roots) == 0 {
		return []Check{fail(name+" matches nothing that can be reached here", "mount the share, run this as someone who can list it, or correct the path with: rmguard policy edit")}
	}
	name += " matches " + text.Plural(int64(len(roots)), "tree")
	switch {
	case rule.Require == policy.Deny:
		return []Check{ok(name + "; removals are denied")}
	case rule.Keep == 0:
		return []Check{ok(name + "; removals are for good, as keep: 0 asks")}
	}
	var checks []Check
	unwritable := 0
	for _, root := range roots {
		switch _, err := store.ForTree(caller, rule, root); {
		case err == nil:
		case rule.Trash == "" && !removable(root):
			unwritable++
		default:
			checks = append(checks, fail(fmt.Sprintf("a removal in %s could not be undone: %s", text.Word(root), text.Safe(err.Error())),
				"give the rule at "+text.Safe(rule.Source.String())+" a trash: folder that is on the tree's own mount, and that its users can write").about(root))
		}
	}
	switch {
	case len(checks) > 0:
		return checks
	case unwritable > 0:
		return []Check{skipped(fmt.Sprintf("%s; you cannot write the top of %d, so the trash there was not tried", name, unwritable))}
	}
	return []Check{ok(name + "; removals can be undone for " + text.Duration(rule.Keep))}
}

// removable reports whether the caller could remove anything at the top of a tree.
func removable(root string) bool {
	if st, err := fsys.Follow(root); err != nil || !st.IsDir() {
		root, _ = fsys.Split(root)
	}
	return fsys.Access(unix.AT_FDCWD, root, unix.W_OK|unix.X_OK) == nil
}

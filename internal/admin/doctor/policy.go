package doctor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/recovery/backup"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

const machineFolder = "/etc/rmguard"

func brokenPolicy(err error) []Check {
	const stopped = "rm and mv are stopped by "
	invalid, located := errors.AsType[*policy.Error](err)
	if !located {
		return []Check{fail(stopped+"the policy: "+text.Safe(err.Error()), "run: rmguard policy check")}
	}
	var checks []Check
	for _, p := range invalid.Problems {
		checks = append(checks, fail(stopped+p.String(), "run: rmguard policy edit "+text.Word(p.File)).about(p.File))
	}
	return checks
}

// configuredRules leaves out the built-in rules, whose folders need neither exist nor have a trash.
func configuredRules(pol *policy.Policy) []*policy.Rule {
	return slices.DeleteFunc(pol.Rules(), (*policy.Rule).Builtin)
}

func policyProbes(caller *account.Caller, pol *policy.Policy) []probe {
	var probes []probe
	rules := configuredRules(pol)
	for _, file := range pol.Sources() {
		var count int64
		for _, rule := range rules {
			if rule.Source.File == file {
				count++
			}
		}
		probes = append(probes, fileProbe(caller, file, text.Plural(count, "rule"), fsys.Within(file, machineFolder)))
	}
	for _, rule := range rules {
		if rule.Approvers != "" && !slices.ContainsFunc(probes, func(p probe) bool { return p.subject == rule.Approvers }) {
			probes = append(probes, fileProbe(caller, rule.Approvers, "the approvers of "+text.Safe(rule.Source.String()), fsys.Within(rule.Source.File, machineFolder)))
		}
	}
	if len(rules) == 0 {
		probes = append(probes, probe{Policy, "the policy", func(context.Context) []Check {
			return []Check{fail("no tree is protected: only the built-in rules for system and home folders apply", "write a policy, starting from: rmguard policy init FOLDER")}
		}})
	}
	return probes
}

// fileProbe says who can change a file that the guard obeys. The machine's should be root's alone.
func fileProbe(caller *account.Caller, file, contents string, machine bool) probe {
	return probe{Policy, file, func(context.Context) []Check {
		name := text.Word(file)
		st, err := fsys.Follow(file)
		if err == nil {
			err = fsys.Access(unix.AT_FDCWD, file, unix.R_OK)
		}
		if err != nil {
			return []Check{fail(fmt.Sprintf("%s (%s) cannot be read: %s", name, contents, text.Cause(err)), "put the file there, readable by everyone")}
		}
		trusted, writers := uint32(0), "root"
		if !machine && st.UID != 0 {
			trusted, writers = st.UID, text.Safe(account.UserName(st.UID))+" and root"
		}
		var checks []Check
		for _, w := range otherWriters(file, trusted) {
			c := warn(fmt.Sprintf("%s (%s) can be changed by %s", name, contents, w.who), "unless that is meant, run: "+w.fix)
			if w.everyone {
				c.Status, c.Fix = Fail, "run: "+w.fix
			}
			if w.path != file {
				c.Message += ", through " + text.Word(w.path)
			}
			checks = append(checks, c)
		}
		// Root reads it, so only this check shows root that everyone else's rm is stopped.
		if machine && caller.EUID == 0 && st.Mode&0o004 == 0 {
			checks = append(checks, fail(fmt.Sprintf("%s (%s) is closed to other users, which stops their commands", name, contents), "run: chmod a+r "+name))
		}
		if len(checks) == 0 {
			return []Check{ok(fmt.Sprintf("%s (%s) can be changed only by %s", name, contents, writers))}
		}
		return checks
	}}
}

// A writer is someone who can change a file, or replace it through a folder above.
type writer struct {
	who, path, fix string
	everyone       bool
}

// otherWriters lists who besides root and the trusted user can change the file,
// along both its name and the path that its links lead to.
func otherWriters(file string, trusted uint32) []writer {
	var found []writer
	named, _ := filepath.Abs(file)
	physical, _ := fsys.Resolve(file)
	seen := map[string]bool{}
	for _, start := range []string{physical, filepath.Dir(named)} {
		for step := start; step != "" && !seen[step]; step = filepath.Dir(step) {
			seen[step] = true
			if st, err := fsys.Follow(step); err == nil {
				// In a sticky folder people can add names, but not replace the one that matters.
				sticky := step != physical && st.Mode&unix.S_ISVTX != 0
				found = slices.Concat(found, writersOf(step, st, trusted, sticky))
			}
		}
	}
	return found
}

func writersOf(path string, st fsys.Stat, trusted uint32, sticky bool) []writer {
	var found []writer
	add := func(who, command string, everyone bool) {
		found = append(found, writer{text.Safe(who), path, command + " " + text.Word(path), everyone})
	}
	if st.UID != 0 && st.UID != trusted {
		add(account.UserName(st.UID), "chown "+text.Word(account.UserName(trusted)), false)
	}
	switch {
	case sticky:
	case st.Mode&0o002 != 0:
		add("everyone", "chmod go-w", true)
	case st.Mode&0o020 == 0:
	case len(fsys.ACLOf(path).POSIX) > 0:
		// With an ACL the group bits are its mask, so clearing them closes every entry.
		add("those in its ACL", "chmod g-w", false)
	case account.GroupName(st.GID) != account.UserName(st.UID): // not the owner's private group
		add("group "+account.GroupName(st.GID), "chmod g-w", false)
	}
	return found
}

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
		hits := append(store.HitsAround(disk, root), policy.Hit{Rule: rule, Root: root})
		switch _, err := store.ForTree(caller, root, hits); {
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

func backupProbe(caller *account.Caller, pol *policy.Policy) probe {
	return probe{Backup, "backups", func(ctx context.Context) []Check {
		if len(pol.Backups()) == 0 {
			return []Check{skipped("the policy declares no backups")}
		}
		var checks []Check
		status := backup.Status(ctx, caller, pol)
		for _, b := range status.Backups {
			c := ok(fmt.Sprintf("%s of %s: %s", text.Safe(b.Name), text.Word(string(b.Of)), b.Summary))
			if b.Fix != "" {
				c = fail(c.Message, b.Fix)
			}
			checks = append(checks, c.about(b.Name))
		}
		for _, tree := range status.Trees {
			c := ok(text.Word(string(tree.Of)) + " meets the 3-2-1 rule")
			if !tree.Met {
				c = warn(text.Word(string(tree.Of))+" falls short of 3 copies, on 2 devices, 1 of them offsite", "see what is missing with: rmguard backup status")
			}
			checks = append(checks, c.about(string(tree.Of)))
		}
		return checks
	}}
}

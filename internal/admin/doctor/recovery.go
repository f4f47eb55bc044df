package doctor

import (
	"context"
	"fmt"

	"github.com/rmguard/rmguard/internal/recovery/backup"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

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

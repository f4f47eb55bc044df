package doctor

import (
	"context"
	"fmt"

	"github.com/rmguard/rmguard/internal/recovery/backup"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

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

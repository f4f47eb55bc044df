package trash

import (
	"context"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/policy"
)

// StoreUsage is what one store holds, of the operations that the caller can see.
type StoreUsage struct {
	Store      string
	Operations int
	// Overdue counts operations that a daily purge would have dropped by now.
	Overdue int
	// Damaged lists the operations whose record cannot be read in full.
	Damaged []string
	// Exposed counts those that more people can read than can read where they came from.
	Exposed int
	Bytes   int64
}

// Usage sums up the stores at the top of the policy's trees, without walking them.
// The problems are what could not be read at all.
func Usage(ctx context.Context, c *account.Caller, pol *policy.Policy) (usage []StoreUsage, problems []error) {
	const grace = 48 * time.Hour
	search := Search{Scope: store.Scope{Caller: c, Policy: pol}, OwnOnly: true}
	for _, op := range search.All(ctx) {
		if op.InSnapshot() && (op.Copy || op.IsDue(time.Now())) {
			continue
		}
		for _, path := range op.Stores() {
			i := slices.IndexFunc(usage, func(u StoreUsage) bool { return u.Store == path })
			if i < 0 {
				i, usage = len(usage), append(usage, StoreUsage{Store: path})
			}
			usage[i].Operations++
			if !op.Expires.IsZero() && time.Since(op.Expires) > grace {
				usage[i].Overdue++
			}
			if op.IsExposed() {
				usage[i].Exposed++
			}
			if op.IsDamaged() {
				usage[i].Damaged = append(usage[i].Damaged, op.ID)
			}
			for _, it := range op.Items {
				if it.part.store == path && it.Holds() {
					usage[i].Bytes += it.Bytes
				}
			}
		}
	}
	return usage, search.Problems
}

package guard

import (
	"context"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/policy"
)

// What can spare a request its question without a budget, besides the words of policy.Allow.
const (
	AllowedDisposable = "disposable"
	allowedByGrant    = "job"
)

// withoutHarmless returns the request's plan without the hits that their own rule calls harmless, and the
// keys of the policy that say so.
func withoutHarmless(ctx context.Context, r Request, who policy.Person) (rest *effect.Plan, keys []string) {
	plan := *r.Plan
	plan.Effects, plan.Sweeps = slices.Clone(plan.Effects), slices.Clone(plan.Sweeps)
	type ruleIn struct {
		rule *policy.Rule
		dir  string
	}
	harmless, harmful := map[ruleIn]bool{}, map[ruleIn]bool{}
	for i, e := range plan.Effects {
		dir, _ := fsys.Split(e.Path)
		plan.Effects[i].Hits = slices.DeleteFunc(slices.Clone(e.Hits), func(h policy.Hit) bool {
			key := harmlessBy(ctx, r, e, h, who)
			if key == "" {
				harmful[ruleIn{h.Rule, dir}] = true
				return false
			}
			harmless[ruleIn{h.Rule, dir}] = true
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
			return true
		})
	}
	for i, s := range plan.Sweeps {
		plan.Sweeps[i].Hits = slices.DeleteFunc(slices.Clone(s.Hits), func(h policy.Hit) bool {
			in := ruleIn{h.Rule, s.Dir}
			return h.Relation == policy.Inside && harmless[in] && !harmful[in]
		})
	}
	return &plan, keys
}

// harmlessBy returns the key by which the hit's rule never asks about an effect, or "".
func harmlessBy(ctx context.Context, r Request, e effect.Effect, h policy.Hit, who policy.Person) string {
	allow := h.Allow()
	switch {
	case h.Disposable && h.Rule.Require != policy.Deny:
		return AllowedDisposable
	case allow == policy.Allow{}:
		return ""
	}
	if demand := h.Demand(who); e.Stat.IsDir() && demand.Waived && demand.Budget == nil {
		return "" // not worth a walk
	}
	isRenamed := func(path string, st fsys.Stat) bool {
		return st.UID == r.Caller.EUID && !h.Exposes(path, e.To+path[len(e.Path):])
	}
	if e.Kind == effect.Move && h.AllowsRename(e.HitsAfter) && effect.Every(ctx, e.Path, e.Stat, isRenamed) {
		return policy.AllowRenames
	}
	isTemporary := func(_ string, st fsys.Stat) bool { return st.UID == r.Caller.EUID && createdSince(st, r.Job.Start) }
	if allow.Temporary && effect.Every(ctx, e.Path, e.Stat, isTemporary) {
		return policy.AllowTemporary
	}
	return ""
}

// createdSince reports whether a file is newer than start. Where the file system keeps no creation time,
// as over NFS, no other time may be older: a rename changes only one of them, and an edit two.
func createdSince(st fsys.Stat, start time.Time) bool {
	// A date far ahead is a wrong clock's, and would make the file new for every job until then.
	latest := time.Now().Add(time.Minute)
	isOld := func(t time.Time) bool { return t.Before(start) || t.After(latest) }
	switch {
	case start.IsZero():
		return false
	case st.Btime.Unix() > 0:
		return !isOld(st.Btime)
	}
	return !slices.ContainsFunc([]time.Time{st.Mtime, st.Ctime, st.Atime}, isOld)
}

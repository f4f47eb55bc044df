package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// Assessment is what the guard makes of a command before it asks anyone.
type Assessment struct {
	Plan    *plan.Plan
	Verdict policy.Verdict
	// Why explains a verdict of Denied in one line.
	Why  string
	Keep time.Duration
	// Irreversible says why a guarded command could not be undone, if so.
	Irreversible string

	denial *refusal
}

// Assess judges cmd as rm and mv would for the caller, in cwd. It writes nothing.
func Assess(cmd argv.Command, cwd string, pol *policy.Policy) (Assessment, error) {
	p, err := makePlan(cmd, cwd, pol.OnDisk())
	if err != nil {
		return Assessment{}, err
	}
	return assess(p, pol, Person(account.Self().User()), nil), nil
}

// assess judges p. obstacle, if not nil, is why it has turned out that no trash can take it.
func assess(p *plan.Plan, pol *policy.Policy, who policy.Person, obstacle error) Assessment {
	hits := p.Hits()
	a := Assessment{Plan: p, Verdict: policy.Decide(hits, who)}
	if a.deny(denial(p, pol, who)); a.Verdict == policy.Free && obstacle == nil {
		return a
	}
	if a.Keep = keepFor(p, pol); a.Keep == 0 {
		a.Irreversible = "the rule keeps nothing (keep: 0)"
	} else if err := cmp.Or(obstacle, trash.Obstacle(p)); err != nil {
		a.Irreversible = err.Error()
	}
	if a.Irreversible != "" && a.denial == nil {
		if path := trashInside(p, pol); path != "" {
			a.deny(trashRefusal(path))
		}
	}
	return a
}

func (a *Assessment) deny(r *refusal) {
	if r != nil {
		a.denial, a.Verdict, a.Why = r, policy.Denied, r.why
	}
}

// denial returns the refusal that no answer could change, if there is one.
func denial(p *plan.Plan, pol *policy.Policy, who policy.Person) *refusal {
	hits := p.Hits()
	if path := touchedTrash(p, pol); path != "" {
		return trashRefusal(path)
	}
	if unknown := p.Command.Unknown; len(unknown) > 0 && len(hits) > 0 {
		return &refusal{
			why: "rmguard does not know the option " + text.Quote(unknown[0]) + ", so it cannot tell what would be lost", hits: hits,
			next: "Run it without that option. Write ./ before a file name that starts with a dash.",
		}
	}
	return forbidden(hits, who)
}

// forbidden returns the refusal for the hits whose rules deny the person, if any do.
func forbidden(hits []policy.Hit, who policy.Person) *refusal {
	return deniedBy(slices.DeleteFunc(slices.Clone(hits), func(h policy.Hit) bool { return h.Demand(who).Waived }), who)
}

// deniedBy is forbidden for hits to which no waiver applies.
func deniedBy(hits []policy.Hit, who policy.Person) *refusal {
	denying := slices.DeleteFunc(slices.Clone(hits), func(h policy.Hit) bool { return h.Demand(who).Require != policy.Deny })
	if len(denying) == 0 {
		return nil
	}
	if i := slices.IndexFunc(denying, func(h policy.Hit) bool { return h.Rule.Require == policy.Deny }); i >= 0 {
		return &refusal{
			why: "the policy denies this in " + text.Quote(denying[i].Root), hits: denying,
			next: "If it has to be done, ask an admin to change the rule.",
		}
	}
	allowed := denying[0].Rule.Who
	names := slices.Clone(allowed.Users)
	for _, group := range allowed.Groups {
		names = append(names, "the group "+group)
	}
	return &refusal{
		why: fmt.Sprintf("%s is not among those who may confirm this in %s", who.Name, text.Quote(denying[0].Root)), hits: denying,
		next: "Ask one of them to run it: " + strings.Join(names, ", ") + ".",
	}
}

// Person describes u to the policy. Groups are looked up only if a rule names one.
func Person(u account.User) policy.Person {
	return policy.Person{Name: u.Name, UID: u.UID, Groups: sync.OnceValue(func() []string { return account.Self().GroupNames(u) })}
}

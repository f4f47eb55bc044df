package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A Decision is what the rules make of a request, before anyone is asked.
type Decision struct {
	Verdict policy.Verdict
	// Refusal is set if the verdict is Denied.
	Refusal *Refusal
	// Hits are the rules that apply. The person has to answer for those in Required,
	// and for those in Budgeted only if the rule's budget does not cover the request.
	Hits, Required, Budgeted []policy.Hit
	// Allowed names the keys by which rules call some of the request harmless.
	Allowed []string
	// asking is the plan without those rules' hits.
	asking *effect.Plan

	Disposal Disposal
	// Keep is how long the rules want the files to stay restorable.
	Keep time.Duration
	// TrashFailure is why the disposal is DeleteWithoutTrash.
	TrashFailure error
}

// Asks reports whether the person would be asked, at the latest once their budgets are spent.
func (d Decision) Asks() bool {
	return len(d.Required)+len(d.Budgeted) > 0 || d.Disposal == DeleteWithoutTrash
}

// A Disposal is what becomes of the files.
type Disposal int

// The disposals. Only the first can be undone.
const (
	ToTrash            Disposal = iota
	DeleteByRule                // the rules keep nothing
	DeleteWithoutTrash          // they would keep the files, but no trash can; this always asks
	DeleteFromTrash             // a purge
)

// WhyPermanent says why the request could not be undone, or returns "".
func (d Decision) WhyPermanent() string {
	switch d.Disposal {
	case DeleteByRule:
		return "the rule keeps nothing (keep: 0)"
	case DeleteWithoutTrash:
		return d.TrashFailure.Error()
	case DeleteFromTrash:
		return "a purge deletes for good"
	}
	return ""
}

// IsFree reports whether Decide would find the request Free. It looks at no account and no tree's store.
func (e Engine) IsFree(r Request) bool {
	return len(r.Plan.Hits()) == 0 && damagedStore(r.Plan, trash.NewStoreFinder(r.Caller, e.Policy)) == ""
}

// Decide judges a request. It looks at the disk, and changes nothing.
func (e Engine) Decide(ctx context.Context, r Request) Decision {
	who, stores := Person(r.Caller, r.Caller.User()), trash.NewStoreFinder(r.Caller, e.Policy)
	d := Decision{Hits: r.Plan.Hits()}
	d.asking, d.Allowed = withoutHarmless(ctx, r, who)
	asked := d.asking.Hits()
	required, _ := sortByDemand(asked, who)
	d.Refusal = cmp.Or(planRefusal(r.Plan, d.Hits, stores), ruleRefusal(required, who))
	if len(d.Hits) > 0 {
		d.Verdict = policy.Guarded
	}

	var earlier Remainder
	if r.Remainder != nil {
		earlier = *r.Remainder
	}
	isFree := d.Verdict == policy.Free && d.Refusal == nil
	if isFree && earlier.trashFailure == nil {
		// The free operands of a guarded command share its fate.
		d.Disposal, d.Keep, d.TrashFailure = earlier.decision.Disposal, earlier.decision.Keep, earlier.decision.TrashFailure
		return d
	}
	if isFree {
		d.Hits, asked = earlier.decision.Hits, earlier.decision.Hits // they were promised an undo too
	}

	d.Keep = e.keepFor(r.Plan, stores)
	if d.Keep == 0 {
		d.Disposal = DeleteByRule
	} else if err := cmp.Or(earlier.trashFailure, store.CheckRoom(r.Caller, r.Plan)); err != nil {
		d.Disposal, d.TrashFailure = DeleteWithoutTrash, err
	}
	if d.Disposal != ToTrash && d.Refusal == nil {
		d.Refusal = storeRefusal(storeInside(r.Plan, stores))
	}
	if d.Refusal != nil {
		d.Verdict = policy.Denied
		return d
	}
	d.Required, d.Budgeted = sortByDemand(asked, who)
	return d
}

// sortByDemand leaves out the hits that never ask this person.
func sortByDemand(hits []policy.Hit, who policy.Person) (required, budgeted []policy.Hit) {
	for _, h := range hits {
		switch demand := h.Demand(who); {
		case !demand.Waived:
			required = append(required, h)
		case demand.Budget != nil:
			budgeted = append(budgeted, h)
		}
	}
	return required, budgeted
}

// planRefusal returns the refusal that holds for anyone, if there is one.
func planRefusal(p *effect.Plan, hits []policy.Hit, stores trash.StoreFinder) *Refusal {
	if path := damagedStore(p, stores); path != "" {
		return storeRefusal(path)
	}
	if p.UnknownOption != "" && len(hits) > 0 {
		return unknownOptionRefusal(p.UnknownOption, hits)
	}
	return nil
}

// damagedStore returns a path of a store that p would damage, or "". A guarded folder
// takes its store along to the trash, where it is safe; a free one would not.
func damagedStore(p *effect.Plan, stores trash.StoreFinder) string {
	for _, e := range p.Effects {
		protected := len(e.Hits) > 0
		for _, path := range []string{e.Path, e.To} {
			if reserved.InStore(path, protected) {
				return path
			}
		}
		if protected || !e.Stat.IsDir() {
			continue
		}
		find := stores.Under
		if e.Kind == effect.Move {
			find = stores.RuleTrashUnder
		}
		if path := find(e.Path); path != "" {
			return path
		}
	}
	return ""
}

// keepFor returns how long to keep what p takes. A folder with a store in it is kept as long
// as the rules within it keep theirs, although their matches may no longer be on the disk.
func (e Engine) keepFor(p *effect.Plan, stores trash.StoreFinder) time.Duration {
	keep, _ := policy.Retention(p.Hits())
	for _, dir := range removedFolders(p) {
		for _, h := range e.Policy.Hits(dir) {
			if !h.Rule.Builtin() && h.Rule.Keep > keep && stores.Under(dir) != "" {
				keep = h.Rule.Keep
			}
		}
	}
	return keep
}

// storeInside returns a store with protected files in it that p would take along, or "".
func storeInside(p *effect.Plan, stores trash.StoreFinder) string {
	for _, dir := range removedFolders(p) {
		if path := stores.Under(dir); path != "" {
			return path
		}
	}
	return ""
}

func removedFolders(p *effect.Plan) (dirs []string) {
	for _, e := range p.Effects {
		if e.Stat.IsDir() && e.Kind != effect.Move {
			dirs = append(dirs, e.Path)
		}
	}
	return dirs
}

// onePerRule returns the first hit of each rule.
func onePerRule(hits []policy.Hit) (firsts []policy.Hit) {
	for _, h := range hits {
		if !hasRule(firsts, h.Rule) {
			firsts = append(firsts, h)
		}
	}
	return firsts
}

func hasRule(hits []policy.Hit, rule *policy.Rule) bool {
	return slices.ContainsFunc(hits, func(h policy.Hit) bool { return h.Rule == rule })
}

// A Refusal says what stopped a request, which rules, and what to do next.
type Refusal struct {
	Why   string
	notes []string
	hits  []policy.Hit
	state string // how things stand, if anything has been touched
	next  string
	cause error
}

func (r *Refusal) Unwrap() error { return r.cause }

func (r *Refusal) Error() string {
	const shown = 4
	lines := append([]string{"refused: " + r.Why}, r.notes...)
	rules := onePerRule(r.hits)
	for _, h := range rules[:min(len(rules), shown)] {
		lines = append(lines, text.Quote(h.Root)+" is protected by "+text.Safe(h.Rule.Source.String())+" (path: "+text.Safe(h.Rule.Path)+")")
		if reason := strings.Join(strings.Fields(h.Rule.Reason), " "); reason != "" {
			lines = append(lines, "  "+text.Safe(reason))
		}
	}
	if len(rules) > shown {
		lines = append(lines, "and by "+text.Plural(int64(len(rules)-shown), "more rule"))
	}
	return strings.Join(append(lines, strings.TrimSpace(cmp.Or(r.state, "Nothing was touched.")+" "+r.next)), "\n  ")
}

// ruleRefusal returns the refusal for the hits whose rules deny the person, if any do. No waiver counts.
func ruleRefusal(hits []policy.Hit, who policy.Person) *Refusal {
	denying := slices.DeleteFunc(slices.Clone(hits), func(h policy.Hit) bool { return h.Demand(who).Require != policy.Deny })
	if len(denying) == 0 {
		return nil
	}
	if i := slices.IndexFunc(denying, requires(policy.Deny)); i >= 0 {
		return &Refusal{
			Why: "the policy denies this in " + text.Quote(denying[i].Root), hits: denying,
			next: "If it has to be done, ask an admin to change the rule.",
		}
	}
	allowed := denying[0].Rule.Who
	names := slices.Clone(allowed.Users)
	for _, group := range allowed.Groups {
		names = append(names, "the group "+group)
	}
	return &Refusal{
		Why: fmt.Sprintf("%s is not among those who may confirm this in %s", who.Name, text.Quote(denying[0].Root)), hits: denying,
		next: "Ask one of them to run it: " + strings.Join(names, ", ") + ".",
	}
}

func requires(r policy.Require) func(policy.Hit) bool {
	return func(h policy.Hit) bool { return h.Rule.Require == r }
}

func unknownOptionRefusal(option string, hits []policy.Hit) *Refusal {
	return &Refusal{
		Why: "rmguard does not know the option " + text.Quote(option) + ", so it cannot tell what would be lost", hits: hits,
		next: "Run it without that option. Write ./ before a file name that starts with a dash.",
	}
}

// storeRefusal refuses to damage a path in a store. For no path it returns nil.
func storeRefusal(path string) *Refusal {
	if path == "" {
		return nil
	}
	r := &Refusal{
		Why:  text.Quote(path) + " belongs to rmguard's trash, which may hold the only copy of removed files",
		next: "See what it holds with 'rmguard trash list', and free the space with 'rmguard trash purge'.",
	}
	switch _, name := fsys.Split(path); {
	case strings.HasPrefix(name, reserved.KeptPrefix):
		r.next += "\n  If its name holds no id from root's list, it is a stray, which /bin/rm can delete."
	case reserved.IsStore(name):
		r.next = "See what it holds with: rmguard trash list " + text.Word(path) + "\n  Delete that for good with: rmguard trash purge --all " + text.Word(path)
	}
	return r
}

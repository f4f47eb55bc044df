package policy

import (
	"cmp"
	"slices"
	"time"
)

// Relation says where a path lies relative to a rule's match.
type Relation int

const (
	// Inside is a path beneath the match.
	Inside Relation = iota
	// Itself is the match.
	Itself
	// Ancestor is a folder or link whose removal or move takes the match along.
	Ancestor
	// Sweep is a command that names all the match's visible entries, as "rm *" does.
	Sweep
)

// String returns "inside", "itself", "ancestor" or "sweep".
func (r Relation) String() string { return [...]string{"inside", "itself", "ancestor", "sweep"}[r] }

// A Hit says that a rule applies to a path, and why.
type Hit struct {
	Rule     *Rule
	Root     string // the match; for Ancestor, one match beneath
	Relation Relation
}

// A Demand is what one hit asks of one person.
type Demand struct {
	// Waived means that the person is not asked while Budget lasts. A nil Budget has no limit.
	Waived bool
	Budget *Budget
	// OwnOnly limits the waiver to the person's own files.
	OwnOnly bool
	// Require applies when the waiver does not. It is Deny for a person whom "who" leaves out.
	Require Require
}

// Demand works out what the hit's rule asks of a person.
func (h Hit) Demand(who Person) Demand {
	r := h.Rule
	switch r.Require {
	case Deny:
		return Demand{Require: Deny}
	case None:
		return Demand{Waived: true, Require: None}
	}
	d := Demand{Require: r.Require}
	if !r.Who.Empty() && !r.Who.includes(who) {
		d.Require = Deny
	}
	switch {
	case r.Unattended != nil && r.Unattended.includes(who):
		d.Waived, d.Budget = true, r.Unattended.Budget
	case r.Routine != nil && h.Relation == Inside:
		d.Waived, d.Budget, d.OwnOnly = true, r.Routine, true
	}
	return d
}

// A Verdict sums up a set of hits. A greater value is stricter.
type Verdict int

const (
	// Free means that no rule applies.
	Free Verdict = iota
	// Guarded means that the command may go ahead once every hit's Demand is met.
	Guarded
	// Denied means that nothing the person can do lets the command through.
	Denied
)

// String returns "free", "guarded" or "denied".
func (v Verdict) String() string { return [...]string{"free", "guarded", "denied"}[v] }

// Decide returns the strictest verdict among the hits.
func Decide(hits []Hit, who Person) Verdict {
	verdict := Free
	for _, h := range hits {
		if d := h.Demand(who); d.Require == Deny && !d.Waived {
			return Denied
		}
		verdict = Guarded
	}
	return verdict
}

// Retention returns how long and where removed files are kept: the longest keep among the hits,
// and the trash of their [Keeper], which is empty for the default place.
func Retention(hits []Hit) (keep time.Duration, trash string) {
	if len(hits) == 0 {
		return DefaultKeep, ""
	}
	for _, h := range hits {
		keep = max(keep, h.Rule.Keep)
	}
	return keep, Keeper(hits).Rule.Trash
}

// Keeper returns the hit that decides where removed files go; the default trash lies at its Root.
// The source with most authority decides, so a user's rule never redirects the machine's. Within
// that source the innermost rule that names a trash wins, or else the outermost match.
// There must be at least one hit.
func Keeper(hits []Hit) Hit {
	depth := func(h Hit) int {
		if h.Rule.Trash != "" {
			return -len(h.Root)
		}
		return len(h.Root)
	}
	return slices.MinFunc(hits, func(a, b Hit) int {
		return cmp.Or(
			cmp.Compare(a.Rule.rank, b.Rule.rank),
			cmp.Compare(a.Rule.Source.File, b.Rule.Source.File),
			cmp.Compare(depth(a), depth(b)),
			cmp.Compare(a.Rule.Trash, b.Rule.Trash),
			cmp.Compare(a.Root, b.Root),
		)
	})
}

// rank orders sources by authority, highest first.
type rank int

const (
	machineFile rank = iota
	machineDropIn
	builtinRules
	namedFile
	userFile
)

package policy

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// DefaultKeep is how long removed files stay restorable when a rule does not say.
const DefaultKeep = 14 * 24 * time.Hour

// A Position is a place in a policy file. Lines and columns count from 1; a column counts characters.
// The zero Position stands for the built-in rules.
type Position struct {
	File         string
	Line, Column int
}

// String returns "file:line", or "the built-in rules".
func (p Position) String() string {
	if p.File == "" {
		return "the built-in rules"
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Scope says how much of a match a rule guards.
type Scope int

const (
	// Tree guards the match, all beneath it, and its ancestors.
	Tree Scope = iota
	// Folder guards the match and its ancestors, and against removing all that is in it, as "rm *" does.
	Folder
)

func scopeWords() []string { return []string{"tree", "folder"} }

// String returns the word that a policy file uses.
func (s Scope) String() string { return scopeWords()[s] }

// Require is what a rule asks of a person. A greater value is stricter, but Approval does not
// imply Password: when rules ask for both, both are due.
type Require int

const (
	// None never asks; the removal is still trashed and logged.
	None Require = iota
	// Confirm shows the preview and asks for the typed confirmation.
	Confirm
	// Password adds the person's own password to Confirm.
	Password
	// Approval adds a second person's signature to Confirm.
	Approval
	// Deny refuses.
	Deny
)

func requireWords() []string { return []string{"none", "confirm", "password", "approval", "deny"} }

// String returns the word that a policy file uses.
func (r Require) String() string { return requireWords()[r] }

// A Rule is one entry under "protect". Treat it as read-only.
type Rule struct {
	Source     Position
	Path       string // as written
	Reason     string
	Scope      Scope
	Require    Require
	Who        People   // empty: everyone
	Scratch    []string // as written
	Disposable []string // as written
	Allow      Allow
	Routine    *Budget // nil: nothing is routine
	Unattended *Unattended
	Keep       time.Duration // zero deletes for good
	Trash      string        // absolute; empty for the default
	// TrashInside is "trash: .", which keeps removed files in the match instead of beside it.
	TrashInside bool
	Approvers   string // absolute path of an allowed_signers file

	paths               []pattern
	scratch, disposable []pattern
	rank                rank
}

// Builtin reports whether the rule comes with rmguard rather than from a file.
func (r *Rule) Builtin() bool { return r.Source.File == "" }

// NamesTrash reports whether the rule says where removed files go.
func (r *Rule) NamesTrash() bool { return r.Trash != "" || r.TrashInside }

// A Budget limits what is removed unasked within a sliding window.
type Budget struct {
	Files, Bytes int64 // negative: no limit
	Per          time.Duration
}

// Unattended lists accounts that are never asked.
type Unattended struct {
	People
	Budget *Budget // nil: no limit
}

// People lists users and groups, each by name or numeric id.
type People struct {
	Users, Groups []string
}

// Empty reports whether nobody is listed.
func (p People) Empty() bool { return len(p.Users)+len(p.Groups) == 0 }

func (p People) includes(who Person) bool {
	if slices.Contains(p.Users, who.Name) || slices.Contains(p.Users, strconv.FormatUint(uint64(who.UID), 10)) {
		return true
	}
	if len(p.Groups) == 0 || who.Groups == nil {
		return false
	}
	return slices.ContainsFunc(who.Groups(), func(group string) bool { return slices.Contains(p.Groups, group) })
}

// A Person is the account that runs a command.
type Person struct {
	Name string
	UID  uint32
	// Groups returns the names and numeric ids of the person's groups. It may be slow,
	// so it is called only for a rule that lists groups.
	Groups func() []string
}

// A Backup is one entry under "backups". Exactly one of Snapshots and Restic is set.
type Backup struct {
	Source    Position
	Name      string
	Of        string // the live folder
	Snapshots string // a glob of folders that each mirror Of
	Restic    *Restic
	Offsite   bool
	// MaxAge, MaxRestore and VerifyEvery are zero when not stated.
	MaxAge, MaxRestore, VerifyEvery time.Duration
	Records                         string // folder for drill records; empty for the default
}

// Restic says how to open a restic repository.
type Restic struct {
	Repository   string
	PasswordFile string // empty: restic's own environment variables apply
	// Host and Tag, if set, choose among the repository's snapshots.
	Host, Tag string
	// Path is the name under which Of was backed up, if that differs.
	Path string
}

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
	// Disposable says that the rule keeps and logs the path, but asks nobody about it.
	Disposable bool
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
	case h.Disposable:
		d.Waived = true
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

// Keeper returns the hit that decides where removed files go; the default trash lies beside its Root.
// The source with most authority decides, so a user's rule never redirects the machine's. Within
// that source the innermost rule that names a trash wins, or else the outermost match.
// There must be at least one hit.
func Keeper(hits []Hit) Hit {
	depth := func(h Hit) int {
		if h.Rule.NamesTrash() {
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

// Outermost returns the hit whose tree the trash stays out of. That is the [Keeper], unless its rule leaves the
// place open and another tree holds it, whose source is the machine or has no less authority.
func Outermost(hits []Hit) Hit {
	keeper := Keeper(hits)
	outermost := keeper
	for _, h := range hits {
		holds := h.Rule.Scope == Tree && h.Root != outermost.Root && fsys.Within(outermost.Root, h.Root)
		if holds && !keeper.Rule.NamesTrash() && h.Rule.rank <= max(keeper.Rule.rank, machineDropIn) {
			outermost = h
		}
	}
	return outermost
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

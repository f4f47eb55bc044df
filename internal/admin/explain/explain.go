// Package explain says what a policy makes of one path for one person, and checks an admin's
// written expectations of that. It changes nothing.
package explain

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// An Explanation is a verdict and the rules behind it.
type Explanation struct {
	Path        text.Name `json:"path"`
	Exists      bool      `json:"exists"`
	Sweep       bool      `json:"sweep"`
	User        string    `json:"user"`
	Verdict     string    `json:"verdict"`
	Rules       []Reason  `json:"rules"`
	KeepSeconds int64     `json:"keep_seconds"`
	Trash       text.Name `json:"trash,omitempty"`
}

// A Reason is one rule's part in a verdict.
type Reason struct {
	Source   string    `json:"source"`
	File     text.Name `json:"file,omitempty"`
	Line     int       `json:"line,omitempty"`
	Pattern  text.Name `json:"pattern"`
	Reason   string    `json:"reason,omitempty"`
	Relation string    `json:"relation"` // a policy.Relation, or "scratch"
	Match    text.Name `json:"match,omitempty"`
	Require  string    `json:"require,omitempty"` // for this person
	Waived   bool      `json:"waived"`
	Demand   string    `json:"demand"` // in words
	// Disposable and Allow say what the rule never asks about here.
	Disposable bool     `json:"disposable,omitempty"`
	Allow      []string `json:"allow,omitempty"`
}

// Path explains removing a path, or with sweep, all the visible entries of that folder.
func Path(p *policy.Policy, typed string, who policy.Person, sweep bool) (Explanation, error) {
	if sweep && typed != "" {
		typed += "/"
	}
	path, err := resolveOperand(typed)
	if err != nil {
		return Explanation{}, fmt.Errorf("cannot resolve %s: %s", text.Quote(typed), text.Cause(err))
	}
	disk := p.OnDisk()
	hits, freedBy := disk.Hits(path), disk.FreedBy(path)
	if sweep {
		hits = sweepHits(disk, path)
	}
	exists := fsys.Exists(path)
	if !exists && len(freedBy) == 0 {
		// On a machine that lacks the share, the disk shows no match beneath an ancestor.
		byName := p.Hits(path)
		if sweep {
			byName = p.SweepHits(path)
		}
		hits = onePerRule(append(hits, byName...))
	}
	x := Explanation{
		Path: text.Name(path), Exists: exists, Sweep: sweep, User: who.Name,
		Verdict: policy.Decide(hits, who).String(), Rules: []Reason{},
	}
	for _, h := range hits {
		d, r := h.Demand(who), reasonOf(h.Rule)
		r.Relation, r.Match = h.Relation.String(), text.Name(h.Root)
		r.Require, r.Waived, r.Demand = d.Require.String(), d.Waived, describeDemand(h, d)
		if r.Disposable = h.Disposable; !h.Disposable {
			r.Allow = h.Allow().Words()
		}
		x.Rules = append(x.Rules, r)
	}
	for _, rule := range freedBy {
		r := reasonOf(rule)
		r.Relation, r.Demand = "scratch", "nothing"
		x.Rules = append(x.Rules, r)
	}
	if len(hits) > 0 {
		keep, trash := policy.Retention(hits)
		x.KeepSeconds, x.Trash = int64(keep/time.Second), text.Name(trash)
	}
	return x, nil
}

// sweepHits returns one hit a rule for all of dir's visible entries.
func sweepHits(disk *policy.Disk, dir string) []policy.Hit {
	entries, _ := os.ReadDir(dir)
	var all []policy.Hit
	visible := 0
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), ".") {
			visible++
			all = append(all, disk.Hits(fsys.Join(dir, e.Name()))...)
		}
	}
	if visible >= 2 {
		all = append(disk.SweepHits(dir), all...)
	}
	return onePerRule(all)
}

// onePerRule keeps each rule's first hit, or the first that is not disposable.
func onePerRule(all []policy.Hit) []policy.Hit {
	asks := map[*policy.Rule]bool{}
	for _, h := range all {
		asks[h.Rule] = asks[h.Rule] || !h.Disposable
	}
	all = slices.DeleteFunc(all, func(h policy.Hit) bool { return h.Disposable && asks[h.Rule] })
	seen := map[*policy.Rule]bool{}
	return slices.DeleteFunc(all, func(h policy.Hit) bool {
		again := seen[h.Rule]
		seen[h.Rule] = true
		return again
	})
}

// resolveOperand resolves a path as rm would: a link at its end is followed only before a slash.
// Whatever does not exist is kept as typed.
func resolveOperand(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	dir, name := fsys.Split(path)
	mustResolve := name == "" || name == "." || name == ".."
	if mustResolve || strings.HasSuffix(path, "/") {
		if resolved, err := fsys.Resolve(path); err == nil || mustResolve {
			return resolved, err
		}
	}
	dir, err := resolveOperand(dir + "/")
	return fsys.Join(dir, name), err
}

func reasonOf(r *policy.Rule) Reason {
	return Reason{Source: r.Source.String(), File: text.Name(r.Source.File), Line: r.Source.Line, Pattern: text.Name(r.Path), Reason: r.Reason}
}

func describeDemand(h policy.Hit, d policy.Demand) string {
	r := h.Rule
	var otherwise string
	switch d.Require {
	case policy.None:
		return "nothing (require: none); it is still trashed and logged"
	case policy.Confirm:
		otherwise = "the preview and a typed confirmation"
	case policy.Password:
		otherwise = "the preview, a typed confirmation and their password"
	case policy.Approval:
		otherwise = "the preview, a typed confirmation and the approval of someone in " + text.Word(r.Approvers)
	case policy.Deny:
		otherwise = "refused for everyone (require: deny)"
		if r.Require != policy.Deny {
			otherwise = "refused, as only " + DescribePeople(r.Who) + " may confirm"
		}
	}
	switch {
	case !d.Waived:
		return otherwise
	case h.Disposable:
		return "nothing (disposable); it is still trashed and logged"
	case d.OwnOnly:
		return "nothing for their own files, up to " + DescribeBudget(d.Budget) + " (routine); else " + otherwise
	case d.Budget != nil:
		return "nothing up to " + DescribeBudget(d.Budget) + " (unattended); else " + otherwise
	}
	return "nothing (unattended)"
}

// Print writes the explanation for a person.
func (x Explanation) Print(w io.Writer) {
	subject := text.Word(string(x.Path))
	if x.Sweep {
		subject = "everything in " + subject
	}
	if !x.Exists {
		subject += " (which does not exist)"
	}
	fmt.Fprintf(w, "%s: %s, for %s\n", x.Verdict, subject, text.Word(x.User))
	if len(x.Rules) == 0 {
		fmt.Fprintln(w, "No rule covers it.")
	}
	for _, r := range x.Rules {
		fmt.Fprintf(w, "\n%s  %s\n", text.Safe(r.Source), text.Safe(string(r.Pattern)))
		if r.Reason != "" {
			fmt.Fprintf(w, "  Reason   %s\n", text.Safe(r.Reason))
		}
		fmt.Fprintf(w, "  Because  %s\n  Demands  %s\n", r.because(), r.Demand)
		if slices.Contains(r.Allow, policy.AllowRenames) {
			fmt.Fprintln(w, "  Allows   renaming their own files within the tree (renames)")
		}
		if slices.Contains(r.Allow, policy.AllowTemporary) {
			fmt.Fprintln(w, "  Allows   removing their own files that the same job created (temporary)")
		}
	}
	if x.Verdict != policy.Guarded.String() {
		return
	}
	undo := "It can be undone for " + text.ExactDuration(time.Duration(x.KeepSeconds)*time.Second)
	if x.KeepSeconds == 0 {
		undo = "It cannot be undone (keep: 0)"
	} else if x.Trash != "" {
		undo += ", from " + text.Word(string(x.Trash))
	}
	fmt.Fprintf(w, "\n%s.\n", undo)
}

func (r Reason) because() string {
	match := text.Word(string(r.Match))
	switch r.Relation {
	case policy.Inside.String():
		return "it is inside " + match
	case policy.Itself.String():
		return match + " is a match"
	case policy.Ancestor.String():
		return "it would take " + match + " along"
	case policy.Sweep.String():
		return "it empties " + match
	}
	return "it is scratch"
}

// DescribePeople returns "user farm, group leads". It is empty for nobody.
func DescribePeople(p policy.People) string {
	var parts []string
	for _, name := range slices.Sorted(slices.Values(p.Users)) {
		parts = append(parts, "user "+text.Word(name))
	}
	for _, name := range slices.Sorted(slices.Values(p.Groups)) {
		parts = append(parts, "group "+text.Word(name))
	}
	return strings.Join(parts, ", ")
}

// DescribeBudget returns "50 files and 5.0 GB in 10 minutes". It is empty for nil.
func DescribeBudget(b *policy.Budget) string {
	if b == nil {
		return ""
	}
	var limits []string
	if b.Files >= 0 {
		limits = append(limits, text.Plural(b.Files, "file"))
	}
	if b.Bytes >= 0 {
		limits = append(limits, text.Size(b.Bytes))
	}
	return strings.Join(limits, " and ") + " in " + text.ExactDuration(b.Per)
}

// Package judge decides which of a script's targets are findings, and words them.
//
// Whether a path is protected is the policy's verdict alone, by name, so nothing need
// exist on this machine. An operand gets at most one finding of each rule.
package judge

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/policy"
)

// A Judge is the flow.Observer of one script.
type Judge struct {
	policy *policy.Policy
	home   string
	line   func(offset int) int

	flaws map[key]flow.Flaw
	// cdWorked holds the operands that are reached with every cd having worked.
	cdWorked map[flow.Site]bool
	// ifCdWorked holds failed-cd findings about a plain name. If the command is reached
	// only after the failure, it is the handling of it.
	ifCdWorked map[flow.Site]flow.Flaw
	hitCache   map[string][]policy.Hit
}

// New returns a Judge. home is what ~ means in the policy, and may be empty. line gives the line of an offset in the script.
func New(pol *policy.Policy, home string, line func(offset int) int) *Judge {
	return &Judge{
		policy: pol, home: home, line: line, flaws: map[key]flow.Flaw{},
		cdWorked: map[flow.Site]bool{}, ifCdWorked: map[flow.Site]flow.Flaw{}, hitCache: map[string][]policy.Hit{},
	}
}

type key struct {
	flow.Site
	rule rule.Name
}

// Flaw implements flow.Observer. Of those for one operand and rule, the first of the worst is kept.
func (j *Judge) Flaw(f flow.Flaw) {
	if old, seen := j.flaws[key{f.Site, f.Rule}]; !seen || old.Severity != rule.Error && f.Severity == rule.Error {
		j.flaws[key{f.Site, f.Rule}] = f
	}
}

// Flaws returns the findings, in the script's order.
func (j *Judge) Flaws() []flow.Flaw {
	for site, f := range j.ifCdWorked {
		if j.cdWorked[site] {
			j.Flaw(f)
		}
	}
	var flaws []flow.Flaw
	for k, f := range j.flaws {
		has := func(name rule.Name) bool { return j.flaws[key{k.Site, name}].Rule != "" }
		switch {
		case k.rule == rule.WordSplitting && (has(rule.EmptyVariable) || has(rule.ListSplitting)): // their fix cures it too
		case k.rule == rule.TooComplex && slices.ContainsFunc([]rule.Name{rule.EmptyVariable, rule.FailedCd, rule.ProtectedPath}, has):
		default:
			flaws = append(flaws, f)
		}
	}
	slices.SortFunc(flaws, func(a, b flow.Flaw) int {
		return cmp.Or(cmp.Compare(a.Command, b.Command), cmp.Compare(a.Operand, b.Operand), cmp.Compare(a.Rule, b.Rule))
	})
	return flaws
}

// Target implements flow.Observer.
func (j *Judge) Target(t flow.Target) {
	if t.Recursive && t.Action == flow.Remove && t.Path.IsForgotten() {
		j.report(t, rule.TooComplex, rule.Warning, "this operand can have too many values for all of them to be checked", "Choose the path with fewer branches.")
	}
	if t.Action == flow.Overwrite {
		j.checkProtected(t)
		return
	}
	if t.Action != flow.Mirror {
		j.checkSplitting(t)
	}
	if search := searchIn(t.Path); search != nil && search.OnlyEmpty {
		return
	}
	// Only the first cause that explains the path is reported, since the later ones follow from it.
	for _, check := range []func(flow.Target) bool{j.checkDotGlob, j.checkFailedCd, j.checkEmpty, j.checkProtected} {
		if check(t) {
			return
		}
	}
}

func (j *Judge) report(t flow.Target, name rule.Name, severity rule.Severity, message, fix string) bool {
	j.Flaw(flow.Flaw{Site: t.Site, Rule: name, Severity: severity, Message: message, Fix: fix})
	return true
}

// describeAction says what the tool does to the target.
func describeAction(t flow.Target) string {
	path := t.Path.Show()
	if len(path) > 1 {
		path = strings.TrimSuffix(path, "/")
	}
	switch dir, all := strings.CutSuffix(path, "/*"); {
	case t.Action == flow.Move:
		return "mv moves " + path + " away"
	case t.Action == flow.Overwrite:
		return "mv may overwrite " + path
	case t.Action == flow.Mirror:
		return t.Tool + " makes the destination match " + path
	case all && (t.Tool != "rm" || searchIn(t.Path) != nil):
		return t.Tool + " removes files beneath " + strings.TrimSuffix(dir, "/") + "/"
	}
	return t.Tool + " removes " + path
}

func (j *Judge) onLine(at int) string {
	if at < 0 {
		return ""
	}
	return " (line " + strconv.Itoa(j.line(at)) + ")"
}

func (j *Judge) checkDotGlob(t flow.Target) bool {
	cause := t.Path.Find(sym.Parent)
	if cause == nil || t.Action == flow.Mirror {
		return false
	}
	return j.report(t, rule.DotGlob, rule.Error,
		"in dash, and in bash before 5.2, "+cause.Name+" also matches .., so "+describeAction(t),
		"Write .[!.]* and ..?* instead, or use find with -mindepth 1.")
}

func (j *Judge) checkFailedCd(t flow.Target) bool {
	cause := t.Path.Find(sym.Astray)
	if cause == nil {
		j.cdWorked[t.Site] = true
		return false
	}
	wide := t.Path.Has(func(t sym.Traits) bool { return t.Many }) || t.Path.Lone() != nil
	minor := !t.Recursive || t.Action == flow.Move || cause.Unlikely
	if t.Action == flow.Mirror || !wide && minor {
		return false
	}
	f := flow.Flaw{
		Site: t.Site, Rule: rule.FailedCd, Severity: rule.Error,
		Message: cause.Why + j.onLine(cause.At) + ", so " + describeAction(t) + ", in the wrong folder",
		Fix:     `Write cd "${dir:?}" || exit, or give the command a full path.`,
	}
	if cause.Name != "" {
		f.Rule, f.Message, f.Fix = rule.EmptyVariable, cause.Why+j.onOtherLine(t, cause.At), fixForEmpty(cause.Name)
	}
	if !wide {
		f.Severity = rule.Warning
	}
	if wide || cause.Certain {
		j.Flaw(f)
	} else if _, seen := j.ifCdWorked[t.Site]; !seen {
		j.ifCdWorked[t.Site] = f
	}
	return wide
}

func (j *Judge) checkSplitting(t flow.Target) {
	deep := t.Recursive && t.Action == flow.Remove || t.Tool == "find"
	for _, piece := range t.Path {
		cause := piece.Cause
		switch {
		case piece.Kind != sym.Split:
		case cause.Certain:
			j.report(t, rule.WordSplitting, rule.Error, cause.Name+" holds a space and is not quoted, so "+describeAction(t)+", its first word", "Put it in double quotes.")
		case !deep && !cause.Names:
		case cause.List && t.Action == flow.Move: // the fragments are not found, and nothing is lost
		case cause.List:
			j.report(t, rule.ListSplitting, rule.Warning,
				"the list from "+cause.Name+j.onOtherLine(t, cause.At)+" is cut at every space, so for a name such as 'final v2', "+t.Tool+" acts on 'final'",
				"Use find with -delete or -exec, or -print0 with xargs -0.")
		default:
			j.report(t, rule.WordSplitting, rule.Warning,
				cause.Name+j.onOtherLine(t, cause.At)+" is not quoted, so for a value such as 'final v2', "+t.Tool+" acts on 'final'", "Put it in double quotes.")
		}
	}
}

func (j *Judge) onOtherLine(t flow.Target, at int) string {
	if j.line(at) == j.line(t.Command) {
		return ""
	}
	return j.onLine(at)
}

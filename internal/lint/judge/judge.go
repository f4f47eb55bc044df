// Package judge decides which of a script's targets are findings, and words them.
//
// Whether a path is protected is the policy's verdict alone, by name, so nothing need
// exist on this machine. An operand gets at most one finding of each rule.
package judge

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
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
	if t.Recursive && t.Action == flow.Remove && t.Path.From(sym.Forgotten) {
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
	if !j.checkDotGlob(t) && !j.checkFailedCd(t) && !j.checkEmpty(t) {
		j.checkProtected(t)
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
	cause := t.Path.Find(sym.WrongDir)
	if cause == nil {
		j.cdWorked[t.Site] = true
		return false
	}
	wide := t.Path.Has(func(t sym.Traits) bool { return t.Many }) || t.Path.SoleSymbol() != nil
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

// checkEmpty reports a target that an empty value has made into something bigger. Most empty
// values do no such thing: "$DESTDIR/etc/app.conf" is meant to work without DESTDIR.
func (j *Judge) checkEmpty(t flow.Target) bool {
	if t.Path.Find(sym.Empty) == nil {
		return false
	}
	cause, severity, suffix := wideningCause(t), rule.Warning, ""
	if t.Action != flow.Mirror {
		hits := j.hits(t, t.Path, false)
		switch {
		case len(hits) > 0 && (cause != nil || len(j.hits(t, intendedPath(t.Path), false)) == 0):
			cause, severity, suffix = cmp.Or(cause, t.Path.Find(sym.Empty)), rule.Error, describeHit(hits[0])
		case len(hits) > 0 || j.isScratch(t.Path):
			return false
		}
	}
	if cause == nil {
		return false
	}
	if name := t.Path.Show(); name == "/" || strings.HasPrefix(name, "/*") || name == "./*" {
		severity, suffix = rule.Error, ""
	}
	name := cmp.Or(cause.Name, "a part of the path")
	fix := fixForEmpty(name)
	if t.NoUnset {
		fix += " set -u does not catch a value that is set but empty."
	}
	return j.report(t, rule.EmptyVariable, severity, name+" may be empty: "+cause.Why+j.onLine(cause.At)+". Then "+describeAction(t)+suffix, fix)
}

// fixForEmpty says how to make sure that an expansion is not empty.
func fixForEmpty(name string) string {
	if variable, plain := strings.CutPrefix(name, "$"); plain && !strings.ContainsAny(variable, "{(@*") {
		return `Write "${` + variable + `:?}", or test it and exit.`
	}
	return "Test the value, and exit if it is empty."
}

// intendedPath returns the path that was meant, with a name wherever a value was empty.
func intendedPath(path sym.Value) sym.Value {
	path = slices.Clone(path)
	for i, piece := range path {
		if piece.Kind == sym.Empty {
			path[i] = sym.New(sym.Traits{Origin: sym.Plain, Relative: i > 0})[0]
		}
	}
	return path
}

// wideningCause returns the empty value that makes a path cover its siblings, or nil.
func wideningCause(t flow.Target) *sym.Cause {
	// All that is inside a temporary folder is the script's own.
	if t.Path.From(sym.Temp) {
		return nil
	}
	parts := t.Path.Fields("/")
	for i, part := range parts {
		cause := part.Find(sym.Empty)
		if cause == nil {
			continue
		}
		rest := slices.DeleteFunc(slices.Clone(parts[i+1:]), func(v sym.Value) bool { return v.Len() == 0 })
		switch {
		case part.Len() > 0:
			if cause := emptyBesideStar(part); cause != nil && !slices.ContainsFunc(rest, isNamed) {
				return cause
			}
		case len(rest) == 0:
			if t.Recursive {
				return cause
			}
		case !slices.ContainsFunc(rest, isNamed), i == 0 && isWideAtRoot(t, cause, rest):
			return cause
		}
	}
	return nil
}

// isWideAtRoot reports whether the components after an empty prefix cover too much when read from /.
func isWideAtRoot(t flow.Target, prefix *sym.Cause, rest []sym.Value) bool {
	switch {
	case len(rest) == 1 && startsWithWildcard(rest[0]):
		return true
	case prefix.Name == "$DESTDIR" || prefix.Name == "$DPKG_ROOT": // empty by convention when acting on the real machine
		return false
	}
	return (t.Recursive || !isNamed(rest[len(rest)-1])) && isShared(rest)
}

// isShared reports whether some components under / spell all the contents of a top folder,
// or a standard folder. The policy leaves those alone, but nobody means them by "$root/tmp".
func isShared(parts []sym.Value) bool {
	names, sweep := "", !isNamed(parts[len(parts)-1])
	if sweep {
		parts = parts[:len(parts)-1]
	}
	for _, part := range parts {
		names += "/" + part.Flat()
	}
	emptiesTopFolder := sweep && len(parts) == 1 && !strings.Contains(names, sym.Hole)
	return emptiesTopFolder || slices.Contains([]string{
		"/tmp", "/var/backups", "/var/cache", "/var/log", "/var/mail", "/var/spool", "/var/tmp", "/var/www", "/usr/src",
		"/usr/local/bin", "/usr/local/etc", "/usr/local/include", "/usr/local/lib", "/usr/local/sbin", "/usr/local/share",
	}, names)
}

// emptyBesideStar returns an empty value that was to narrow a wildcard, as in "$stem"* and *"$suffix".
func emptyBesideStar(name sym.Value) *sym.Cause {
	if !isNamed(name) {
		return name.Find(sym.Empty)
	}
	for i, piece := range name {
		if _, known := name[:i].Known(); piece.Kind == sym.Empty && known && startsWithWildcard(name[i+1:]) {
			return piece.Cause
		}
	}
	return nil
}

func startsWithWildcard(name sym.Value) bool {
	head := name.Head()
	return head != nil && (head.Pattern == "*" || head.Search != nil)
}

// isNamed reports whether a component is narrower than "everything here".
func isNamed(name sym.Value) bool {
	if s := name.SoleSymbol(); s != nil && s.Search != nil {
		return false
	}
	text := name.Glob(nil)
	return !strings.Contains(text, "*") || !slices.Contains([]string{"", ".", ".[!.]", ".[^.]", ".??", "..?", "?"}, strings.ReplaceAll(text, "*", ""))
}

// someName stands for an unknown part of a path. No policy is likely to spell it.
const someName = "\u2026"

func searchIn(v sym.Value) *sym.Search {
	for _, piece := range v {
		if piece.Kind == sym.Unknown && piece.Sym.Search != nil {
			return piece.Sym.Search
		}
	}
	return nil
}

func quote(text string) string { return shellword.QuotePattern(text, false) }

// globs spells a path for the policy, or returns nothing if its root is unknown. With
// anyValue, what the caller or the environment supplies may be any name.
func (j *Judge) globs(v sym.Value, anyValue bool) (globs []string) {
	var homes []string
	switch head := v.Head(); {
	case head == nil:
		homes = []string{""}
	case head.Origin != sym.Home:
	case head.Label != "~":
		homes = []string{"/home/" + quote(head.Label[1:])}
	default:
		// The script will run under other accounts than this one.
		homes = []string{"/home/" + someName}
		if path.IsAbs(j.home) {
			homes = append(homes, quote(j.home))
		}
	}
	for _, home := range homes {
		globs = append(globs, path.Clean("/"+v.Render(func(s *sym.Symbol) string {
			switch {
			case s.Origin == sym.Home:
				return home
			case s.Search != nil:
				return sym.Hole
			case s.Pattern != "":
				return s.Pattern
			case anyValue && s.Origin <= sym.FileName:
				return "*"
			case anyValue && s.Positive:
				return "[0-9]*"
			}
			return someName
		}, quote)))
	}
	return globs
}

func (j *Judge) globHits(glob string) []policy.Hit {
	hits, seen := j.hitCache[glob]
	if !seen {
		hits = j.policy.GlobHits(glob)
		j.hitCache[glob] = hits
	}
	return hits
}

// hits returns what the policy says about a tool acting on a path.
func (j *Judge) hits(t flow.Target, v sym.Value, anyValue bool) (hits []policy.Hit) {
	search := searchIn(v)
	for _, glob := range j.globs(v, anyValue) {
		if start, rest, found := strings.Cut(glob, sym.Hole); found {
			hits = append(hits, j.searchHits(t, start, search, strings.ReplaceAll(rest, sym.Hole, "*"))...)
		} else {
			hits = append(hits, j.globHits(glob)...)
		}
	}
	// A name that is partly a pattern, as in /home/*.log, is not after the folders that it could match.
	name := v.Base()
	picksFiles := isNamed(name) && name.Has(func(t sym.Traits) bool { return t.Pattern != "" }) && strings.Contains(name.Flat(), ".")
	return slices.DeleteFunc(hits, func(hit policy.Hit) bool {
		folder := hit.Rule.Scope == policy.Folder
		switch {
		case hit.Disposable, slices.Contains(t.Except, hit.Root), folder && (anyValue || picksFiles):
			return true
		case search != nil:
			return excludes(search, hit.Root)
		}
		isFolder := hit.Relation == policy.Ancestor || folder && hit.Relation == policy.Itself
		return isFolder && !t.Recursive
	})
}

func excludes(search *sym.Search, tree string) bool {
	return slices.ContainsFunc(search.Spared, func(glob string) bool {
		// In find's patterns a * also matches slashes, so a leading one may cover any of the folders above.
		for name := tree; ; _, name, _ = strings.Cut(name, "/") {
			if matched, _ := path.Match(strings.TrimPrefix(strings.TrimPrefix(glob, "*/"), "./"), name); matched || name == "" {
				return matched
			}
		}
	})
}

// searchHits judges what find yields: paths that end in one of some patterns, at any depth.
func (j *Judge) searchHits(t flow.Target, start string, search *sym.Search, rest string) (hits []policy.Hit) {
	for _, tail := range search.Tails {
		nearest := start + strings.Repeat("*/", max(search.MinDepth-1-strings.Count(tail, "/"), 0)) + tail + rest
		for _, hit := range j.globHits(path.Clean(nearest)) {
			entersTree := hit.Rule.Scope == policy.Tree && (t.Recursive || hit.Relation == policy.Inside)
			takesAll := tail+rest == "*" && (t.Recursive || hit.Relation == policy.Sweep)
			if entersTree || takesAll {
				hits = append(hits, hit)
			}
		}
		for _, tree := range j.globHits(path.Clean(start)) {
			depth := strings.Count(tree.Root, "/") - strings.Count(start, "/") + 2
			if tree.Relation != policy.Ancestor || tree.Rule.Scope != policy.Tree || depth > search.MaxDepth {
				continue
			}
			if slices.ContainsFunc(j.globHits(quote(tree.Root)+"/"+tail+rest), func(hit policy.Hit) bool { return hit.Rule == tree.Rule }) {
				hits = append(hits, tree)
			}
		}
	}
	return hits
}

// isScratch reports whether a path without hits lies in a protected tree, which then calls it scratch or disposable.
func (j *Judge) isScratch(v sym.Value) bool {
	for _, glob := range j.globs(v, false) {
		for dir := path.Dir(strings.ReplaceAll(glob, sym.Hole, "*")); dir != "/"; dir = path.Dir(dir) {
			if slices.ContainsFunc(j.globHits(dir), func(hit policy.Hit) bool { return hit.Rule.Scope == policy.Tree && hit.Relation <= policy.Itself }) {
				return true
			}
		}
	}
	return false
}

func (j *Judge) checkProtected(t flow.Target) {
	if t.Action == flow.Mirror {
		return
	}
	severity, verb := rule.Error, describeAction(t)
	hits := j.hits(t, t.Path, false)
	if len(hits) == 0 {
		hits = j.hits(t, t.Path, true)
		if len(hits) == 0 || strings.HasPrefix(strings.TrimLeft(t.Path.Flat(), "/"), sym.Hole) {
			return
		}
		severity, verb = rule.Warning, verb+" for some value"
	}
	asking := slices.DeleteFunc(slices.Clone(hits), func(hit policy.Hit) bool { return j.isAllowedRename(t, hit) })
	if len(asking) == 0 {
		j.report(t, rule.ProtectedPath, rule.Note, verb+describeHit(hits[0]), "The rule allows this rename for the owner of the files. Anyone else is asked.")
		return
	}
	hit := slices.MaxFunc(asking, func(a, b policy.Hit) int { return cmp.Compare(a.Rule.Require, b.Rule.Require) })
	if t.Action == flow.Overwrite {
		severity = rule.Warning
	}
	if hit.Rule.Require == policy.None {
		severity = rule.Note
	}
	name, fix := rule.ProtectedPath, "Keep to the tree's scratch folders, or ask its admin to change the policy."
	switch {
	case t.Action == flow.Overwrite:
		fix = "Use mv -n."
	case t.CutBySpace && hit.Rule.Builtin():
		name, verb, fix = rule.StraySpace, "a space seems to cut the path in two, so "+verb, "Remove the space."
	case hit.Rule.Builtin() && t.Path.SoleSymbol() != nil:
		fix = "For a file named ~, write ./~ instead. Otherwise name a folder inside the home folder."
	case hit.Rule.Builtin():
		fix = "Name only what the script itself has made."
	case hit.Allow().Temporary:
		fix = "The rule allows this only for files that the same run has created. Make those with mktemp, or keep to the tree's scratch folders."
	}
	j.report(t, name, severity, verb+describeHit(hit), fix)
}

// isAllowedRename reports whether t is a move that the hit's rule leaves to a file's owner.
func (j *Judge) isAllowedRename(t flow.Target, hit policy.Hit) bool {
	if t.Action != flow.Move || !hit.Allow().Renames {
		return false
	}
	globs := j.globs(t.To, false)
	return len(globs) > 0 && !slices.ContainsFunc(globs, func(glob string) bool {
		// The destination may be the tree itself, which then receives the file.
		return !hit.AllowsRename(j.globHits(path.Join(glob, someName)))
	})
}

func describeHit(hit policy.Hit) string {
	text := ", which is protected by "
	if hit.Relation == policy.Ancestor && !hit.Rule.Builtin() {
		text = ", which reaches " + hit.Root + ", protected by "
	}
	text += hit.Rule.Source.String()
	if reason := strings.TrimSpace(hit.Rule.Reason); reason != "" {
		text += " (" + strings.TrimSuffix(reason, ".") + ")"
	}
	return text
}

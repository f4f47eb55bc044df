package judge

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/policy"
)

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

func quote(text string) string { return pattern.QuoteMeta(text, 0) }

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
		case slices.Contains(t.Except, hit.Root), folder && (anyValue || picksFiles):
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

// isScratch reports whether a path without hits lies in a protected tree, which then calls it scratch.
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

func (j *Judge) checkProtected(t flow.Target) bool {
	if t.Action == flow.Mirror {
		return false
	}
	severity, verb := rule.Error, describeAction(t)
	hits := j.hits(t, t.Path, false)
	if len(hits) == 0 {
		hits = j.hits(t, t.Path, true)
		if len(hits) == 0 || strings.HasPrefix(strings.TrimLeft(t.Path.Flat(), "/"), sym.Hole) {
			return false
		}
		severity, verb = rule.Warning, verb+" for some value"
	}
	hit := slices.MaxFunc(hits, func(a, b policy.Hit) int { return cmp.Compare(a.Rule.Require, b.Rule.Require) })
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
	}
	return j.report(t, name, severity, verb+describeHit(hit), fix)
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

package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
)

// checkEmpty reports a target that an empty value has made into something bigger. Most empty
// values do no such thing: "$DESTDIR/etc/app.conf" is meant to work without DESTDIR.
func (j *Judge) checkEmpty(t flow.Target) bool {
	if t.Path.Find(sym.Blank) == nil {
		return false
	}
	cause, severity, suffix := wideningCause(t), rule.Warning, ""
	if t.Action != flow.Mirror {
		hits := j.hits(t, t.Path, false)
		switch {
		case len(hits) > 0 && (cause != nil || len(j.hits(t, intendedPath(t.Path), false)) == 0):
			cause, severity, suffix = cmp.Or(cause, t.Path.Find(sym.Blank)), rule.Error, describeHit(hits[0])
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
		if piece.Kind == sym.Blank {
			path[i] = sym.New(sym.Traits{Origin: sym.Plain, Relative: i > 0})[0]
		}
	}
	return path
}

// wideningCause returns the empty value that makes a path cover its siblings, or nil.
func wideningCause(t flow.Target) *sym.Cause {
	// All that is inside a temporary folder is the script's own.
	if t.Path.Has(func(t sym.Traits) bool { return t.Origin == sym.Temp }) {
		return nil
	}
	parts := t.Path.Fields("/")
	for i, part := range parts {
		cause := part.Find(sym.Blank)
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
		return name.Find(sym.Blank)
	}
	for i, piece := range name {
		if _, known := name[:i].Known(); piece.Kind == sym.Blank && known && startsWithWildcard(name[i+1:]) {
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
	if s := name.Lone(); s != nil && s.Search != nil {
		return false
	}
	text := name.Render(func(s *sym.Symbol) string { return cmp.Or(s.Pattern, sym.Hole) }, nil)
	return !strings.Contains(text, "*") || !slices.Contains([]string{"", ".", ".[!.]", ".[^.]", ".??", "..?", "?"}, strings.ReplaceAll(text, "*", ""))
}

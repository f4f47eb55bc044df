package shellword

import (
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// Matcher returns a test of whole strings against a pattern.
func (x *Expander) Matcher(glob string) func(string) bool {
	if glob == "*" {
		return func(string) bool { return true }
	}
	var compiled *Pattern
	if len(glob) <= maxEdited && x.spend(1, 0, 0) {
		compiled = CompilePattern(glob, 0, x.Bytes)
	}
	if compiled == nil || x.Plain && strings.Contains(glob, "[^") {
		x.unsupported("this pattern")
		return func(string) bool { return false }
	}
	classes := strings.Contains(glob, "[:") && !x.Bytes
	return func(s string) bool {
		if classes && strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
			x.unsupported("a character class on a name outside ASCII")
		}
		return x.spend(0, 0, len(s)+len(s)*len(glob)/32) && compiled.Match(s)
	}
}

// glob returns the matches in byte order. Paths keep the spelling of the
// pattern, since cleaning link/.. would name another file.
func (x *Expander) glob(glob string) []string {
	if x.Dir == "" && glob[0] != '/' {
		return []string{x.opaque("the working directory is not known")}
	}
	paths, wild := []string{""}, false
	for rest, more := glob, true; more && len(paths) > 0 && x.Err == nil; {
		var name string
		name, rest, more = strings.Cut(rest, "/")
		switch {
		case pattern.HasMeta(name, 0):
			paths, wild = x.list(paths, name, more), true
		case name == "" && more && wild:
			continue
		default:
			paths = x.extend(paths, unquote(name), wild && !more)
		}
		if more {
			paths = x.extend(paths, "/", false)
		}
	}
	slices.Sort(paths)
	return paths
}

func unquote(name string) string {
	var b strings.Builder
	for name != "" {
		plain, escaped, rest := CutBackslash(name, Unquoted)
		b.WriteString(plain + escaped)
		name = rest
	}
	return b.String()
}

func (x *Expander) absolute(path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return fsys.Join(x.Dir, path)
}

// extend adds plain text to each path, and on request keeps those that then exist.
func (x *Expander) extend(paths []string, name string, mustExist bool) []string {
	kept := paths[:0]
	for _, path := range paths {
		if !x.spend(0, 0, len(path)+len(name)) {
			return nil
		}
		if mustExist {
			x.Listed = append(x.Listed, x.absolute(path))
			if !fsys.Exists(x.absolute(path + name)) {
				continue
			}
		}
		kept = append(kept, path+name)
	}
	return kept
}

// list returns the entries of dirs that match one name of a pattern.
func (x *Expander) list(dirs []string, name string, more bool) (paths []string) {
	matches := x.Matcher(name)
	dotted := strings.HasPrefix(name, ".") || strings.HasPrefix(name, `\.`)
	if dotted && more && slices.ContainsFunc([]string{".", ".."}, matches) {
		x.unsupported("a pattern that only some shells let match . or ..")
	}
	buf := make([]byte, 32<<10)
	for _, dir := range dirs {
		// Opening a folder costs as much as many entries, and more for each name on the way.
		if !x.spend(0, 8+2*strings.Count(dir, "/"), 0) {
			return nil
		}
		x.Listed = append(x.Listed, x.absolute(dir))
		fd, err := fsys.OpenDir(x.absolute(dir))
		if err != nil {
			continue
		}
		for {
			entries, err := fsys.ReadBatch(fd, buf)
			if err != nil || len(entries) == 0 || !x.spend(0, len(entries), 0) {
				break
			}
			for _, e := range entries {
				visible := e.Name[0] != '.' || dotted || x.DotGlob
				if visible && matches(e.Name) && x.spend(0, 0, len(dir)+len(e.Name)) {
					paths = append(paths, dir+e.Name)
				}
			}
		}
		fsys.Close(fd)
	}
	return paths
}

package shellword

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A Pattern is a compiled shell pattern. It reports whether all of a string matches.
type Pattern func(string) bool

// CompilePattern returns nil for a pattern that is invalid or that no regular expression
// can stand for. With bytes, the locale has one byte to a character.
func CompilePattern(glob string, mode pattern.Mode, bytes bool) Pattern {
	expr, err := pattern.Regexp(Runes(glob, bytes), mode|pattern.EntireString)
	if err != nil {
		return nil
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil
	}
	return func(s string) bool { return re.MatchString(Runes(s, bytes)) }
}

// QuotePattern makes text match only itself. More characters are special if a bracket may be open before it.
func QuotePattern(text string, inBracket bool) string {
	special := `*?[\`
	if inBracket {
		special = `*?[\]!^-`
	}
	if !strings.ContainsAny(text, special) {
		return text
	}
	var quoted []byte
	for _, c := range []byte(text) {
		if strings.IndexByte(special, c) >= 0 {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, c)
	}
	return string(quoted)
}

// Wildcards yields the start and end of each ?, run of * and bracket expression in a pattern for paths.
func Wildcards(glob string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		unclosed := 0 // no bracket that opens before here is closed
		for start, end := 0, 0; start < len(glob); start = end {
			end = start + 1
			switch c := glob[start]; {
			case c == '*':
				end = len(glob) - len(strings.TrimLeft(glob[start:], "*"))
			case c == '[' && start >= unclosed:
				length, closed := bracketLength(glob[start:])
				if !closed {
					unclosed = start + length
					continue
				}
				end = start + length
			case c != '?':
				continue
			}
			if !yield(start, end) {
				return
			}
		}
	}
}

// bracketLength measures the bracket expression that s starts with, or the name in which it is not closed.
func bracketLength(s string) (n int, closed bool) {
	first := 1 // a ] there is a member
	if strings.HasPrefix(s, "[!") || strings.HasPrefix(s, "[^") {
		first = 2
	}
	for n = first; n < len(s) && s[n] != '/'; n++ {
		switch {
		case s[n] == ']' && n > first:
			return n + 1, true
		case s[n] == '\\':
			n++
		case s[n] == '[' && strings.HasPrefix(s[n+1:], ":"):
			if end := strings.Index(s[n+2:min(len(s), n+len("[:xdigit:]"))], ":]"); end >= 0 {
				n += end + 3
			}
		}
	}
	return n, false
}

// Trim returns the offsets of what ${x#y}, ${x##y}, ${x%y} or ${x%%y} leaves of a value, and whether y matched.
func Trim(value string, op syntax.ParExpOperator, bytes bool, matches Pattern) (from, to int, ok bool) {
	cuts := boundaries(value, bytes)
	if op == syntax.RemLargePrefix || op == syntax.RemSmallSuffix {
		slices.Reverse(cuts)
	}
	suffix := op == syntax.RemSmallSuffix || op == syntax.RemLargeSuffix
	for _, cut := range cuts {
		if suffix && matches(value[cut:]) {
			return 0, cut, true
		}
		if !suffix && matches(value[:cut]) {
			return cut, len(value), true
		}
	}
	return 0, len(value), false
}

// boundaries returns the offset of each character of s, and its length.
func boundaries(s string, bytes bool) (cuts []int) {
	if bytes {
		s = strings.Repeat(" ", len(s))
	}
	for i := range s {
		cuts = append(cuts, i)
	}
	return append(cuts, len(s))
}

// Runes spells each byte that is no character as one of a private plane, so
// that a regular expression can hold it and match it.
func Runes(s string, bytes bool) string {
	if !bytes && utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, width := utf8.DecodeRuneInString(s)
		if s[0] >= utf8.RuneSelf && (bytes || width == 1) {
			r, width = 0x10ff00+rune(s[0]), 1
		}
		b.WriteRune(r)
		s = s[width:]
	}
	return b.String()
}

// Matcher returns a test of whole strings against a pattern.
func (x *Expander) Matcher(glob string) Pattern {
	if glob == "*" {
		return func(string) bool { return true }
	}
	var compiled Pattern
	if len(glob) <= maxEdited && x.spend(1, 0, 0) {
		compiled = CompilePattern(glob, 0, x.Bytes)
	}
	if compiled == nil || x.POSIX && strings.Contains(glob, "[^") {
		x.unsupported("this pattern")
		return func(string) bool { return false }
	}
	classes := strings.Contains(glob, "[:") && !x.Bytes
	return func(s string) bool {
		if classes && strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
			x.unsupported("a character class on a name outside ASCII")
		}
		return x.spend(0, 0, len(s)+len(s)*len(glob)/32) && compiled(s)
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

func (x *Expander) absolute(path string) string { return fsys.JoinIfRelative(x.Dir, path) }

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
		// A shell too keeps the names that it has read before an error.
		_ = fsys.EachEntry(fd, buf, func(e fsys.Dirent) bool {
			visible := e.Name[0] != '.' || dotted || x.DotGlob
			if visible && matches(e.Name) && x.spend(0, 0, len(dir)+len(e.Name)) {
				paths = append(paths, dir+e.Name)
			}
			return x.spend(0, 1, 0)
		})
		fsys.Close(fd)
	}
	return paths
}

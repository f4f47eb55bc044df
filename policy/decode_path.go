package policy

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
)

// pathText reads a path or a pattern, and refuses what a shell or a word processor would have
// turned into something else.
func pathText(v yamlform.Value) (string, bool) {
	s, ok := v.Text()
	if !ok {
		return "", false
	}
	quoted := yamlform.Quote(s)
	switch {
	case strings.ContainsFunc(s, unicode.IsControl):
		v.Reject(quoted+" holds a line break or another control character", "write one path, in single quotes if it has a backslash; ? matches any character")
	case strings.IndexAny(s, "“”‘’„«") == 0:
		v.Reject(quoted+" has typographic quotes, which count as part of the name", `type plain quotes: "`)
	case strings.TrimSpace(s) != s:
		v.Reject(quoted+" starts or ends with a space", "remove it, or write [ ] if it is part of the name")
	case hasVariable(s):
		v.Reject(quoted+" holds a variable, and none is expanded here", `write the folder out, use ~ for a home, or write \$ for the character itself`)
	default:
		return s, true
	}
	return "", false
}

// hasVariable reports whether a shell would expand the first "$" in s.
func hasVariable(s string) bool {
	before, after, _ := strings.Cut(s, "$")
	if after == "" || strings.HasSuffix(before, `\`) {
		return false
	}
	return after[0] == '{' || unicode.IsLetter(rune(after[0]))
}

// splitBase splits a path into the folders that its start can mean, and the rest.
func (d *decoder) splitBase(v yamlform.Value, s string) (bases []string, rest string) {
	first, rest, _ := strings.Cut(s, "/")
	switch {
	case first == "" && s != "":
		return []string{"/"}, rest
	case first == "~":
		// Changing HOME must not move a machine's rule off the real home.
		bases = d.policy.homes.both()
		if len(bases) > 1 && d.rank > machineDropIn {
			bases = bases[:1]
		}
		if len(bases) == 0 {
			// An account with no home has nothing there to guard, and its rm must still work.
			bases = []string{"/nonexistent"}
		}
		return bases, rest
	case strings.HasPrefix(first, "~"):
		if home := cleanAbsolute(account.LocalHome(first[1:])); home != "" {
			return []string{home}, rest
		}
		v.Reject(yamlform.Quote(first)+" is not the home of an account in /etc/passwd", "write the folder out; ~/ is the caller's own home")
	case strings.HasPrefix(strings.ToLower(first), "path:"):
		v.Reject(yamlform.Quote(s)+" is read as one word, not as a key and its value", "put a space after the colon")
	case strings.Contains(first, `\`):
		v.Reject(yamlform.Quote(s)+" is not an absolute path", "write it as this machine mounts it, with forward slashes")
	default:
		v.Reject(yamlform.Quote(s)+" is a relative path, which would mean something else in every folder", "start it with / or ~/")
	}
	return nil, ""
}

// plainPath reads an absolute path. Any wildcards in it are left for the caller.
func (d *decoder) plainPath(v yamlform.Value) string {
	s, ok := pathText(v)
	if !ok {
		return ""
	}
	bases, rest := d.splitBase(v, s)
	if bases == nil {
		return ""
	}
	if v.Key != "snapshots" && strings.Contains(s, "*") {
		v.Reject(yamlform.Quote(v.Key)+" takes one path, not a pattern", "write it without the *")
	}
	if slices.Contains(strings.Split(rest, "/"), "..") {
		v.Reject(yamlform.Quote(s)+` holds "..", which means different folders by different routes`, "write the path without it")
	}
	return path.Clean(fsys.Join(bases[0], strings.ReplaceAll(rest, `\$`, "$")))
}

// alternatives reads a pattern and expands its braces.
func (d *decoder) alternatives(v yamlform.Value) (written string, globs []string) {
	s, ok := pathText(v)
	if !ok || d.tooManyPatterns() {
		return s, nil
	}
	globs, err := expandBraces(s)
	if err != nil {
		rejectPattern(v, s, err)
	}
	for _, glob := range globs {
		if hint := mistakeHint(v, glob, len(globs) > 1); hint != "" {
			v.Reject(yamlform.Quote(s)+" is not one pattern as it stands", hint)
			return s, nil
		}
	}
	d.countPatterns(v, globs)
	if d.tooManyPatterns() {
		return s, nil
	}
	return s, globs
}

// mistakeHint returns a hint for a valid glob that would quietly match nothing that its author meant.
func mistakeHint(v yamlform.Value, glob string, fromBraces bool) (hint string) {
	has := func(parts ...string) bool {
		return !strings.Contains(glob, `\`) && slices.ContainsFunc(parts, func(s string) bool { return strings.Contains(glob, s) })
	}
	looksLikeList := func() bool { return has(", *", ",*", " *.") || !v.IsQuoted() && has(",", ";", " - ") }
	switch {
	case fromBraces && (strings.Contains("/"+glob, "/ ") || strings.HasSuffix(glob, " ")):
		return "remove the spaces in the braces"
	case v.Key == "path" && has(",/", ";/", " /", " ~/", ",~/"):
		return "give each path its own rule, or put a backslash before a space or a comma that ends a name"
	case v.Key != "path" && looksLikeList():
		return `write a list, as in [tmp, "*.bak"]; for one name, use quotes and put a backslash before the comma or the space`
	}
	for i := 0; i+1 < len(glob); i++ {
		if glob[i] == '\\' {
			i++
			if unicode.IsLetter(rune(glob[i])) || unicode.IsDigit(rune(glob[i])) {
				return `separate folders with /, or write \\ for a backslash in a name`
			}
		}
	}
	return ""
}

func rejectPattern(v yamlform.Value, s string, err error) {
	message, hint, _ := strings.Cut(err.Error(), "; ")
	v.Reject("in "+yamlform.Quote(s)+", "+message, hint)
}

func (d *decoder) rulePath(v yamlform.Value) (string, []pattern) {
	s, globs := d.alternatives(v)
	var paths []pattern
	for _, glob := range globs {
		bases, rest := d.splitBase(v, glob)
		p, err := parsePattern(rest)
		if err != nil {
			rejectPattern(v, s, err)
		}
		if err != nil || bases == nil {
			return s, nil
		}
		for _, base := range bases {
			if base == "/" {
				paths = append(paths, p)
			} else {
				paths = append(paths, append(literalPattern(base), p...))
			}
		}
	}
	return s, paths
}

// relativePatterns reads "scratch" or "disposable".
func (d *decoder) relativePatterns(list yamlform.Value) (written []string, patterns []pattern) {
	for _, v := range list.List() {
		s, globs := d.alternatives(v)
		written = append(written, s)
		oneUnquotedValue := list.IsText() && !v.IsQuoted()
		if oneUnquotedValue && len(globs) > 0 && strings.Contains(s, " ") {
			v.Warn(yamlform.Quote(s)+" is read as one name with a space in it", "put it in quotes if it is one, or write a list with commas")
		}
		for _, glob := range globs {
			p, err := parsePattern(glob)
			switch {
			case strings.HasPrefix(glob, "/") || strings.HasPrefix(glob, "~/"):
				v.Reject(v.Key+" "+yamlform.Quote(s)+" is an absolute path, but "+v.Key+" is relative to the rule's match", "write NAME for any depth, or ./NAME for the top of the match only")
			case strings.HasPrefix(glob, "!"):
				v.Reject(v.Key+" cannot make exceptions with "+yamlform.Quote(s), `guard those files with a rule of their own, or write \! for the character itself`)
			case glob == "":
				v.Reject("the braces in "+yamlform.Quote(s)+" make an empty pattern", "remove the stray comma")
			case err != nil:
				rejectPattern(v, s, err)
			default:
				patterns = append(patterns, relativePattern(v, glob, p))
			}
		}
	}
	return written, patterns
}

func relativePattern(v yamlform.Value, glob string, p pattern) pattern {
	anyName, _ := parseSegment("*")
	if len(p) == 0 {
		p = pattern{anyName}
	}
	narrow := func(s segment) bool {
		return !s.deep && (s.literal() || !slices.Contains([]string{"*", "*.*", "?*", "*?"}, s.text))
	}
	if !slices.ContainsFunc(p, narrow) {
		v.Warn(v.Key+" "+yamlform.Quote(glob)+" frees the whole tree, or nearly", "name the folders that are "+v.Key+`; to guard only the folder itself, use "scope: folder"`)
	}
	if !strings.Contains(strings.TrimRight(glob, "/"), "/") {
		return append(pattern{{text: "**", deep: true}}, p...)
	}
	return p
}

// countPatterns adds globs to the file's totals, and rejects the value that passes a limit.
func (d *decoder) countPatterns(v yamlform.Value, globs []string) {
	const bytesPerClass = 64
	d.patterns += len(globs)
	for _, glob := range globs {
		d.patternBytes += len(glob) + bytesPerClass*strings.Count(glob, "[")
	}
	if d.tooManyPatterns() {
		v.Reject("with its braces and aliases expanded, the file has more than "+text.Count(maxPatterns)+" patterns or 2 MiB of them, which would slow every rm",
			"use wildcards in place of long lists")
	}
}

func (d *decoder) tooManyPatterns() bool {
	return d.patterns > maxPatterns || d.patternBytes > maxAllPatternBytes
}

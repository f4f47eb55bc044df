package policy

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Limits on one pattern, which bound what a policy can cost each rm.
const (
	maxPatternBytes = 4096
	maxAlternatives = 256
	maxDeepSegments = 4
)

// A pattern is a path glob without braces, cut at its slashes. Matching goes a name at a time,
// because a matcher of whole paths cannot tell whether something beneath a folder could match.
type pattern []segment

// A segment matches one name, or with deep set, any number of names.
type segment struct {
	text string    // the name itself, or the wildcard as written
	wild *wildcard // nil for a literal name and for deep
	deep bool      // "**"
}

func (s segment) literal() bool { return s.wild == nil && !s.deep }

func (p pattern) hasDeep() bool {
	return slices.ContainsFunc(p, func(s segment) bool { return s.deep })
}

func (p pattern) String() string {
	texts := make([]string, len(p))
	for i, s := range p {
		texts[i] = s.text
	}
	return strings.Join(texts, "/")
}

// literalPrefix returns the names before the pattern's first wildcard.
func (p pattern) literalPrefix() pattern {
	if end := slices.IndexFunc(p, func(s segment) bool { return !s.literal() }); end >= 0 {
		return p[:end]
	}
	return p
}

// FixedPrefix returns the part of the rule's path before its first wildcard, or before the first
// name in which its alternatives differ. It is absolute, "/" at least, and holds no escapes.
// "~" stands for the home that it meant when the policy was loaded.
func (r *Rule) FixedPrefix() string {
	prefix, _ := r.fixedPrefix()
	return "/" + prefix.String()
}

// MaxDepth returns how many names a match of the rule can have. That is 0 if the path has no
// wildcard and no alternatives, and [math.MaxInt] if it has a "**" anywhere but at its end.
func (r *Rule) MaxDepth() int {
	if _, isWholePath := r.fixedPrefix(); isWholePath {
		return 0
	}
	depth := 0
	for _, p := range r.paths {
		if p.hasDeep() {
			return math.MaxInt
		}
		depth = max(depth, len(p))
	}
	return depth
}

func (r *Rule) fixedPrefix() (prefix pattern, isWholePath bool) {
	// A machine's rule may hold each alternative twice: under HOME, then under the account's home.
	copies := 1
	if strings.HasPrefix(r.Path, "~") {
		if alternatives, err := expandBraces(r.Path); err == nil {
			copies = max(1, len(r.paths)/len(alternatives))
		}
	}
	longest := 0
	for i := 0; i < len(r.paths); i += copies {
		p := r.paths[i]
		if i == 0 {
			prefix = p.literalPrefix()
		}
		shared := 0
		for shared < min(len(prefix), len(p)) && prefix[shared] == p[shared] {
			shared++
		}
		prefix, longest = prefix[:shared], max(longest, len(p))
	}
	return prefix, len(prefix) == longest
}

// literalPattern matches exactly the given path, whatever characters it holds.
func literalPattern(path string) pattern {
	p := make(pattern, 0, strings.Count(path, "/"))
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && name != "." {
			p = append(p, segment{text: name})
		}
	}
	return p
}

// parsePattern reads one alternative. A trailing "/" or "/**" is dropped, as all beneath a match
// goes with it anyway.
func parsePattern(glob string) (pattern, error) {
	p := make(pattern, 0, strings.Count(glob, "/")+1)
	deep := 0
	for name := range strings.SplitSeq(glob, "/") {
		switch name {
		case "", ".":
		case "..":
			return nil, errors.New(`".." would mean different folders by different routes; write the path without it`)
		case "**":
			if len(p) == 0 || !p[len(p)-1].deep {
				p = append(p, segment{text: name, deep: true})
				deep++
			}
		default:
			s, err := parseSegment(name)
			if err != nil {
				return nil, err
			}
			p = append(p, s)
		}
	}
	if len(p) > 0 && p[len(p)-1].deep {
		p, deep = p[:len(p)-1], deep-1
	}
	if deep > maxDeepSegments {
		return nil, fmt.Errorf(`it has more than %d "**"`, maxDeepSegments)
	}
	return p, nil
}

// parseGlob reads an absolute glob, with its braces.
func parseGlob(glob string) ([]pattern, error) {
	alternatives, err := expandBraces(glob)
	if err != nil {
		return nil, err
	}
	patterns := make([]pattern, len(alternatives))
	for i, alternative := range alternatives {
		if patterns[i], err = parsePattern(alternative); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// expandBraces returns the alternatives that "{a,b}" stands for. They may nest and hold slashes.
func expandBraces(glob string) ([]string, error) {
	if len(glob) > maxPatternBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxPatternBytes)
	}
	var done []string
	for todo := []string{glob}; len(todo) > 0; {
		next := todo[0]
		todo = todo[1:]
		cuts, err := firstBraces(next)
		if err != nil {
			return nil, err
		}
		if cuts == nil {
			done = append(done, next)
			continue
		}
		before, after := next[:cuts[0]], next[cuts[len(cuts)-1]+1:]
		for i := range len(cuts) - 1 {
			todo = append(todo, before+next[cuts[i]+1:cuts[i+1]]+after)
		}
		if len(done)+len(todo) > maxAlternatives {
			return nil, fmt.Errorf("its braces make more than %d alternatives; use a * or several rules", maxAlternatives)
		}
	}
	return done, nil
}

// firstBraces returns the offsets of the first group's "{", its own commas and its "}".
func firstBraces(glob string) ([]int, error) {
	var cuts []int
	depth := 0
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case c == '[':
			_, size, err := parseClass(glob[i:])
			if err != nil {
				return nil, err
			}
			i += size - 1
		case c == '{':
			depth++
			if depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth == 0:
			return nil, errors.New(`a "}" has no "{"; write \} for the character itself`)
		case c == '}':
			depth--
			if depth > 0 {
				continue
			}
			if len(cuts) == 1 {
				return nil, errors.New(`braces list alternatives with commas, as in {a,b}; write [1-9] for a range, * for any name, or \{ and \} for the characters themselves`)
			}
			return append(cuts, i), nil
		}
	}
	if depth > 0 {
		return nil, errors.New(`a "{" is never closed; write \{ for the character itself`)
	}
	return nil, nil
}

// covers reports whether the pattern matches every path that names can stand for.
func (p pattern) covers(names []name) bool {
	// The usual two-cursor glob match, with "**" as the star, run from the end because most
	// patterns differ from most paths in their last name.
	i, j := len(p)-1, len(names)-1
	star, resume := -1, 0
	for j >= 0 {
		switch {
		case i >= 0 && p[i].deep:
			star, resume = i, j
			i--
		case i >= 0 && p[i].covers(names[j]):
			i, j = i-1, j-1
		case star == 0 && i == -1:
			return true
		case star >= 0:
			resume--
			i, j = star-1, resume
		default:
			return false
		}
	}
	return i < 0 || i == 0 && p[0].deep
}

// A name is one component of a path being judged: a file's name, or for lint a shell wildcard.
type name struct {
	text     string
	wild     *wildcard
	caseless bool // it lies on a volume that ignores letter case
}

// mayMatch reports whether the segment matches some file name that n can stand for.
// It errs towards yes, and is used to protect.
func (s segment) mayMatch(n name) bool {
	switch {
	case n.wild != nil:
		mine := s.tokens()
		hidden := mine[0].is('.') && !n.wild.tokens[0].is('.')
		return !hidden && overlap(mine, n.wild.tokens)
	case s.covers(n):
		return true
	case !n.caseless:
		return false
	case s.wild == nil:
		return strings.EqualFold(s.text, n.text)
	}
	return s.wild.lowered().match(strings.ToLower(n.text))
}

// covers reports whether the segment matches every file name that n can stand for.
// It errs towards no, and is used for scratch.
func (s segment) covers(n name) bool {
	if n.wild != nil {
		return s.wild != nil && subsumes(s.wild.tokens, n.wild.tokens)
	}
	// As in a shell, "take[1]" also finds a file of that very name.
	return s.text == n.text || s.wild != nil && s.wild.match(n.text)
}

func (s segment) tokens() []token {
	if s.wild != nil {
		return s.wild.tokens
	}
	var tokens []token
	for _, r := range s.text {
		tokens = append(tokens, token{char: r})
	}
	return tokens
}

package flow

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// equal decides whether two resolved values are the same string.
func (p *path) equal(x, y sym.Value) bool {
	if x.Identity() == y.Identity() {
		return true
	}
	a, b := x.Flat(), y.Flat()
	head, tail := 0, 0
	for ; head < min(len(a), len(b)) && a[head] != 0 && b[head] != 0; head++ {
		if a[head] != b[head] {
			return false
		}
	}
	for ; head+tail < min(len(a), len(b)) && a[len(a)-1-tail] != 0 && b[len(b)-1-tail] != 0; tail++ {
		if a[len(a)-1-tail] != b[len(b)-1-tail] {
			return false
		}
	}
	x, y = x.Slice(head, len(a)-tail), y.Slice(head, len(b)-tail)
	if _, known := x.Known(); known {
		x, y = y, x
	}
	text, known := y.Known()
	if x.Len() == 0 || y.Len() == 0 {
		return false
	}
	if s := x.Lone(); s != nil && known {
		ruledOut := s.Positive && text == "0"
		crossesFolders := s.Pattern != "" && strings.Contains(text, "/")
		return !ruledOut && !crossesFolders && p.is(s, sym.Lit(text))
	}
	return p.decide(min(x.Identity(), y.Identity()) + " = " + max(x.Identity(), y.Identity()))
}

// is decides whether an unknown string is v. If so, it reads as v from here on.
func (p *path) is(s *sym.Symbol, v sym.Value) bool {
	if n, ok := s.Case(v); ok {
		return p.holds(s, n)
	}
	return p.maybe()
}

// matches decides whether a value matches a pattern of case or [[ ]].
func (p *path) matches(subject sym.Value, w *syntax.Word) bool {
	glob, literal := p.pattern(w)
	if glob == "*" {
		return true
	}
	subject = p.Resolve(subject)
	plain := strings.NewReplacer(`\\`, "", `\*`, "", `\?`, "", `\[`, "").Replace(glob)
	if !strings.ContainsAny(plain, "*?[") && !isMany(literal) {
		return p.equal(subject, literal)
	}
	flat, known := subject.Known()
	re := p.compile(glob)
	p.spend(len(flat) / 8)
	switch {
	case re == nil:
		return (subject.Len() > 0 || strings.Trim(glob, "*") == "") && p.decide(subject.Identity()+" ~ "+literal.Identity())
	case known:
		return re.Match(flat)
	case !strings.ContainsAny(plain, "?[(") && re.Match(flat):
		return true
	case cannotMatch(flat, glob):
		return false
	}
	if s, shape := p.shape(subject, glob); s != nil {
		return p.is(s, shape)
	}
	matched := p.decide(subject.Identity() + " ~ " + glob)
	if !matched && re.Match(withSpace(subject)) {
		p.learnSpaceless(subject)
	}
	return matched
}

// cannotMatch compares the known start and end of a value with those of a pattern.
func cannotMatch(flat, glob string) bool {
	const special = `*?[]()|\`
	first, last := strings.IndexAny(glob, special), strings.LastIndexAny(glob, special)
	if first < 0 {
		return false
	}
	head, tail := flat[:strings.Index(flat, sym.Hole)], flat[strings.LastIndex(flat, sym.Hole)+1:]
	start, end := strings.TrimRight(glob[:first], "+@!"), glob[last+1:]
	startsAgree := strings.HasPrefix(head, start) || strings.HasPrefix(start, head)
	endsAgree := strings.HasSuffix(tail, end) || strings.HasSuffix(end, tail)
	return !startsAgree || !endsAgree
}

// shape returns the unknown end of a value, and what a match with a pattern for paths
// makes of it: after /show/*/tmp has matched, $1 reads as /show/.../tmp.
func (p *path) shape(subject sym.Value, glob string) (*sym.Symbol, sym.Value) {
	flat := subject.Flat()
	cut := strings.Index(flat, sym.Hole)
	s := subject.Slice(cut, len(flat)).TrimRight("/").Lone()
	rest, ok := strings.CutPrefix(glob, flat[:cut])
	if s == nil || s.Search != nil || strings.ContainsAny(glob, `?[(\ `) {
		return nil, nil
	}
	forPaths := strings.Contains(glob, "/") || strings.Contains(glob, "*.")
	if !forPaths || !ok && glob[0] != '*' {
		return nil, nil
	}
	if s.Pattern != "" {
		// A wildcard matches within one name, so only the pattern's last component is about it.
		rest = strings.TrimSuffix(rest, "/")
		rest = rest[strings.LastIndexByte(rest, '/')+1:]
	}
	if strings.Trim(rest, "*") == "" {
		return nil, nil
	}
	return s, p.once(subject.Identity()+" as "+glob, func() (shape sym.Value) {
		for i, text := range strings.Split(rest, "*") {
			if traits := s.Traits; i > 0 {
				traits.Relative = traits.Relative || shape.Len() > 0
				shape = append(shape, sym.New(traits)...)
			}
			shape = append(shape, sym.Piece{Text: text})
		}
		return shape
	})
}

func withSpace(v sym.Value) string {
	return v.Render(func(*sym.Symbol) string { return "a b" }, nil)
}

func (p *path) learnSpaceless(v sym.Value) {
	for i, piece := range v {
		if piece.Kind == sym.Unknown {
			p.learn("spaceless " + v[i:i+1].Identity())
		}
	}
}

func (p *path) matchesRegexp(subject sym.Value, expr string) bool {
	re, seen := p.regexps[expr]
	if !seen && isCompilable(expr) && p.spend(50+len(expr)) {
		re, _ = regexp.CompilePOSIX(expr)
		p.regexps[expr] = re
	}
	if text, known := subject.Known(); known && re != nil {
		return re.MatchString(text)
	}
	matched := subject.Len() > 0 && p.decide(subject.Identity()+"=~"+expr)
	restrictsEnd := re != nil && strings.HasSuffix(expr, "$") && !strings.Contains(expr, ".*")
	if matched && restrictsEnd && !re.MatchString(withSpace(subject)) {
		p.learnSpaceless(subject)
	}
	return matched
}

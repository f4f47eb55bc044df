package flow

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

const (
	maxBraceWords    = 1024
	maxSequence      = 64 // members of {1..N}; a pattern stands for the rest
	maxPatternLength = 1024
)

func wildcard(text string) sym.Value {
	return sym.New(sym.Traits{Origin: sym.FileName, Label: text, Pattern: text, Spaces: text == "*", Relative: true, Many: true})
}

// wildcards turns each wildcard in the text of v into the unknown string that it matches.
func wildcards(v sym.Value) (out sym.Value) {
	for _, piece := range v {
		if piece.Kind == sym.Text {
			glob, done := piece.Text, 0
			for start, end := range shellword.Wildcards(glob) {
				text := glob[start:end]
				if text[0] == '*' {
					text = "*"
				}
				out = append(out, sym.Piece{Text: glob[done:start]}, wildcard(text)[0])
				piece, done = sym.Piece{Text: glob[end:]}, end
			}
		}
		out = append(out, piece)
	}
	return out
}

// joinBracket makes one segment of a bracket expression that the first segment opens and a
// later one closes, as in [a\ b]. It returns that, or the first, and what is left of the others.
func joinBracket(segments []segment) (segment, []segment) {
	first := segments[0]
	glob, closed := first.value.Flat(), 0
	for start, end := range shellword.Wildcards(glob) {
		if glob[start] == '[' {
			closed = end
		}
	}
	open := closed + strings.IndexByte(glob[closed:], '[')
	for i := 1; open >= closed && i < min(len(segments), maxUnrolled); i++ {
		text, known := segments[i].value.Known()
		if !known || len(glob)+len(text) > maxPatternLength {
			break
		}
		if segments[i].quoted {
			text = shellword.QuotePattern(text, true)
		}
		before := len(glob) - open
		glob += text
		if segments[i].quoted || !strings.Contains(text, "]") {
			continue
		}
		for start, end := range shellword.Wildcards(glob[open:]) {
			if start == 0 && end > before {
				first.value = sym.Concat(first.value.Slice(0, open), sym.Lit(glob[open:open+end]))
				segments[i].value = segments[i].value.Slice(end-before, len(text))
				return first, segments[i:]
			}
		}
	}
	return first, segments[1:]
}

// extendedGlob approximates @(a|b) and its kin: plain names exactly, and the rest as "*".
func extendedGlob(glob *syntax.ExtGlob) segment {
	names := strings.Split(glob.Pattern.Value, "|")
	if glob.Op != syntax.GlobOne && glob.Op != syntax.GlobOneOrMore || len(names) > sym.MaxAlternatives {
		return segment{value: wildcard("*"), quoted: true}
	}
	values := make([]sym.Value, len(names))
	for i, name := range names {
		values[i] = wildcards(sym.Lit(name))
	}
	return segment{value: sym.OneOf(values...), quoted: true}
}

func quotePattern(text string) string { return shellword.QuotePattern(text, false) }

// parentMatch returns the path that a field yields when one of its patterns matches "..", or nil.
func (p *execPath) parentMatch(f field, patterns sym.Value) sym.Value {
	if patterns == nil || !strings.Contains(f.flat(), ".") {
		return nil
	}
	if p.dialect == "zsh" || p.option("globskipdots") || p.isAssigned("GLOBIGNORE") {
		return nil
	}
	parts := f.value.Fields("/")
	for i, part := range parts {
		text := part.Glob(quotePattern)
		if !strings.HasPrefix(text, ".") || !slices.ContainsFunc(part, func(piece sym.Piece) bool { return piece.Sym != nil && slices.Contains(patterns, piece) }) {
			continue
		}
		if matches := p.compile(text); matches != nil && matches("..") {
			parts[i] = sym.Concat(sym.Mark(sym.Parent, sym.Cause{Name: text, At: f.at}), sym.Lit(".."))
			parent := parts[0]
			for _, part := range parts[1:] {
				parent = parent.JoinPath(part)
			}
			return parent
		}
	}
	return nil
}

// compile returns a compiled shell pattern, or nil if it cannot be matched.
func (in *interpreter) compile(glob string) shellword.Pattern {
	compiled, seen := in.patterns[glob]
	if !seen && isCompilable(glob) {
		in.spend(20 + len(glob))
		compiled = shellword.CompilePattern(glob, pattern.ExtendedOperators, false)
		in.patterns[glob] = compiled
	}
	return compiled
}

func isCompilable(text string) bool {
	return len(text) <= maxPatternLength && !strings.Contains(text, sym.Hole)
}

// sampleSequence yields all of a short sequence. Of a long one it yields the start, the end and patterns for the rest.
func sampleSequence(s shellword.Sequence) iter.Seq[string] {
	if s.LastIndex() < maxSequence-1 {
		return s.All
	}
	var members []string
	for i := range uint64(maxSequence - 1) {
		members = append(members, s.At(i))
	}
	members = append(members, s.At(s.LastIndex()))
	if max(s.From, s.To) >= 0 {
		members = append(members, "[0-9]*")
	}
	if min(s.From, s.To) < 0 {
		members = append(members, "-[0-9]*")
	}
	return slices.Values(members)
}

// decideEqual decides whether two resolved values are the same string.
func (p *execPath) decideEqual(x, y sym.Value) bool {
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
	if s := x.SoleSymbol(); s != nil && known {
		ruledOut := s.Positive && text == "0"
		crossesFolders := s.Pattern != "" && strings.Contains(text, "/")
		return !ruledOut && !crossesFolders && p.decideIs(s, sym.Lit(text))
	}
	return p.decide(min(x.Identity(), y.Identity()) + " = " + max(x.Identity(), y.Identity()))
}

// decideIs decides whether an unknown string is v. If so, it reads as v from here on.
func (p *execPath) decideIs(s *sym.Symbol, v sym.Value) bool {
	if n, ok := s.Case(v); ok {
		return p.decideAlternative(s, n)
	}
	return p.forkBool()
}

// decideMatch decides whether a value matches a pattern of case or [[ ]].
func (p *execPath) decideMatch(subject sym.Value, w *syntax.Word) bool {
	glob, literal := p.pattern(w)
	if glob == "*" {
		return true
	}
	subject = p.Resolve(subject)
	plain := strings.NewReplacer(`\\`, "", `\*`, "", `\?`, "", `\[`, "").Replace(glob)
	if !strings.ContainsAny(plain, "*?[") && !standsForMany(literal) {
		return p.decideEqual(subject, literal)
	}
	flat, known := subject.Known()
	matches := p.compile(glob)
	p.spend(len(flat) / 8)
	switch {
	case matches == nil:
		return (subject.Len() > 0 || strings.Trim(glob, "*") == "") && p.decide(subject.Identity()+" ~ "+literal.Identity())
	case known:
		return matches(flat)
	case !strings.ContainsAny(plain, "?[(") && matches(flat):
		return true
	case cannotMatch(flat, glob):
		return false
	}
	if s, shape := p.refineByPattern(subject, glob); s != nil {
		return p.decideIs(s, shape)
	}
	matched := p.decide(subject.Identity() + " ~ " + glob)
	if !matched && matches(withSpace(subject)) {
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

// refineByPattern returns the unknown end of a value, and what a match with a pattern for paths
// makes of it: after /show/*/tmp has matched, $1 reads as /show/.../tmp.
func (p *execPath) refineByPattern(subject sym.Value, glob string) (*sym.Symbol, sym.Value) {
	flat := subject.Flat()
	cut := strings.Index(flat, sym.Hole)
	s := subject.Slice(cut, len(flat)).TrimRight("/").SoleSymbol()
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
	return s, p.memoize(subject.Identity()+" as "+glob, func() (shape sym.Value) {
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

func (p *execPath) learnSpaceless(v sym.Value) {
	for i, piece := range v {
		if piece.Kind == sym.Unknown {
			p.learn("spaceless " + v[i:i+1].Identity())
		}
	}
}

func (p *execPath) decideRegexpMatch(subject sym.Value, expr string) bool {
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

package shellword

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxBraces bounds the opening braces of one word, and so the recursion over them.
const maxBraces = 200

// Braces is a word with its brace expansions parsed. It is empty for a word that has none.
type Braces []braceItem

// A braceItem is plain parts, followed by a list such as {a,b}, by a sequence or by neither.
type braceItem struct {
	parts    []syntax.WordPart
	list     []Braces
	sequence *Sequence
}

// ParseBraces finds the brace expansions of a word, and fails if there may be too many.
// SplitBraces of mvdan/sh is no substitute: it pairs the braces of {a}b,c} otherwise than bash.
func ParseBraces(word *syntax.Word) (Braces, error) {
	opened := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opened += strings.Count(lit.Value, "{")
		}
	}
	if opened > maxBraces {
		return nil, fmt.Errorf("a word with over %d braces", maxBraces)
	}
	if opened > 0 {
		if braces := tokenize(word.Parts).parse(); len(braces) > 1 {
			return braces, nil
		}
	}
	return nil, nil
}

// A token is a part of a word. Its mark is the first byte of an unquoted "{", "}", "," or "..", or else 0.
type token struct {
	part syntax.WordPart
	mark byte
}

type tokens []token

func tokenize(parts []syntax.WordPart) (all tokens) {
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			all = append(all, token{part: part})
			continue
		}
		s, start := lit.Value, 0
		cut := func(end int, mark byte) {
			if start < end {
				all, start = append(all, token{&syntax.Lit{ValuePos: lit.ValuePos, Value: s[start:end]}, mark}), end
			}
		}
		for i := 0; i < len(s); i++ {
			switch c := s[i]; {
			case c == '\\':
				i++
			case c == '{', c == '}', c == ',':
				cut(i, 0)
				cut(i+1, c)
			case strings.HasPrefix(s[i:], ".."):
				cut(i, 0)
				i++
				cut(i+1, c)
			}
		}
		cut(len(s), 0)
	}
	return all
}

func (t tokens) parse() (braces Braces) {
	plain, start := 0, 0 // where the plain parts begin, and where bash last began to look
	for open := 0; open < len(t); open++ {
		// A leading {} is left for find.
		if t[open].mark != '{' || open == start && t.hasMark(open+1, '}') {
			continue
		}
		members, end := t.members(open)
		if members == nil {
			continue
		}
		var item braceItem
		if inside := t[open+1 : end]; slices.ContainsFunc(inside, func(t token) bool { return t.mark == ',' }) {
			for _, member := range members {
				item.list = append(item.list, member.parse())
			}
		} else {
			item.sequence = parseSequence((&syntax.Word{Parts: inside.parts()}).Lit())
		}
		if item.list != nil || item.sequence != nil {
			item.parts = t[plain:open].parts()
			braces, plain = append(braces, item), end+1
		}
		open, start = end, end+1
	}
	return append(braces, braceItem{parts: t[plain:].parts()})
}

func (t tokens) hasMark(i int, mark byte) bool { return i < len(t) && t[i].mark == mark }

// members cuts the inside of a brace at its commas, and finds its end. A } closes
// it only after a comma or a "..". There are no members if nothing closes it.
func (t tokens) members(open int) (members []tokens, end int) {
	depth, from, separated := 0, open+1, false
	for i := from; i < len(t); i++ {
		switch mark := t[i].mark; {
		case mark == '{':
			depth++
		case depth > 0 && mark == '}':
			depth--
		case depth > 0:
		case mark == ',':
			members, from, separated = append(members, t[from:i]), i+1, true
		case mark == '.' && !t.hasMark(i+1, '}'):
			separated = true
		case mark == '}' && separated:
			return append(members, t[from:i]), i
		}
	}
	return nil, 0
}

func (t tokens) parts() []syntax.WordPart {
	parts := make([]syntax.WordPart, len(t))
	for i := range t {
		parts[i] = t[i].part
	}
	parts, _ = joinLiterals(parts)
	return parts
}

// A Sequence is {from..to} or {from..to..step}.
type Sequence struct {
	From, To int64
	Letters  bool   // the ends are the codes of letters
	step     uint64 // its sign is ignored
	width    int    // if either end has a leading zero, all are padded to the longer
}

func parseSequence(text string) *Sequence {
	terms := append(strings.SplitN(text, "..", 3), "1")
	first, last := terms[0], terms[1]
	if len(terms) < 3 {
		return nil
	}
	step, err := strconv.ParseInt(terms[2], 10, 64)
	if err != nil {
		return nil
	}
	s := &Sequence{step: uint64(max(step, -step, 1))}
	if isLetter(first) && isLetter(last) {
		s.From, s.To, s.Letters = int64(first[0]), int64(last[0]), true
		return s
	}
	for i, end := range []*int64{&s.From, &s.To} {
		if *end, err = strconv.ParseInt(terms[i], 10, 64); err != nil {
			return nil
		}
		if digits := strings.TrimPrefix(terms[i], "-"); len(digits) > 1 && digits[0] == '0' {
			s.width = max(len(first), len(last))
		}
	}
	return s
}

func isLetter(s string) bool {
	return len(s) == 1 && s[0] < unicode.MaxASCII && unicode.IsLetter(rune(s[0]))
}

// LastIndex is one less than the number of members.
func (s Sequence) LastIndex() uint64 { return uint64(max(s.From, s.To)-min(s.From, s.To)) / s.step }

// At returns a member by its index.
func (s Sequence) At(i uint64) string {
	n := s.From + int64(i*s.step)
	if s.From > s.To {
		n = s.From - int64(i*s.step)
	}
	if s.Letters {
		return string(rune(n))
	}
	return fmt.Sprintf("%0*d", s.width, n)
}

// All yields the members in order.
func (s Sequence) All(yield func(string) bool) {
	for i := uint64(0); yield(s.At(i)) && i < s.LastIndex(); {
		i++
	}
}

// Words yields the parts of each word that the braces give, in bash's order. They may be
// more than any caller wants; members says what to take of a sequence. An error comes
// with a word that bash may read otherwise, since it expands braces on the bare text.
func (b Braces) Words(members func(Sequence) iter.Seq[string]) iter.Seq2[[]syntax.WordPart, error] {
	return func(yield func([]syntax.WordPart, error) bool) {
		b.expand(nil, members, func(parts []syntax.WordPart) bool { return yield(joinLiterals(parts)) })
	}
}

// expand calls next with each word that starts with done and goes on with b, until it returns false.
func (b Braces) expand(done []syntax.WordPart, members func(Sequence) iter.Seq[string], next func([]syntax.WordPart) bool) bool {
	done = append(done, b[0].parts...)
	if len(b) == 1 {
		return next(done)
	}
	rest := func(done []syntax.WordPart) bool { return b[1:].expand(done, members, next) }
	if b[0].sequence == nil {
		return !slices.ContainsFunc(b[0].list, func(member Braces) bool { return !member.expand(done, members, rest) })
	}
	for member := range members(*b[0].sequence) {
		if !rest(append(done, &syntax.Lit{Value: member})) {
			return false
		}
	}
	return true
}

// joinLiterals merges neighbouring literals, and lets one lengthen the name before it: $a{1,2} is $a1 $a2.
func joinLiterals(parts []syntax.WordPart) (joined []syntax.WordPart, doubt error) {
	for len(parts) > 0 {
		first, ok := parts[0].(*syntax.Lit)
		if !ok {
			joined, parts = append(joined, parts[0]), parts[1:]
			continue
		}
		var text strings.Builder
		for ; len(parts) > 0; parts = parts[1:] {
			if strings.HasSuffix(text.String(), "$") {
				doubt = errors.New("a $ made by braces")
			}
			lit, ok := parts[0].(*syntax.Lit)
			if !ok {
				break
			}
			text.WriteString(lit.Value)
		}
		if rest := lengthenName(joined, text.String()); rest != "" {
			joined = append(joined, &syntax.Lit{ValuePos: first.ValuePos, Value: rest})
		}
	}
	return joined, doubt
}

// lengthenName moves the start of text into a $name at the end of parts, and returns the rest.
func lengthenName(parts []syntax.WordPart, text string) string {
	if len(parts) == 0 {
		return text
	}
	last, ok := parts[len(parts)-1].(*syntax.ParamExp)
	if !ok || !last.Short || !syntax.ValidName(last.Param.Value) {
		return text
	}
	rest := strings.TrimLeftFunc(text, IsNameRune)
	longer, name := *last, *last.Param
	name.Value += text[:len(text)-len(rest)]
	longer.Param, parts[len(parts)-1] = &name, &longer
	return rest
}

// IsNameRune reports whether r may be part of a variable's name.
func IsNameRune(r rune) bool {
	letter, digit := 'a' <= r|0x20 && r|0x20 <= 'z', '0' <= r && r <= '9'
	return letter || digit || r == '_'
}

// braces yields the parts of each word that word's braces give.
func (x *Expander) braces(word *syntax.Word) iter.Seq[[]syntax.WordPart] {
	return func(yield func([]syntax.WordPart) bool) {
		switch braces, err := ParseBraces(word); {
		case err != nil:
			x.unsupported(err.Error())
		case braces == nil:
			yield(word.Parts)
		case x.Plain:
			x.unsupported("brace expansion under sh")
		default:
			for parts, doubt := range braces.Words(x.sequence) {
				if doubt != nil {
					x.unsupported(doubt.Error())
				}
				// Words that come to nothing are work too.
				if !x.spend(0, 1, 64*(len(braces)+len(parts))) || !yield(parts) {
					return
				}
			}
		}
	}
}

// sequence refuses a sequence that runs through punctuation or comes near an overflow.
func (x *Expander) sequence(s Sequence) iter.Seq[string] {
	const far = 1 << 60
	mixesCases := s.Letters && s.From < 'a' != (s.To < 'a')
	if mixesCases || max(s.From, s.To, -(s.From+1), -(s.To+1)) > far || s.step > far {
		s.step = 1
		x.unsupported("the sequence {" + s.At(0) + ".." + s.At(s.LastIndex()) + "}")
	}
	return s.All
}

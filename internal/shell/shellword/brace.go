package shellword

import (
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

// partMark stands on both sides of the index of a part that is not literal. No literal holds a NUL.
const partMark = "\x00"

// Braces is a word with its brace expansions parsed.
type Braces struct {
	// Dollar reports a bare $ that may come to stand before a name, which bash would then expand.
	Dollar bool

	word  *syntax.Word
	items braceItems
}

// A braceItem is plain text, followed by a list such as {a,b} or by a sequence. The last is only text.
type braceItem struct {
	text     string
	list     []braceItems
	sequence *Sequence
}

type braceItems []braceItem

// ParseBraces returns nil for a word without brace expansions, and fails if there may be too many.
// It tells spend how much it may have to read, and gives up on false.
// SplitBraces of mvdan/sh is no substitute: it pairs the braces of {a}b,c} otherwise than bash.
func ParseBraces(word *syntax.Word, spend func(bytes int) bool) (*Braces, error) {
	opened := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opened += strings.Count(lit.Value, "{")
		}
	}
	if opened == 0 {
		return nil, nil
	}
	if opened > maxBraces {
		return nil, fmt.Errorf("a word with over %d braces", maxBraces)
	}
	var text strings.Builder
	for i, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			text.WriteString(lit.Value)
		} else {
			text.WriteString(partMark + strconv.Itoa(i) + partMark)
		}
	}
	if !spend(opened * text.Len()) {
		return nil, nil
	}
	if items := parseItems(text.String()); len(items) > 1 {
		return &Braces{items[:len(items)-1].endInDollar(), word, items}, nil
	}
	return nil, nil
}

func parseItems(s string) (items braceItems) {
	plain, start := 0, 0 // where the plain text begins, and where bash last began to look
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' {
			i++
			continue
		}
		// A leading {} is left for find.
		if s[i] != '{' || i == start && strings.HasPrefix(s[i:], "{}") {
			continue
		}
		members, length, hasComma := cutMembers(s[i+1:])
		if members == nil {
			continue
		}
		item := braceItem{text: s[plain:i], sequence: parseSequence(s[i+1:][:length])}
		start = i + length + len("{}")
		i = start - 1
		if hasComma {
			for _, member := range members {
				item.list = append(item.list, parseItems(member))
			}
		}
		if hasComma || item.sequence != nil {
			items, plain = append(items, item), start
		}
	}
	return append(items, braceItem{text: s[plain:]})
}

func (items braceItems) endInDollar() bool {
	return slices.ContainsFunc(items, func(item braceItem) bool {
		return strings.HasSuffix(item.text, "$") || slices.ContainsFunc(item.list, braceItems.endInDollar)
	})
}

// cutMembers cuts what follows a { at its commas, and measures it. A } closes it only after a
// comma or a "..", and without one there are no members. A comma at any depth makes it a list.
func cutMembers(s string) (members []string, length int, hasComma bool) {
	depth, from, separated := 0, 0, false
	for i := 0; i < len(s); i++ {
		hasComma = hasComma || s[i] == ','
		switch c := s[i]; {
		case c == '\\':
			i++
		case c == '{':
			depth++
		case depth > 0 && c == '}':
			depth--
		case depth > 0:
		case c == ',':
			members, from, separated = append(members, s[from:i]), i+1, true
		case c == '.' && strings.HasPrefix(s[i:], ".."):
			separated = separated || !strings.HasPrefix(s[i:], "..}")
		case c == '}' && separated:
			return append(members, s[from:i]), i, hasComma
		}
	}
	return nil, 0, false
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

// Len returns the number of brace expansions side by side, as a measure of the work for one word.
func (b *Braces) Len() int { return len(b.items) }

// Words yields the parts of each word that the braces give, in bash's order. They may be
// more than any caller wants; members says what to take of a sequence.
func (b *Braces) Words(members func(Sequence) iter.Seq[string]) iter.Seq[[]syntax.WordPart] {
	return func(yield func([]syntax.WordPart) bool) {
		b.items.expand(nil, members, func(text []byte) bool { return yield(b.parts(string(text))) })
	}
}

// expand calls next with each text that starts with done and goes on with the items, until it returns false.
func (items braceItems) expand(done []byte, members func(Sequence) iter.Seq[string], next func([]byte) bool) bool {
	first := items[0]
	done = append(done, first.text...)
	if len(items) == 1 {
		return next(done)
	}
	rest := func(done []byte) bool { return items[1:].expand(done, members, next) }
	if first.sequence == nil {
		return !slices.ContainsFunc(first.list, func(member braceItems) bool { return !member.expand(done, members, rest) })
	}
	for member := range members(*first.sequence) {
		if !rest(append(done, member...)) {
			return false
		}
	}
	return true
}

// parts turns the text of one word back into parts.
func (b *Braces) parts(text string) (parts []syntax.WordPart) {
	pos := b.word.Pos()
	for i, piece := range strings.Split(text, partMark) {
		if i%2 == 1 {
			n, _ := strconv.Atoi(piece)
			parts, pos = append(parts, b.word.Parts[n]), b.word.Parts[n].End()
		} else if rest := lengthenName(parts, piece); rest != "" {
			parts = append(parts, &syntax.Lit{ValuePos: pos, Value: rest})
		}
	}
	return parts
}

// lengthenName moves the start of text into a $name at the end of parts, and returns the rest.
// bash expands braces on the bare text, so that $a{1,2} is $a1 $a2.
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
		braces, err := ParseBraces(word, func(bytes int) bool { return x.spend(0, 0, bytes) })
		switch {
		case err != nil:
			x.unsupported(err.Error())
		case braces == nil:
			yield(word.Parts)
		case x.POSIX:
			x.unsupported("brace expansion under sh")
		case braces.Dollar:
			x.unsupported("a $ made by braces")
		default:
			for parts := range braces.Words(x.sequence) {
				// Words that come to nothing are work too.
				if !x.spend(0, 1, 64*(braces.Len()+len(parts))) || !yield(parts) {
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

package policy

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A wildcard matches one name.
type wildcard struct {
	tokens []token

	lower  sync.Once
	folded *wildcard
}

// A token is a star, or else one character: any of a class, or a given one.
type token struct {
	star  bool
	class *class
	char  rune
}

func (t token) is(r rune) bool { return !t.star && t.class == nil && t.char == r }

// parseSegment reads a name that may hold *, ?, [classes] and backslash escapes.
func parseSegment(text string) (segment, error) {
	if !strings.ContainsAny(text, `*?[\`) {
		return segment{text: text}, nil
	}
	var tokens []token
	var plain strings.Builder
	wild := false
	for rest := text; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch r {
		case '*':
			if len(tokens) == 0 || !tokens[len(tokens)-1].star {
				tokens = append(tokens, token{star: true})
			}
			wild = true
		case '?':
			tokens, wild = append(tokens, token{class: &class{negated: true}}), true
		case '[':
			c, n, err := parseClass(rest)
			if err != nil {
				return segment{}, err
			}
			tokens, wild, size = append(tokens, token{class: c}), true, n
		case '\\':
			rest = rest[1:]
			if rest == "" {
				return segment{}, errors.New(`a name ends in a backslash; write \\ for the character itself`)
			}
			r, size = utf8.DecodeRuneInString(rest)
			fallthrough
		default:
			tokens = append(tokens, token{char: r})
			plain.WriteString(rest[:size])
		}
		rest = rest[size:]
	}
	if !wild {
		return segment{text: plain.String()}, nil
	}
	return segment{text: text, wild: &wildcard{tokens: tokens}}, nil
}

// accepts reports whether a token other than a star matches r. A byte of the pattern
// that was no character, or that no name can hold, stands for any.
func (t token) accepts(r rune) bool {
	if t.class != nil {
		return t.class.has(r)
	}
	return t.char == r || t.char == utf8.RuneError || t.char == 0
}

// match goes back only to the last star, so its time is bounded by the product of the two lengths.
// path.Match would not do: its star can end inside a character.
func (w *wildcard) match(name string) bool {
	tokens := w.tokens
	var afterStar []token
	var fromStar string // what is left of the name if the last star takes no more
	for len(tokens) > 0 || name != "" {
		r, size := utf8.DecodeRuneInString(name)
		switch {
		case len(tokens) == 1 && tokens[0].star:
			return true
		case len(tokens) > 0 && tokens[0].star:
			tokens, afterStar, fromStar = tokens[1:], tokens[1:], name
		case len(tokens) > 0 && name != "" && tokens[0].accepts(r):
			tokens, name = tokens[1:], name[size:]
		case fromStar == "":
			return false
		default:
			_, size = utf8.DecodeRuneInString(fromStar)
			tokens, name, fromStar = afterStar, fromStar[size:], fromStar[size:]
		}
	}
	return true
}

// lowered returns the wildcard that matches lower-cased names.
func (w *wildcard) lowered() *wildcard {
	w.lower.Do(func() {
		w.folded = &wildcard{}
		for _, t := range w.tokens {
			w.folded.tokens = append(w.folded.tokens, t.lowered())
		}
	})
	return w.folded
}

// overlap reports whether some name matches both wildcards.
func overlap(a, b []token) bool {
	return align(a, b, func(x, y token) bool {
		switch {
		case x.class == nil && y.class == nil:
			return x.char == y.char
		case x.class == nil:
			return y.class.has(x.char)
		case y.class == nil:
			return x.class.has(y.char)
		}
		return x.class.negated || y.class.negated || strings.ContainsAny(x.class.chars, y.class.chars)
	}, true)
}

// subsumes reports whether outer matches every name that inner does. It may miss a true case.
func subsumes(outer, inner []token) bool {
	return align(outer, inner, func(x, y token) bool {
		switch {
		case x.class == nil:
			return y.is(x.char)
		case y.class == nil:
			return x.class.has(y.char)
		}
		return x.class.includes(y.class)
	}, false)
}

// align reports whether a and b can be lined up so that fit holds for each pair of characters.
// A star in a takes up any tokens of b, and with mutual set the reverse holds too.
func align(a, b []token, fit func(x, y token) bool, mutual bool) bool {
	// row[j] says whether a[i:] lines up with b[j:]; below is the same for a[i+1:].
	row, below := make([]bool, len(b)+1), make([]bool, len(b)+1)
	for i := len(a); i >= 0; i-- {
		for j := len(b); j >= 0; j-- {
			moreA, moreB := i < len(a), j < len(b)
			starInA, starInB := moreA && a[i].star, moreB && b[j].star
			switch {
			case starInA, mutual && starInB:
				skipA, skipB := moreA && below[j], moreB && row[j+1]
				row[j] = skipA || skipB
			case moreA && moreB:
				row[j] = !starInB && below[j+1] && fit(a[i], b[j])
			default:
				row[j] = !moreA && !moreB
			}
		}
		row, below = below, row
	}
	return below[0]
}

const maxClassChars = 512

// A class is a shell bracket expression with its ranges written out. Negated and empty, it is "?".
type class struct {
	negated bool
	chars   string
}

func (c *class) has(r rune) bool { return strings.ContainsRune(c.chars, r) != c.negated }

func (c *class) includes(inner *class) bool {
	if inner.negated {
		return c.negated && !strings.ContainsFunc(c.chars, inner.has)
	}
	return !strings.ContainsFunc(inner.chars, func(r rune) bool { return !c.has(r) })
}

func (t token) lowered() token {
	if t.class != nil && !t.class.negated {
		return token{class: &class{chars: strings.ToLower(t.class.chars)}}
	}
	if t.class != nil {
		return token{class: &class{negated: true}}
	}
	t.char = unicode.ToLower(t.char)
	return t
}

// parseClass reads the bracket expression at the start of text and returns its length.
func parseClass(text string) (*class, int, error) {
	c := &class{}
	rest := text[1:]
	if strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^") {
		c.negated, rest = true, rest[1:]
	}
	var chars []rune
	for first := true; first || !strings.HasPrefix(rest, "]"); first = false {
		if rest == "" {
			return nil, 0, errors.New(`a "[" is never closed; write \[ for the character itself`)
		}
		ranges, after, err := classItem(rest)
		if err != nil {
			return nil, 0, err
		}
		rest = after
		for i := 0; i < len(ranges); i += 2 {
			if len(chars)+int(ranges[i+1]-ranges[i]) >= maxClassChars {
				return nil, 0, fmt.Errorf("a class lists more than %d characters; use ? instead", maxClassChars)
			}
			for r := ranges[i]; r <= ranges[i+1]; r++ {
				chars = append(chars, r)
			}
		}
	}
	c.chars = string(chars)
	if strings.ContainsAny(c.chars, "\x00\uFFFD") {
		return nil, 0, errors.New("a class holds something that is not a character")
	}
	if word, ok := strings.CutPrefix(c.chars, ":"); ok && strings.HasSuffix(word, ":") && namedClass(word[:len(word)-1]) != "" {
		return nil, 0, fmt.Errorf("a named class needs two pairs of brackets: [[%s]]", c.chars)
	}
	return c, len(text) - len(rest) + 1, nil
}

// classItem reads a character, a range or a named class, as pairs of first and last character.
func classItem(text string) (ranges []rune, rest string, err error) {
	if inner, ok := strings.CutPrefix(text, "[:"); ok {
		if word, after, ok := strings.Cut(inner, ":]"); ok {
			if namedClass(word) == "" {
				return nil, "", errors.New("unknown named class; the usual ones are [:alpha:], [:digit:], [:alnum:], [:upper:] and [:lower:]")
			}
			return []rune(namedClass(word)), after, nil
		}
	}
	low, rest := classChar(text)
	high := low
	if len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
		high, rest = classChar(rest[1:])
		if high < low {
			return nil, "", fmt.Errorf("the range %q runs backwards", string(low)+"-"+string(high))
		}
	}
	return []rune{low, high}, rest, nil
}

func classChar(text string) (rune, string) {
	if len(text) > 1 && text[0] == '\\' {
		text = text[1:]
	}
	r, size := utf8.DecodeRuneInString(text)
	return r, text[size:]
}

// namedClass returns the ranges of a POSIX class in the C locale, or "" for an unknown word.
func namedClass(word string) string {
	return map[string]string{
		"alnum":  "09AZaz",
		"alpha":  "AZaz",
		"blank":  "  \t\t",
		"cntrl":  "\x01\x1f\x7f\x7f",
		"digit":  "09",
		"graph":  "!~",
		"lower":  "az",
		"print":  " ~",
		"punct":  "!/:@[`{~",
		"space":  "  \t\r",
		"upper":  "AZ",
		"word":   "09AZ__az",
		"xdigit": "09AFaf",
	}[strings.ToLower(word)]
}

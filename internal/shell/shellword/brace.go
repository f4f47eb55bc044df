package shellword

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxBraces bounds the opening braces of one word, and so the recursion over them.
const maxBraces = 200

// braces yields the parts of each word that word's braces give.
func (x *Expander) braces(word *syntax.Word) iter.Seq[[]syntax.WordPart] {
	return func(yield func([]syntax.WordPart) bool) {
		count := 0
		for _, part := range word.Parts {
			if lit, ok := part.(*syntax.Lit); ok {
				count += strings.Count(lit.Value, "{")
			}
		}
		split := *word
		switch {
		case count > maxBraces:
			x.unsupported(fmt.Sprintf("a word with over %d braces", maxBraces))
		case !syntax.SplitBraces(&split) || !slices.ContainsFunc(split.Parts, isBrace):
			yield(word.Parts)
		case x.Plain:
			x.unsupported("brace expansion under sh")
		default:
			x.alternatives(split.Parts, yield)
		}
	}
}

func isBrace(part syntax.WordPart) bool {
	_, ok := part.(*syntax.BraceExp)
	return ok
}

func (x *Expander) alternatives(parts []syntax.WordPart, yield func([]syntax.WordPart) bool) bool {
	i := slices.IndexFunc(parts, isBrace)
	if !x.spend(0, 0, 16*len(parts)) {
		return false
	}
	if i < 0 {
		// Words that come to nothing are work too.
		return x.spend(0, 1, 0) && yield(x.rejoin(parts))
	}
	for choice := range x.choices(parts[i].(*syntax.BraceExp)) {
		if !x.alternatives(slices.Concat(parts[:i], choice, parts[i+1:]), yield) {
			return false
		}
	}
	return true
}

// rejoin merges neighbouring literals, since bash expands braces on the bare text.
func (x *Expander) rejoin(parts []syntax.WordPart) (joined []syntax.WordPart) {
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if ok && lit.Value == "" {
			continue
		}
		if len(joined) > 0 {
			switch last := joined[len(joined)-1].(type) {
			case *syntax.Lit:
				if strings.HasSuffix(last.Value, "$") {
					x.unsupported("a $ made by braces")
				}
				if ok {
					joined[len(joined)-1] = &syntax.Lit{Value: last.Value + lit.Value}
					continue
				}
			case *syntax.ParamExp:
				if ok && last.Short && syntax.ValidName(last.Param.Value+lit.Value[:1]) {
					x.unsupported("a variable's name made by braces")
				}
			}
		}
		joined = append(joined, part)
	}
	return joined
}

func (x *Expander) choices(brace *syntax.BraceExp) iter.Seq[[]syntax.WordPart] {
	return func(yield func([]syntax.WordPart) bool) {
		if brace.Sequence {
			x.sequence(brace.Elems, func(s string) bool { return yield([]syntax.WordPart{&syntax.Lit{Value: s}}) })
			return
		}
		for _, elem := range brace.Elems {
			if !yield(elem.Parts) {
				return
			}
		}
	}
}

// sequence yields the items of {from..to..step}, whose form the parser has checked.
func (x *Expander) sequence(elems []*syntax.Word, yield func(string) bool) {
	first, last, step := elems[0].Lit(), elems[1].Lit(), 1
	if len(elems) == 3 {
		step, _ = strconv.Atoi(elems[2].Lit())
	}
	from, notNumber := strconv.Atoi(first)
	to, _ := strconv.Atoi(last)
	width := 0
	for _, end := range []string{first, last} {
		if digits := strings.TrimPrefix(end, "-"); len(digits) > 1 && digits[0] == '0' {
			width = max(len(first), len(last))
		}
	}
	if notNumber != nil {
		from, to = int(first[0]), int(last[0])
	}
	const far = 1 << 60
	if notNumber != nil && from < 'a' != (to < 'a') || min(from, to, step) < -far || max(from, to, step) > far {
		x.unsupported("the sequence {" + first + ".." + last + "}")
		return
	}
	if step = max(step, -step, 1); from > to {
		step = -step
	}
	for n := from; min(from, to) <= n && n <= max(from, to); n += step {
		item := fmt.Sprintf("%0*d", width, n)
		if notNumber != nil {
			item = string(rune(n))
		}
		if !yield(item) {
			return
		}
	}
}

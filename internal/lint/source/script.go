// Package source finds shell code: the files that hold it, and the parts of
// Makefiles, crontabs and CI files that are given to a shell.
//
// Every offset in an extracted script maps back to an offset in its file.
package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
)

// maxExtracted bounds the code made from one file, which variables and aliases can multiply.
const maxExtracted = 8 << 20

// A Script is shell code, and how it is started.
type Script struct {
	Code    string
	Setting flow.Setting
	// Whole reports that the code is the file itself.
	Whole bool
	// Inexact reports that the code may be valid although it does not parse,
	// because it is zsh or because make would first rewrite it.
	Inexact bool
	anchors []anchor
}

// An anchor ties a run of code to the file. The code that follows it lies as far
// beyond file as it does beyond code, for length bytes.
type anchor struct{ code, file, length int }

// Offset returns where in the file an offset of the code is.
func (s Script) Offset(offset int) int {
	if len(s.anchors) == 0 {
		return offset
	}
	i, _ := slices.BinarySearchFunc(s.anchors, offset+1, func(a anchor, offset int) int { return cmp.Compare(a.code, offset) })
	a := s.anchors[max(i-1, 0)]
	return a.file + max(min(offset-a.code, a.length), 0)
}

// An Extract is what a file holds.
type Extract struct {
	Scripts []Script
	Gaps    []flow.Flaw // the parts that cannot be checked
	size    int
}

// spend counts work, and reports whether there may be more.
func (e *Extract) spend(bytes int) bool {
	if e.size < maxExtracted && e.size+bytes >= maxExtracted {
		e.Gaps = append(e.Gaps, flow.Gap(0, rule.TooComplex, "its variables or aliases expand to more than 8 MiB of code", "Split the file."))
	}
	e.size += bytes
	return e.size < maxExtracted
}

// A builder puts a script together from parts of a file.
type builder struct {
	*Extract
	code    strings.Builder
	anchors []anchor
	quote   byte // the quote that is open at the end of the code
	escaped bool
}

// copy adds text that stands at an offset of the file.
func (b *builder) copy(text string, offset int) {
	b.anchors = append(b.anchors, anchor{b.code.Len(), offset, len(text)})
	b.write(text)
}

// insert adds text that stands for something else at an offset of the file.
func (b *builder) insert(text string, offset int) {
	b.anchors = append(b.anchors, anchor{b.code.Len(), offset, 0})
	b.write(text)
}

func (b *builder) write(text string) {
	if !b.spend(len(text) + 8) {
		return
	}
	b.code.WriteString(text)
	for i := range len(text) {
		switch c := text[i]; {
		case b.escaped:
			b.escaped = false
		case c == '\\' && b.quote != '\'':
			b.escaped = true
		case c == b.quote, c == '\n': // an apostrophe in a comment must not count beyond its line
			b.quote = 0
		case b.quote == 0 && (c == '\'' || c == '"'):
			b.quote = c
		}
	}
}

// variable adds a value that is put in before the shell starts, and so works in single quotes too.
func (b *builder) variable(name string, offset int) {
	if b.quote == '\'' {
		b.insert(`'"${`+name+`}"'`, offset)
	} else {
		b.insert("${"+name+"}", offset)
	}
}

func (b *builder) finish(setting flow.Setting, inexact bool) {
	if b.code.Len() > 0 && b.spend(0) {
		b.Scripts = append(b.Scripts, Script{Code: b.code.String(), Setting: setting, Inexact: inexact, anchors: b.anchors})
	}
	*b = builder{Extract: b.Extract}
}

// A line is a line of a file, without its ending.
type line struct {
	text   string
	offset int
}

func lines(text string) (all []line) {
	offset := 0
	for l := range strings.Lines(text) {
		all = append(all, line{strings.TrimRight(l, "\r\n"), offset})
		offset += len(l)
	}
	return all
}

// from returns the line without its first n bytes and the blanks after them.
func (l line) from(n int) line {
	rest := strings.TrimLeft(l.text[n:], " \t")
	return line{rest, l.offset + len(l.text) - len(rest)}
}

// word returns the line's first word, and what follows it.
func (l line) word() (string, line) {
	word := upToAny(l.text, " \t")
	return word, l.from(len(word))
}

func upToAny(text, chars string) string {
	if n := strings.IndexAny(text, chars); n >= 0 {
		return text[:n]
	}
	return text
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

package flow

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// records cuts a stream at its separators. A last separator ends a record, and starts none.
func (p *path) records(stream sym.Value, separators string) []sym.Value {
	records := p.Resolve(stream).Fields(separators)
	p.spend(len(records) / 4)
	if records[len(records)-1].Len() == 0 {
		records = records[:len(records)-1]
	}
	return records
}

func (c command) delimiter() string {
	if d, ok := c.valueOf("-d"); ok && d.value.Len() == 0 {
		return nul
	} else if ok {
		return d.flat()[:1]
	}
	return "\n"
}

func unreadLine(at int) sym.Value {
	return sym.OneOf(sym.New(sym.Traits{Origin: sym.Input, Label: "...", Spaces: true}), blank(at, "read may be given an empty line"))
}

func (p *path) read(c command) result {
	names := flats(c.operands())
	list, toArray := c.valueOf("-a")
	if toArray && syntax.ValidName(list.flat()) {
		names = []string{list.flat()}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !syntax.ValidName(name) })
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	p.interruptible()
	known, repeated := p.stdin != nil && !c.has("-u"), p.loop != p.stdinIn
	var lines []sym.Value
	if known {
		lines = p.records(p.stdin, c.delimiter())
	}
	exhausted, mayEnd := known && len(lines) == 0, repeated || !known
	if exhausted || mayEnd && !p.maybe() {
		for _, name := range names {
			p.set(name, blank(c.at, "read leaves it empty at the end of its input"))
		}
		return p.fail()
	}
	if !known {
		for _, name := range names {
			p.set(name, unreadLine(c.at))
		}
		return p.succeed()
	}
	line := lines[0]
	if repeated {
		line = lines[p.Trail.Fork(min(len(lines), maxBraceWords))]
	}
	p.distribute(c, line.Another(), names, toArray)
	return p.succeed()
}

// distribute gives the words of a line to read's variables.
func (p *path) distribute(c command, line sym.Value, names []string, toArray bool) {
	separators := p.text(p.get("IFS"))
	spaces := strings.Contains(separators, " ")
	words := line.Fields(separators)
	if spaces {
		words = slices.DeleteFunc(words, func(v sym.Value) bool { return v.Len() == 0 })
	}
	if toArray {
		p.set(names[0], array{keys: make([]string, len(words)), values: words}.value())
		return
	}
	_, known := line.Known()
	for i, name := range names {
		var v sym.Value
		switch {
		case len(names) == 1 && line.Len() == 0:
			v = line
		case !known && len(names) > len(words):
			v = sym.New(sym.Traits{Origin: sym.Input, Label: "...", Spaces: !spaces || i == len(names)-1})
		case i == len(names)-1 && i < len(words):
			for _, word := range words[i:] {
				v = sym.Concat(v, sym.Lit(separators[:min(len(v), len(separators), 1)]), word)
			}
		case i < len(words):
			v = words[i]
		}
		if lacksCause(v) {
			v = blank(c.at, "read may find nothing for it")
		}
		p.set(name, v)
	}
}

func (p *path) mapfile(c command) result {
	name := "MAPFILE"
	if operands := c.operands(); len(operands) > 0 && syntax.ValidName(operands[0].flat()) {
		name = operands[0].flat()
	}
	lines := []sym.Value{unreadLine(c.at)}
	if p.stdin != nil {
		lines = p.records(p.stdin, c.delimiter())
	}
	p.set(name, array{keys: make([]string, len(lines)), values: lines}.value())
	return p.succeed()
}

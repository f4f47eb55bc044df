package flow

import (
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// xargs runs the command in words with the standard input as further arguments.
func (p *path) xargs(c command, call wrapper.Call, words []field) result {
	input := p.stdin
	if input == nil || call.InputFile {
		input = listing(sym.Input, false)
	}
	whole := call.Delimited || call.Replace != ""
	separators := "\n" + nul
	if !whole {
		separators += " \t"
	}
	var items []field
	for _, v := range p.records(input, separators) {
		if v.Len() == 0 {
			continue
		}
		if !whole && slices.ContainsFunc(v, func(piece sym.Piece) bool { return piece.Kind == sym.Unknown && p.mayHoldSpace(piece.Sym) }) {
			v = sym.Concat(v, sym.Mark(sym.Split, sym.Cause{Name: "xargs", At: c.at, List: true, Names: true}))
		}
		items = append(items, words[call.Xargs].with(v))
	}
	if len(items) == 0 {
		return p.succeed()
	}
	template := words[call.Start:]
	return p.within(func(s *scope) { s.stdin = nil }, func() result {
		if call.Replace == "" {
			all := slices.Concat(template, items)
			return p.run(c, all, all, false)
		}
		st := p.state()
		for _, item := range items {
			st = p.forEach(c, st, template, call.Replace, item.value)
		}
		return result{st, st}
	})
}

// forEach runs a command with a name in place of a token, as xargs -I and find -exec
// do. If the name stands for many, the command is run for two.
func (in *interpreter) forEach(c command, st *state, template []field, token string, name sym.Value) *state {
	if in.depth >= maxCallDepth {
		return st
	}
	in.depth++
	defer func() { in.depth-- }()
	for round := 0; round < 1 || round < rounds && isMany(name); round++ {
		words, one := slices.Clone(template), name.Another()
		for i, f := range words {
			if strings.Contains(f.flat(), token) {
				words[i] = f.with(replaceToken(f.value, token, one))
			}
		}
		st = in.merge(in.explore(st, func(p *path) result { return p.dispatch(c, words, false) }))
	}
	return st
}

func replaceToken(v sym.Value, token string, name sym.Value) (out sym.Value) {
	flat, done := v.Flat(), 0
	for range maxUnrolled {
		i := strings.Index(flat[done:], token)
		if i < 0 {
			break
		}
		out, done = sym.Concat(out, v.Slice(done, done+i), name), done+i+len(token)
	}
	return append(out, v.Slice(done, len(flat))...)
}

// parallel runs GNU parallel, which takes whole lines or the words after :::.
func (p *path) parallel(c command) result {
	start := slices.IndexFunc(c.args, func(f field) bool { return NamesTool(f.flat()) || p.function(f.flat()) != nil })
	if start < 0 {
		return p.external(c)
	}
	template := c.args[start:]
	var names []sym.Value
	if i := slices.Index(flats(template), ":::"); i >= 0 {
		template, names = template[:i], arrayOf(template[i+1:]).values
	} else if p.stdin != nil {
		names = p.records(p.stdin, "\n"+nul)
	}
	// The words are given to a shell, with each name quoted.
	code := joined(template)
	if !strings.Contains(code.flat(), "{}") {
		code.value = sym.Concat(code.value, sym.Lit(" {}"))
	}
	for _, name := range names {
		p.aside(func(q *path) {
			q.spawn(c, child{code: code.with(replaceToken(code.value, "{}", shellQuoted(name.Another()))), dialect: "bash"})
		})
	}
	return p.either()
}

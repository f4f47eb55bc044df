package flow

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// firstPlaceholder starts a private-use range. In code that is built from values, these
// characters take the place of the pieces that are not text.
const firstPlaceholder rune = 0xF0000

// parse reads a value as code. It returns nil, with a note if that matters, when it cannot.
func (p *execPath) parse(f field) *unit {
	type anchor struct{ inner, outer int }
	var (
		code    strings.Builder
		u       unit
		home    = p.origin(f.at, f)
		anchors = []anchor{{0, home}}
	)
	for _, piece := range p.Resolve(f.value) {
		if piece.Kind != sym.Text {
			code.WriteRune(firstPlaceholder + rune(len(u.embedded)))
			u.embedded = append(u.embedded, piece)
			continue
		}
		// Text that came through a variable is reported where it is run.
		outer := -1
		if piece.At > f.at && piece.At <= f.end {
			outer = piece.At - 1
		}
		anchors = append(anchors, anchor{code.Len(), outer})
		code.WriteString(piece.Text)
	}
	u.offset = func(inner int) int {
		i, _ := slices.BinarySearchFunc(anchors, inner+1, func(a anchor, inner int) int { return cmp.Compare(a.inner, inner) })
		if a := anchors[i-1]; a.outer >= 0 {
			return min(a.outer+inner-a.inner, max(f.end, a.outer))
		}
		return home
	}
	text := code.String()
	file, seen := p.parsed[text]
	p.spend(len(text) / 64)
	if !seen && p.spend(50+len(text)/4) {
		file, _ = shellsyntax.Parse([]byte(text))
		p.parsed[text] = file
	}
	if file != nil {
		u.file = file
		return &u
	}
	if NamesTool(text) && p.live() && p.spend(0) {
		p.observer.Flaw(Gap(home, rule.NotAnalysed,
			"this string is run as code, but could not be read as sh or bash", "Put the code in a function or a script of its own."))
	}
	return nil
}

// inUnit runs a unit's statements.
func (in *interpreter) inUnit(u *unit, st *state) result {
	if in.running[u.file] >= maxRecursion || in.depth >= maxCallDepth {
		return in.explore(st, func(p *execPath) result { return p.tooDeep(in.running[u.file] > 0) })
	}
	defer in.restoreScope(in.scope)
	in.unit, in.depth = u, in.depth+1
	in.running[u.file]++
	defer func() { in.running[u.file]-- }()
	return in.list(u.file.Stmts, st)
}

// evaluate runs a value as code in this shell.
func (p *execPath) evaluate(f field) result {
	if u := p.parse(f); u != nil {
		return p.inUnit(u, p.state())
	}
	return p.either()
}

// stdinCode returns the standard input as code, which lies after the command
// in a here-document and before it in a pipeline.
func (p *execPath) stdinCode(c command) field {
	return codeField(p.Resolve(p.stdin), c.at, p.stdinFrom, p.stdinTo)
}

// codeField makes a field of code that is run at one offset, and reaches over its text that is written between two others.
func codeField(code sym.Value, at, from, to int) field {
	f := field{value: code, at: at, end: at}
	for _, piece := range code {
		if piece.Kind == sym.Text && piece.At > from && piece.At <= to {
			f.at, f.end = min(f.at, piece.At-1), max(f.end, piece.At+len(piece.Text))
		}
	}
	return f
}

// A child is a new shell, which sees only what is exported.
type child struct {
	code    field
	dialect string
	options []string
	args    []field // $0 and on
	dir     sym.Value
}

func (p *execPath) spawn(c command, ch child) result {
	u := p.parse(ch.code)
	if u == nil {
		return p.external(c)
	}
	p.noteInterruptPoint()
	defer p.restoreScope(p.scope)
	p.call, p.tested, p.dialect = nil, false, ch.dialect
	return p.subshell(p.state(), func(st *state) result {
		q := p.newPath(p.childState(c, st), p.Trail)
		if ch.dir != nil {
			q.set("PWD", ch.dir)
		}
		q.set(slotArgs, nil)
		if len(ch.args) > 0 {
			q.set("0", ch.args[0].value)
			q.set(slotArgs, arrayOf(ch.args[1:]).value())
		}
		q.applyOptions(ch.options)
		return p.inUnit(u, q.state())
	})
}

func (in *interpreter) childState(c command, st *state) *state {
	vars := slices.Clone(st.vars)
	in.spend(len(vars) / 8)
	for slot, v := range vars {
		if v != nil && !in.isInherited(c, in.names[slot]) {
			vars[slot] = nil
		}
	}
	return &state{vars, st.facts}
}

// isInherited reports whether a slot reaches the shell that a command starts.
func (in *interpreter) isInherited(c command, slot string) bool {
	switch {
	case slot == "PWD", slot == slotOutput, isOnDisk(slot), slices.Contains(c.env, slot):
		return true
	case c.clearsEnv:
		return false
	case strings.HasPrefix(slot, slotFunction):
		return slices.ContainsFunc(in.functions, func(f *function) bool { return f.exported && slotFunction+f.decl.Name.Value == slot })
	}
	return syntax.ValidName(slot) && (in.exported[slot] || slot == "HOME")
}

// shellCommand runs sh -c CODE, and sh with code on its standard input.
func (p *execPath) shellCommand(c command) result {
	call, _ := wrapper.ShellOf(append([]string{c.name}, flatTexts(c.args)...))
	ch := child{dialect: c.name, options: call.Options}
	switch {
	case slices.Contains(call.Options, "-n"):
		return p.either()
	case call.Code > 0:
		ch.code, ch.args = c.args[call.Code-1], c.args[call.Code:]
		return p.spawn(c, ch)
	case call.Script > 0 && c.args[call.Script-1].flat() != "/dev/stdin":
		code, written := p.fileCode(c, c.args[call.Script-1].value)
		if !written {
			return p.external(c)
		}
		ch.code, ch.args = code, c.args[call.Script-1:]
		return p.spawn(c, ch)
	}
	ch.args = command{name: "sh", args: c.args}.operands()
	if call.Script == 0 {
		ch.args = slices.Insert(ch.args, 0, field{value: sym.Lit(c.name)})
	}
	return p.spawnOnStdin(c, ch)
}

func (p *execPath) spawnOnStdin(c command, ch child) result {
	if p.stdin == nil {
		return p.external(c)
	}
	ch.code = p.stdinCode(c)
	defer p.restoreScope(p.scope)
	p.stdin = nil
	return p.spawn(c, ch)
}

// remoteShell runs the code given to su, ssh or at. Shared trees have the same
// paths on every host, so the same policy judges it.
func (p *execPath) remoteShell(c command) result {
	ch := child{dialect: "bash"}
	var words []field
	switch c.name {
	case "ssh":
		// Options may stand on either side of the host.
		if operands := c.parsed().Operands; len(operands) > 1 {
			words = c.args[operands[1]:]
		}
		c.clearsEnv, ch.dir = true, p.get("HOME")
	case "su":
		// What follows "--" goes to the shell, which takes -c as su does.
		c.args = slices.DeleteFunc(slices.Clone(c.args), func(f field) bool { return f.flat() == "--" })
		if code, ok := c.valueOf("-c", "--command"); ok {
			words = []field{code}
		}
		if c.has("-l", "--login") || slices.Contains(flatTexts(c.args), "-") {
			c.clearsEnv, ch.dir = true, p.get("HOME")
		}
	}
	if len(words) == 0 {
		return p.spawnOnStdin(c, ch)
	}
	ch.code = joined(words)
	return p.spawn(c, ch)
}

// xargs runs the command in words with the standard input as further arguments.
func (p *execPath) xargs(c command, call wrapper.Call, words []field) result {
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
	defer p.restoreScope(p.scope)
	p.stdin = nil
	if call.Replace == "" {
		all := slices.Concat(template, items)
		return p.run(c, all, all, false)
	}
	st := p.state()
	for _, item := range items {
		st = p.forEach(c, st, template, call.Replace, item.value)
	}
	return result{st, st}
}

// forEach runs a command with a name in place of a token, as xargs -I and find -exec
// do. If the name stands for many, the command is run for two.
func (in *interpreter) forEach(c command, st *state, template []field, token string, name sym.Value) *state {
	if in.depth >= maxCallDepth {
		return st
	}
	defer in.restoreScope(in.scope)
	in.depth++
	for round := 0; round < 1 || round < rounds && standsForMany(name); round++ {
		words, one := slices.Clone(template), name.NextMember()
		for i, f := range words {
			if strings.Contains(f.flat(), token) {
				words[i] = f.with(replaceToken(f.value, token, one))
			}
		}
		st = in.merge(in.explore(st, func(p *execPath) result { return p.dispatch(c, words, false) }))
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
func (p *execPath) parallel(c command) result {
	start := slices.IndexFunc(c.args, func(f field) bool { return NamesTool(f.flat()) || p.function(f.flat()) != nil })
	if start < 0 {
		return p.external(c)
	}
	template := c.args[start:]
	var names []sym.Value
	if i := slices.Index(flatTexts(template), ":::"); i >= 0 {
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
		p.exploreSeparately(func(q *execPath) {
			q.spawn(c, child{code: code.with(replaceToken(code.value, "{}", shellQuoted(name.NextMember()))), dialect: "bash"})
		})
	}
	return p.either()
}

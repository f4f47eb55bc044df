package flow

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// A command is a program or builtin with its arguments, all wrappers skipped.
type command struct {
	name string // without its folder
	at   int    // where a finding about it belongs
	args []field
	// written is args with the fields that came to nothing.
	written []field
	// env names the variables that are set for it alone; with clearsEnv, no others reach it.
	env       []string
	clearsEnv bool
}

// A model does to an execution path what a command would do.
type model func(*execPath, command) result

func (c command) site(operand field) Site {
	if operand.passed {
		return Site{c.at, c.at}
	}
	return Site{c.at, operand.at}
}

func (c command) parsed() program.Args { return program.Parse(c.name, flatTexts(c.args)) }

// has reports whether one of the options is given.
func (c command) has(options ...string) bool { return c.parsed().Has(options...) }

// operands returns the arguments that are neither options nor their values.
func (c command) operands() []field { return c.pick(c.parsed().Operands) }

func (c command) pick(indexes []int) (fields []field) {
	for _, i := range indexes {
		fields = append(fields, c.args[i])
	}
	return fields
}

// valueOf returns the value of an option, whether attached or in the next word.
func (c command) valueOf(names ...string) (field, bool) {
	o, _ := c.parsed().Find(names...)
	if !o.HasValue {
		return field{}, false
	}
	f := c.args[o.ValueIndex]
	if end := f.value.Len(); end > len(o.Value) {
		f = f.with(f.value.Slice(end-len(o.Value), end))
	}
	return f, true
}

func (p *execPath) simple(call *syntax.CallExpr) result {
	if len(call.Args) == 0 {
		for _, as := range call.Assigns {
			p.assign(as)
		}
		return p.finish(!p.substitutionFailed)
	}
	// Most commands cannot affect a deletion, and expanding their words would fork the path.
	if name := call.Args[0].Lit(); p.isIrrelevant(name) {
		p.expandForEffects(call.Args[1:]...)
		if name == "echo" || name == ":" {
			return p.finishTest(true)
		}
		return p.external(command{name: name})
	}
	fields, entry := p.aliased(call.Args[0].Lit(), p.fields(call.Args...)), p.from
	c := command{at: p.at(call.Args[0].Pos())}
	for _, as := range call.Assigns {
		p.assign(as)
		c.env = append(c.env, as.Name.Value)
	}
	return p.restore(p.dispatch(c, fields, true), entry, c.env...)
}

func (p *execPath) isIrrelevant(name string) bool {
	switch {
	case name == "" || strings.ContainsAny(name, "\\{/~\r") || p.unit.embedded != nil:
		return false
	case p.hasAny(p.from, slotFunction+name, slotAlias+name):
		return false
	case name == ":", name == "echo" && !p.captured:
		return true
	}
	modelled := builtin(name) != nil || p.programModel(name) != nil || wrapper.Skip([]string{name}).Wrappers != nil
	return !modelled && !p.moves
}

// dispatch runs the command that some fields spell. Only the shell itself finds functions and builtins.
func (p *execPath) dispatch(c command, fields []field, byShell bool) result {
	words := withoutVanished(fields)
	if len(words) == 0 {
		return p.finish(!p.substitutionFailed)
	}
	words[0].value = p.Resolve(words[0].value)
	if !p.live() {
		return result{}
	}
	if f := p.function(words[0].flat()); f != nil && byShell {
		return p.invoke(f, p.origin(c.at, words[min(1, len(words)-1)]), arrayOf(words[1:]))
	}
	call := wrapper.Skip(flatTexts(words))
	for call.Start < len(words) && slices.ContainsFunc(words[call.Start].value, func(p sym.Piece) bool { return p.Kind == sym.Choice }) {
		words[call.Start].value = p.Resolve(words[call.Start].value)
		call = wrapper.Skip(flatTexts(words))
	}
	if call.Start == len(words) {
		switch {
		case slices.Equal(call.Wrappers, []string{"exec"}):
			return p.succeed()
		case call.Opaque != "" && call.User != "": // sudo -s and sudo -i
			c.clearsEnv = true
			return p.spawnOnStdin(c, child{dialect: "bash"})
		case slices.Equal(call.Wrappers, []string{"command"}):
			return p.which(command{args: words[1:]})
		}
		return p.external(c)
	}
	if call.Opaque != "" && slices.Contains([]string{"flock", "runuser"}, call.Wrappers[len(call.Wrappers)-1]) {
		c.name, c.args = "su", words[1:] // both take -c CODE as su does
		return p.remoteShell(c)
	}
	c.at = p.origin(c.at, words[call.Start])
	builtins := byShell && !call.External
	if call.Wrappers == nil {
		return p.run(c, words, fields, builtins)
	}
	entry := p.from
	changed := p.enterWrappers(&c, call, words[:call.Start])
	var r result
	if call.Input {
		r = p.xargs(c, call, words)
	} else {
		r = p.run(c, words[call.Start:], fields, builtins)
	}
	if call.Wrappers[0] == "exec" && byShell {
		p.exit(r.each(func(st *state) *state { return p.rebind(st, slotTrap+onExit, nil) }))
		return result{}
	}
	return p.restore(r, entry, changed...)
}

// origin returns where a command is really written: at the call, if a function only runs its arguments.
func (p *execPath) origin(at int, word field) int {
	if word.passed && p.call.site() >= 0 {
		return p.call.site()
	}
	return at
}

// enterWrappers applies what env, sudo and their like do before the command, and
// returns the variables that it changed.
func (p *execPath) enterWrappers(c *command, call wrapper.Call, words []field) (changed []string) {
	if call.ClearEnv && !slices.ContainsFunc(flatTexts(words), func(w string) bool { return w == "-E" || strings.HasPrefix(w, "--preserve-env") }) {
		c.clearsEnv = true
	}
	for _, f := range words {
		word := f.flat()
		if name, _, ok := strings.Cut(word, "="); ok && slices.Contains(call.Env, word) && syntax.ValidName(name) {
			p.setScalar(name, f.value.Slice(len(name)+1, len(word)), f.at)
			changed = append(changed, name)
		}
	}
	c.env = slices.Concat(c.env, changed)
	for _, dir := range call.Dirs {
		if i := slices.IndexFunc(words, func(f field) bool { return strings.HasSuffix(f.flat(), dir) }); i >= 0 {
			v := words[i].value
			p.set("PWD", p.absolute(v.Slice(v.Len()-len(dir), v.Len())))
			changed = append(changed, "PWD")
		}
	}
	return changed
}

// run runs a command whose first word is its resolved name.
func (p *execPath) run(c command, words, written []field, builtins bool) result {
	name := words[0].flat()
	c.name, c.args, c.written = name[strings.LastIndexByte(name, '/')+1:], words[1:], written
	if s := words[0].value.SoleSymbol(); s != nil {
		c.name = cmp.Or(map[string]string{"$SHELL": "sh", "$BASH": "bash", "$RM": "rm"}[s.Label], c.name)
	}
	if p.dispatcher == nil && words[0].value.From(sym.Input) {
		p.dispatcher = p.state()
	}
	if c.name != "mv" && c.name != "echo" && c.name != "printf" {
		for _, f := range c.args {
			p.noteUse(f.value)
		}
	}
	switch {
	case !p.live():
		return result{}
	case strings.HasSuffix(name, "\r"):
		return p.fail()
	}
	if m := builtin(name); m != nil && builtins {
		return m(p, c)
	}
	if m := p.programModel(c.name); m != nil {
		return m(p, c)
	}
	if code, ok := p.fileCode(c, words[0].value); ok {
		return p.spawn(c, child{code: code, dialect: "bash", args: words})
	}
	return p.external(c)
}

// external runs a program of which nothing is known. It either prints something or fails.
func (p *execPath) external(c command) result {
	// A helper from a file that we cannot see is taken at its name.
	if p.sourced && isNamedLikeExit(c.name) {
		p.exit(p.fail())
		return result{}
	}
	p.noteInterruptPoint()
	if !p.captured || isSilent(c.name) {
		return p.either()
	}
	if !p.forkBool() {
		return p.fail()
	}
	return p.printLine(sym.New(sym.Traits{Label: "$(" + strings.ReplaceAll(c.name, sym.Hole, "...") + ")", Spaces: true}))
}

func (p *execPath) printLine(v sym.Value) result {
	p.print(sym.Concat(v, sym.Lit("\n")))
	return p.succeed()
}

func isNamedLikeExit(name string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' }), func(word string) bool {
		return slices.Contains([]string{"die", "fatal", "abort", "bail", "panic", "fail", "exit", "usage", "croak"}, word)
	})
}

func isSilent(name string) bool {
	return slices.Contains([]string{"chgrp", "chmod", "chown", "cp", "kill", "ln", "logger", "rmdir", "sleep", "sync", "touch", "umask", "wait"}, name)
}

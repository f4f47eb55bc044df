package flow

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// builtin returns the model of a command that only the shell can carry out, or nil.
func builtin(name string) model {
	switch name {
	case ":":
		return func(p *execPath, _ command) result { return p.succeed() }
	case "exit", "return":
		return (*execPath).exitOrReturn
	case "break", "continue":
		return (*execPath).breakOrContinue
	case "cd", "chdir", "pushd":
		return (*execPath).cd
	case "popd":
		return (*execPath).popd
	case "set":
		return (*execPath).setBuiltin
	case "shopt":
		return (*execPath).shopt
	case "shift":
		return (*execPath).shift
	case "unset":
		return (*execPath).unsetBuiltin
	case "local", "export", "readonly", "declare", "typeset":
		return (*execPath).declareWords
	case "read":
		return (*execPath).read
	case "mapfile", "readarray":
		return (*execPath).mapfile
	case "getopts":
		return (*execPath).getopts
	case "eval":
		return func(p *execPath, c command) result { return p.evaluate(joined(c.args)) }
	case "source", ".":
		return (*execPath).source
	case "alias":
		return (*execPath).alias
	case "trap":
		return (*execPath).trap
	}
	return nil
}

// option reports whether a shell option is on along this path.
func (p *execPath) option(name string) bool {
	return p.isAssigned(slotOption+name) && !p.decideEmpty(p.get(slotOption+name))
}

// optionAlwaysOn reports whether a shell option is on along every path to st.
func (in *interpreter) optionAlwaysOn(st *state, name string) bool {
	v := in.peek(st, slotOption+name)
	return v != nil && !v.MayBeEmpty()
}

func (p *execPath) setOption(name string, on bool) {
	if on {
		p.set(slotOption+name, sym.Lit("on"))
	} else {
		p.forget(slotOption + name)
	}
}

// applyOptions takes options one by one, as in "-e" and "+o pipefail".
func (p *execPath) applyOptions(options []string) {
	for _, option := range options {
		flag, name, _ := strings.Cut(option, " ")
		if i := strings.Index("eufaE", flag[1:]); len(flag) == 2 && i >= 0 {
			name = []string{"errexit", "nounset", "noglob", "allexport", "errtrace"}[i]
		}
		if name != "" {
			p.setOption(name, flag[0] == '-')
		}
	}
}

func (p *execPath) setBuiltin(c command) result {
	var options []string
	args, words, positional := c.args, flatTexts(c.args), false
	for len(args) > 0 && !positional {
		word := p.text(args[0].value)
		if strings.IndexAny(word, "-+") != 0 {
			positional = true
			break
		}
		if strings.HasSuffix(word, "\r") {
			return p.fail()
		}
		words[0] = word
		more, used := wrapper.ShellOptions(words)
		options, args, words = append(options, more...), args[used:], words[used:]
		positional = word == "--" || word == "-"
	}
	p.applyOptions(options)
	if positional {
		p.set(slotArgs, arrayOf(asListItems(slices.Clone(args))).value())
	}
	return p.succeed()
}

func (p *execPath) shopt(c command) result {
	if !c.has("-s", "-u") {
		return p.either()
	}
	for _, name := range flatTexts(c.operands()) {
		p.setOption(name, c.has("-s"))
	}
	return p.succeed()
}

func (p *execPath) shift(c command) result {
	args, n := p.array(p.get(slotArgs)), p.countArgument(c)
	if n > len(args.values) && !args.open {
		return p.fail()
	}
	p.set(slotArgs, args.from(n).value())
	return p.succeed()
}

func (p *execPath) unsetBuiltin(c command) result {
	for _, name := range flatTexts(c.operands()) {
		switch {
		case c.has("-f"):
			p.forget(slotFunction + name)
		case syntax.ValidName(name):
			p.set(name, unset(name, c.at, "it is unset"))
		}
	}
	return p.succeed()
}

// declareWords is declare for when the parser has not seen it as such.
func (p *execPath) declareWords(c command) result {
	for _, f := range c.operands() {
		name, value := cutAssignment(f.value)
		if !syntax.ValidName(name) {
			continue
		}
		p.exported[name] = p.exported[name] || c.name == "export"
		local := declaresLocal(c.name) && p.call.makeLocal(name)
		if value != nil {
			p.setScalar(name, value.Without(sym.Split), f.at)
		} else if local {
			p.set(name, unset(name, f.at, "it is declared without a value"))
		}
	}
	return p.succeed()
}

func (p *execPath) source(c command) result {
	if len(c.args) == 0 {
		return p.fail()
	}
	if c.args[0].flat() == "/dev/stdin" && p.stdin != nil {
		return p.evaluate(p.stdinCode(c))
	}
	if code, ok := p.fileCode(c, c.args[0].value); ok {
		return p.evaluate(code)
	}
	p.sourced = true
	return p.either()
}

func (p *execPath) getopts(c command) result {
	if len(c.args) < 2 || !syntax.ValidName(c.args[1].flat()) || !p.forkBool() {
		return p.fail()
	}
	p.set(c.args[1].flat(), number(false))
	p.set("OPTARG", sym.OneOf(sym.New(sym.Traits{Origin: sym.Input, Label: "$OPTARG", Spaces: true}), emptyValue(c.at, "the caller may pass an empty string")))
	return p.succeed()
}

// alias records an alias that is only words. bash ignores aliases in a script unless told otherwise.
func (p *execPath) alias(c command) result {
	for _, f := range c.operands() {
		name, words, ok := strings.Cut(f.flat(), "=")
		onlyWords := ok && !strings.ContainsAny(words, "$`'\";&|<>()"+sym.Hole)
		if onlyWords && (p.dialect != "bash" || p.option("expand_aliases")) {
			p.set(slotAlias+name, sym.Lit(words))
		}
	}
	return p.succeed()
}

// aliased replaces a command's name by the words of its alias.
func (p *execPath) aliased(name string, fields []field) []field {
	if !p.isAssigned(slotAlias+name) || len(fields) == 0 {
		return fields
	}
	var words []field
	for word := range strings.FieldsSeq(p.text(p.get(slotAlias + name))) {
		words = append(words, fields[0].with(sym.Lit(word)))
	}
	if words == nil {
		return fields
	}
	return append(words, fields[1:]...)
}

// records cuts a stream at its separators. A last separator ends a record, and starts none.
func (p *execPath) records(stream sym.Value, separators string) []sym.Value {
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
	return sym.OneOf(sym.New(sym.Traits{Origin: sym.Input, Label: "...", Spaces: true}), emptyValue(at, "read may be given an empty line"))
}

func (p *execPath) read(c command) result {
	names := flatTexts(c.operands())
	list, toArray := c.valueOf("-a")
	if toArray && syntax.ValidName(list.flat()) {
		names = []string{list.flat()}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !syntax.ValidName(name) })
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	p.noteInterruptPoint()
	known, repeated := p.stdin != nil && !c.has("-u"), p.loop != p.stdinIn
	var lines []sym.Value
	if known {
		lines = p.records(p.stdin, c.delimiter())
	}
	exhausted, mayEnd := known && len(lines) == 0, repeated || !known
	if exhausted || mayEnd && !p.forkBool() {
		for _, name := range names {
			p.set(name, emptyValue(c.at, "read leaves it empty at the end of its input"))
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
	p.assignWords(c, line.NextMember(), names, toArray)
	return p.succeed()
}

// assignWords gives the words of a line to read's variables.
func (p *execPath) assignWords(c command, line sym.Value, names []string, toArray bool) {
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
			v = emptyValue(c.at, "read may find nothing for it")
		}
		p.set(name, v)
	}
}

func (p *execPath) mapfile(c command) result {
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

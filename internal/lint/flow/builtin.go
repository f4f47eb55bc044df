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
		return func(p *path, _ command) result { return p.succeed() }
	case "exit", "return":
		return (*path).leave
	case "break", "continue":
		return (*path).jump
	case "cd", "chdir", "pushd":
		return (*path).cd
	case "popd":
		return (*path).popd
	case "set":
		return (*path).setBuiltin
	case "shopt":
		return (*path).shopt
	case "shift":
		return (*path).shift
	case "unset":
		return (*path).unsetBuiltin
	case "local", "export", "readonly", "declare", "typeset":
		return (*path).declareWords
	case "read":
		return (*path).read
	case "mapfile", "readarray":
		return (*path).mapfile
	case "getopts":
		return (*path).getopts
	case "eval":
		return func(p *path, c command) result { return p.evaluate(joined(c.args)) }
	case "source", ".":
		return (*path).source
	case "alias":
		return (*path).alias
	case "trap":
		return (*path).trap
	}
	return nil
}

// option reports whether a shell option is on along this path.
func (p *path) option(name string) bool {
	return p.isAssigned(slotOption+name) && !p.isEmpty(p.get(slotOption+name))
}

// surely reports whether a shell option is on along every path to st.
func (in *interpreter) surely(st *state, name string) bool {
	v := in.peek(st, slotOption+name)
	return v != nil && !v.MayBeEmpty()
}

func (p *path) setOption(name string, on bool) {
	if on {
		p.set(slotOption+name, sym.Lit("on"))
	} else {
		p.forget(slotOption + name)
	}
}

// applyOptions takes options one by one, as in "-e" and "+o pipefail".
func (p *path) applyOptions(options []string) {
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

func (p *path) setBuiltin(c command) result {
	var options []string
	args, words, positional := c.args, flats(c.args), false
	for len(args) > 0 && !positional {
		word := p.text(args[0].value)
		positional = strings.IndexAny(word, "-+") != 0
		if positional {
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
		p.set(slotArgs, arrayOf(listed(slices.Clone(args))).value())
	}
	return p.succeed()
}

func (p *path) shopt(c command) result {
	if !c.has("-s", "-u") {
		return p.either()
	}
	for _, name := range flats(c.operands()) {
		p.setOption(name, c.has("-s"))
	}
	return p.succeed()
}

func (p *path) shift(c command) result {
	args, n := p.array(p.get(slotArgs)), p.repetitions(c)
	if n > len(args.values) && !args.open {
		return p.fail()
	}
	p.set(slotArgs, args.from(n).value())
	return p.succeed()
}

func (p *path) unsetBuiltin(c command) result {
	for _, name := range flats(c.operands()) {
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
func (p *path) declareWords(c command) result {
	for _, f := range c.operands() {
		name, _, assigns := strings.Cut(f.flat(), "=")
		if !syntax.ValidName(name) {
			continue
		}
		p.exported[name] = p.exported[name] || c.name == "export"
		local := declaresLocal(c.name) && p.call.makeLocal(name)
		if assigns {
			p.setScalar(name, f.value.Slice(len(name)+1, f.value.Len()).Without(sym.Split), f.at)
		} else if local {
			p.set(name, unset(name, f.at, "it is declared without a value"))
		}
	}
	return p.succeed()
}

func (p *path) source(c command) result {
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

func (p *path) getopts(c command) result {
	if len(c.args) < 2 || !syntax.ValidName(c.args[1].flat()) || !p.maybe() {
		return p.fail()
	}
	p.set(c.args[1].flat(), number(false))
	p.set("OPTARG", sym.OneOf(sym.New(sym.Traits{Origin: sym.Input, Label: "$OPTARG", Spaces: true}), blank(c.at, "the caller may pass an empty string")))
	return p.succeed()
}

// alias records an alias that is only words. bash ignores aliases in a script unless told otherwise.
func (p *path) alias(c command) result {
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
func (p *path) aliased(name string, fields []field) []field {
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

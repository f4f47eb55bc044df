package flow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// programModel returns the model of a program, or nil. Those that matter only for
// their output have one only while something reads it.
func (in *interpreter) programModel(name string) model {
	if m := destroyer(name); m != nil {
		return m
	}
	switch name {
	case "true", "false":
		return func(p *path, c command) result { return p.finish(c.name == "true") }
	case "echo":
		return (*path).echo
	case "printf":
		return (*path).printf
	case "[", "test":
		return (*path).testBuiltin
	case "ln":
		return (*path).ln
	case "parallel":
		return (*path).parallel
	case "mkdir", "install":
		return (*path).mkdir
	case "sh", "bash", "dash", "ash", "ksh", "mksh", "zsh":
		return (*path).shellCommand
	case "su", "ssh", "at", "batch":
		return (*path).remoteShell
	case "grep", "egrep", "fgrep":
		return (*path).grep
	}
	if !in.captured {
		return nil
	}
	switch name {
	case "pwd":
		return func(p *path, _ command) result { return p.printLine(p.get("PWD")) }
	case "which", "type":
		return (*path).which
	case "mktemp":
		return (*path).mktemp
	case "dirname":
		return (*path).dirname
	case "basename":
		return (*path).basename
	case "realpath", "readlink", "greadlink":
		return (*path).realpath
	case "ls":
		return (*path).ls
	case "date", "hostname", "whoami", "id", "uname", "arch", "nproc", "uuidgen", "wc", "seq", "expr":
		return (*path).plain
	case "cat", "sort", "uniq", "head", "tail", "tac", "shuf", "tee", "sed", "awk", "gawk", "cut", "tr", "rev", "jq", "yq", "comm":
		return (*path).filter
	}
	return nil
}

// which prints where a program is, so that RM=$(which rm) is still rm.
func (p *path) which(c command) result {
	operands := c.operands()
	if !p.captured || len(operands) == 0 {
		return p.either()
	}
	if !p.maybe() {
		return p.fail()
	}
	return p.printLine(anyString("...").Beneath(printed(operands[0].value)))
}

func (p *path) mktemp(c command) result {
	p.interruptible()
	if !p.maybe() {
		return p.fail()
	}
	made := sym.New(sym.Traits{Origin: sym.Temp, Label: "$(mktemp)"})
	name := sym.New(sym.Traits{Origin: sym.Temp, Label: "XXXXXX", Relative: true})
	dir, inDir := c.valueOf("-p", "--tmpdir")
	templates := c.operands()
	switch {
	case inDir && !p.isEmpty(dir.value):
		made = printed(dir.value).Beneath(name)
	case len(templates) > 0 && !c.has("-t", "-p", "--tmpdir"):
		made = sym.Concat(printed(templates[0].value).TrimRight("X"), name)
	}
	if c.has("-d", "--directory") {
		p.sawFolder(p.absolute(made))
	}
	return p.printLine(made)
}

// pathOperand returns the resolved first operand, if there is one.
func (p *path) pathOperand(c command) (sym.Value, bool) {
	operands := c.operands()
	if len(operands) == 0 {
		return nil, false
	}
	return printed(p.Resolve(operands[0].value)), true
}

func (p *path) dirname(c command) result {
	v, ok := p.pathOperand(c)
	if !ok {
		return p.fail()
	}
	trimmed := v.TrimRight("/")
	base, slash := trimmed.Base(), strings.LastIndexByte(trimmed.Flat(), '/')
	switch s := base.Lone(); {
	case s != nil && s.Search != nil:
		return p.printLine(trimmed.Slice(0, slash).Beneath(p.derived(base, "...")))
	case s != nil && slash < 0 && s.Origin == sym.Home:
		return p.printLine(sym.Lit("/home"))
	case s != nil && slash < 0 && !s.Relative:
		return p.printLine(p.derived(v, "$(dirname "+s.Label+")"))
	case slash > 0:
		return p.printLine(trimmed.Slice(0, slash))
	case v.IsAbsolute():
		return p.printLine(v.Slice(0, 1))
	}
	if v.Len() == 0 {
		why := blankName(v) + " may be empty, and dirname then gives the working directory"
		return p.printLine(sym.Concat(sym.Lit("."), sym.Mark(sym.Astray, sym.Cause{Name: blankName(v), At: c.at, Why: why, Certain: true})))
	}
	return p.printLine(sym.Lit("."))
}

func (p *path) basename(c command) result {
	v, ok := p.pathOperand(c)
	if !ok {
		return p.fail()
	}
	base := v.Base()
	if s := base.Head(); s != nil && (!s.Relative || s.Search != nil) {
		traits := p.traitsOf(base, "$(basename "+s.Label+")")
		traits.Relative = true
		base = p.unknown("basename of "+v.Identity(), traits)
	}
	if operands := c.operands(); len(operands) == 2 && base.Len() > operands[1].value.Len() {
		base = base.Slice(0, len(strings.TrimSuffix(base.Flat(), operands[1].flat())))
	}
	return p.printLine(base)
}

// realpath takes no part of the path to be a link, which is the only thing it can know by name.
func (p *path) realpath(c command) result {
	v, _ := p.pathOperand(c)
	if c.name != "realpath" && !c.has("-f", "-e", "-m", "--canonicalize") || c.has("--relative-to") {
		return p.external(c)
	}
	sure := c.has("-m") || isSurelyFolder(v) || v.From(sym.Script)
	if v.Len() == 0 || !sure && !p.decideExists(p.absolute(v)) {
		return p.fail()
	}
	return p.printLine(p.absolute(v))
}

func listing(origin sym.Origin, relative bool) sym.Value {
	return sym.New(sym.Traits{Origin: origin, Label: "...", Spaces: true, Relative: relative, Many: true, Listing: true})
}

func (p *path) ls(c command) result {
	if !p.maybe() {
		return p.either()
	}
	operands := c.operands()
	if !c.has("-d") && !slices.ContainsFunc(operands, func(f field) bool { return isMany(f.value) }) {
		return p.printLine(listing(sym.FileName, true))
	}
	for _, f := range operands {
		p.printLine(printed(f.value).Listing())
	}
	return p.succeed()
}

// plain prints one word that the machine supplies, such as a date.
func (p *path) plain(c command) result {
	traits := sym.Traits{Origin: sym.Plain, Label: "$(" + c.name + ")", Relative: true, Many: c.name == "seq"}
	if c.name == "seq" && p.sequence(c) {
		return p.succeed()
	}
	args := joined(c.args).value
	format := args.Flat()
	_, known := args.Known()
	mayBeInvalid := c.name == "date" && !known && c.has("-d", "--date")
	if mayBeInvalid && !p.maybe() {
		return p.fail()
	}
	ticks := slices.ContainsFunc([]string{"%s", "%S", "%N", "%T"}, func(unit string) bool { return strings.Contains(format, unit) })
	if ticks || slices.Contains([]string{"uuidgen", "wc", "seq", "expr"}, c.name) {
		return p.printLine(sym.New(traits))
	}
	traits.Spaces = c.name == "date" && !strings.Contains(format, "+") && !c.has("-I", "--iso-8601")
	return p.printLine(p.unknown(c.name+" "+args.Identity(), traits))
}

// sequence prints what seq LAST and seq FIRST LAST do, if that is known and short.
func (p *path) sequence(c command) bool {
	bounds := append([]string{"1"}, flats(c.args)...)
	first, err := strconv.ParseInt(bounds[max(len(bounds)-2, 0)], 10, 32)
	last, lastErr := strconv.ParseInt(bounds[len(bounds)-1], 10, 32)
	known := err == nil && lastErr == nil
	if !known || len(bounds) > 3 || last-first > maxSequence {
		return false
	}
	for n := first; n <= last; n++ {
		p.printLine(sym.Lit(strconv.FormatInt(n, 10)))
	}
	return true
}

func (p *path) grep(c command) result {
	operands := c.operands()
	if p.stdin == nil || len(operands) != 1 || c.has("-c", "-l", "-L", "-o", "-r", "-R", "-f") {
		p.interruptible()
		if !p.maybe() {
			return p.fail()
		}
		if !c.has("-q") {
			origin := sym.Outside
			if c.has("-l", "-L") {
				origin = sym.FileName
			}
			p.print(sym.Concat(listing(origin, false), sym.Lit(terminator(c))))
		}
		return p.succeed()
	}
	// A guard such as: echo "$name" | grep -q '^[a-z]*$'
	found := false
	lines := p.records(p.stdin, "\n")
	readsAsERE := !c.has("-i", "-F") && (c.has("-E") || !strings.Contains(operands[0].flat(), `\`))
	if readsAsERE && len(lines) == 1 && !isMany(lines[0]) {
		found = p.matchesRegexp(lines[0], p.text(operands[0].value)) != c.has("-v")
	} else {
		found = len(lines) > 0 && p.maybe()
	}
	if found && !c.has("-q") {
		p.print(p.stdin)
	}
	return p.finish(found)
}

func terminator(c command) string {
	if c.has("-z", "-Z", "--null", "--zero-terminated") {
		return nul
	}
	return "\n"
}

// filter runs a program that prints some form of its input. Unlike other programs, it
// may well succeed and print nothing.
func (p *path) filter(c command) result {
	selects := slices.Contains([]string{"cat", "sort", "uniq", "head", "tail", "tac", "shuf", "tee"}, c.name)
	operands := c.operands()
	readsFile := c.name != "tee" && len(operands) > 0 && operands[0].flat() != "-"
	if p.stdin == nil || selects && readsFile {
		p.interruptible()
		switch p.Trail.Fork(3) {
		case 0:
			return p.printLine(listing(sym.Outside, false))
		case 1:
			return p.fail()
		}
		return p.succeed()
	}
	input := p.Resolve(p.stdin)
	switch line := input.TrimRight("\n"); {
	case selects || line.Len() == 0:
		p.print(input)
	case c.name == "tr" && len(c.args) == 2 && spellsNUL(c.args[1].flat()):
		for _, record := range p.records(input, "\n") {
			p.print(sym.Concat(record, sym.Lit(nul)))
		}
	case c.name == "tr", c.name == "rev", c.name == "sed" && !c.has("-n"), p.maybe():
		traits := p.traitsOf(line, "$(... | "+c.name+")")
		traits.Spaces = traits.Spaces && (c.name != "tr" || !strings.Contains(joined(c.args).flat(), "  "))
		p.print(sym.Concat(p.unknown(c.name+joined(c.args).value.Identity()+line.Identity(), traits), sym.Lit(terminator(c))))
	}
	return p.succeed()
}

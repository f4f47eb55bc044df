package flow

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// programModel returns the model of a program, or nil. Those that matter only for
// their output have one only while something reads it.
func (in *interpreter) programModel(name string) model {
	switch cmp.Or(program.Destroyer(name), name) {
	case "rm":
		return (*execPath).rm
	case "mv":
		return (*execPath).mv
	case "shred", "unlink":
		return (*execPath).shred
	case "find":
		return (*execPath).find
	case "rsync":
		return (*execPath).rsync
	case "git":
		return (*execPath).git
	case "true", "false":
		return func(p *execPath, c command) result { return p.finish(c.name == "true") }
	case "echo":
		return (*execPath).echo
	case "printf":
		return (*execPath).printf
	case "[", "test":
		return (*execPath).testBuiltin
	case "ln":
		return (*execPath).ln
	case "parallel":
		return (*execPath).parallel
	case "mkdir", "install":
		return (*execPath).mkdir
	case "sh", "bash", "dash", "ash", "ksh", "mksh", "zsh":
		return (*execPath).shellCommand
	case "su", "ssh", "at", "batch":
		return (*execPath).remoteShell
	case "grep", "egrep", "fgrep":
		return (*execPath).grep
	}
	if !in.captured {
		return nil
	}
	switch name {
	case "pwd":
		return func(p *execPath, _ command) result { return p.printLine(p.get("PWD")) }
	case "which", "type":
		return (*execPath).which
	case "mktemp":
		return (*execPath).mktemp
	case "dirname":
		return (*execPath).dirname
	case "basename":
		return (*execPath).basename
	case "realpath", "readlink", "greadlink":
		return (*execPath).realpath
	case "ls":
		return (*execPath).ls
	case "date", "hostname", "whoami", "id", "uname", "arch", "nproc", "uuidgen", "wc", "seq", "expr":
		return (*execPath).printSystemValue
	case "cat", "sort", "uniq", "head", "tail", "tac", "shuf", "tee", "sed", "awk", "gawk", "cut", "tr", "rev", "jq", "yq", "comm":
		return (*execPath).filter
	}
	return nil
}

// which prints where a program is, so that RM=$(which rm) is still rm.
func (p *execPath) which(c command) result {
	operands := c.operands()
	if !p.captured || len(operands) == 0 {
		return p.either()
	}
	if !p.forkBool() {
		return p.fail()
	}
	return p.printLine(anyString("...").JoinPath(printed(operands[0].value)))
}

func (p *execPath) mktemp(c command) result {
	p.noteInterruptPoint()
	if !p.forkBool() {
		return p.fail()
	}
	made := sym.New(sym.Traits{Origin: sym.Temp, Label: "$(mktemp)"})
	name := sym.New(sym.Traits{Origin: sym.Temp, Label: "XXXXXX", Relative: true})
	dir, inDir := c.valueOf("-p", "--tmpdir")
	templates := c.operands()
	switch {
	case inDir && !p.decideEmpty(dir.value):
		made = printed(dir.value).JoinPath(name)
	case len(templates) > 0 && !c.has("-t", "-p", "--tmpdir"):
		made = sym.Concat(printed(templates[0].value).TrimRight("X"), name)
	}
	if c.has("-d", "--directory") {
		p.noteFolder(p.absolute(made))
	}
	return p.printLine(made)
}

// pathOperand returns the resolved first operand, if there is one.
func (p *execPath) pathOperand(c command) (sym.Value, bool) {
	operands := c.operands()
	if len(operands) == 0 {
		return nil, false
	}
	return printed(p.Resolve(operands[0].value)), true
}

func (p *execPath) dirname(c command) result {
	v, ok := p.pathOperand(c)
	if !ok {
		return p.fail()
	}
	trimmed := v.TrimRight("/")
	base, slash := trimmed.Base(), strings.LastIndexByte(trimmed.Flat(), '/')
	switch s := base.SoleSymbol(); {
	case s != nil && s.Search != nil:
		return p.printLine(trimmed.Slice(0, slash).JoinPath(p.derived(base, "...")))
	case s != nil && slash < 0 && s.Origin == sym.Home:
		return p.printLine(sym.Lit("/home"))
	case s != nil && slash < 0 && !s.Relative:
		return p.printLine(p.derived(v, "$(dirname "+s.Label+")"))
	case slash > 0:
		return p.printLine(trimmed.Slice(0, slash))
	case v.IsAbsolute():
		return p.printLine(v.Slice(0, 1))
	case v.Len() == 0:
		why := emptyName(v) + " may be empty, and dirname then gives the working directory"
		return p.printLine(wrongDir(sym.Lit("."), sym.Cause{Name: emptyName(v), At: c.at, Why: why, Certain: true}))
	}
	return p.printLine(sym.Lit("."))
}

func (p *execPath) basename(c command) result {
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
func (p *execPath) realpath(c command) result {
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

func (p *execPath) ls(c command) result {
	if !p.forkBool() {
		return p.either()
	}
	operands := c.operands()
	if !c.has("-d") && !slices.ContainsFunc(operands, func(f field) bool { return standsForMany(f.value) }) {
		return p.printLine(listing(sym.FileName, true))
	}
	for _, f := range operands {
		p.printLine(printed(f.value).Listing())
	}
	return p.succeed()
}

// printSystemValue prints one word that the machine supplies, such as a date.
func (p *execPath) printSystemValue(c command) result {
	traits := sym.Traits{Origin: sym.Plain, Label: "$(" + c.name + ")", Relative: true, Many: c.name == "seq"}
	if c.name == "seq" && p.printSequence(c) {
		return p.succeed()
	}
	args := joined(c.args).value
	format := args.Flat()
	_, known := args.Known()
	mayBeInvalid := c.name == "date" && !known && c.has("-d", "--date")
	if mayBeInvalid && !p.forkBool() {
		return p.fail()
	}
	ticks := slices.ContainsFunc([]string{"%s", "%S", "%N", "%T"}, func(unit string) bool { return strings.Contains(format, unit) })
	if ticks || slices.Contains([]string{"uuidgen", "wc", "seq", "expr"}, c.name) {
		return p.printLine(sym.New(traits))
	}
	traits.Spaces = c.name == "date" && !strings.Contains(format, "+") && !c.has("-I", "--iso-8601")
	return p.printLine(p.unknown(c.name+" "+args.Identity(), traits))
}

// printSequence prints what seq LAST and seq FIRST LAST do, if that is known and short.
func (p *execPath) printSequence(c command) bool {
	bounds := append([]string{"1"}, flatTexts(c.args)...)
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

func (p *execPath) grep(c command) result {
	args := c.parsed()
	operands := c.pick(args.Operands)
	if p.stdin == nil || len(operands) != 1 || args.Has("-c", "-l", "-L", "-o", "-r", "-R", "-f") {
		p.noteInterruptPoint()
		if !p.forkBool() {
			return p.fail()
		}
		if !args.Has("-q") {
			origin := sym.Outside
			if args.Has("-l", "-L") {
				origin = sym.FileName
			}
			p.print(sym.Concat(listing(origin, false), sym.Lit(terminator(c))))
		}
		return p.succeed()
	}
	// A guard such as: echo "$name" | grep -q '^[a-z]*$'
	found := false
	lines := p.records(p.stdin, "\n")
	readsAsERE := !args.Has("-i", "-F") && (args.Has("-E") || !strings.Contains(operands[0].flat(), `\`))
	if readsAsERE && len(lines) == 1 && !standsForMany(lines[0]) {
		found = p.decideRegexpMatch(lines[0], p.text(operands[0].value)) != args.Has("-v")
	} else {
		found = len(lines) > 0 && p.forkBool()
	}
	if found && !args.Has("-q") {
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
func (p *execPath) filter(c command) result {
	onlySelects := slices.Contains([]string{"cat", "sort", "uniq", "head", "tail", "tac", "shuf", "tee"}, c.name)
	operands := c.operands()
	readsFile := c.name != "tee" && len(operands) > 0 && operands[0].flat() != "-"
	if p.stdin == nil || onlySelects && readsFile {
		p.noteInterruptPoint()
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
	case onlySelects || line.Len() == 0:
		p.print(input)
	case c.name == "tr" && len(c.args) == 2 && spellsNUL(c.args[1].flat()):
		for _, record := range p.records(input, "\n") {
			p.print(sym.Concat(record, sym.Lit(nul)))
		}
	case c.name == "tr", c.name == "rev", c.name == "sed" && !c.has("-n"), p.forkBool():
		traits := p.traitsOf(line, "$(... | "+c.name+")")
		traits.Spaces = traits.Spaces && (c.name != "tr" || !strings.Contains(joined(c.args).flat(), "  "))
		p.print(sym.Concat(p.unknown(c.name+joined(c.args).value.Identity()+line.Identity(), traits), sym.Lit(terminator(c))))
	}
	return p.succeed()
}

// nul stands in for a NUL in a command's output, since sym.Hole is the real one.
const nul = "\x1e"

// unescape reads the escapes of known text that is printed, and reports a \c.
func unescape(text string, set shellword.Escapes) (out string, stopped bool) {
	u := shellword.Unescape(text, set)
	return strings.ReplaceAll(u.Text, "\x00", nul), u.Stopped
}

func spellsNUL(word string) bool {
	return word != sym.Hole && shellword.Unescape(word, shellword.PrintfFormat).Text == "\x00"
}

// wholeEscapes moves an escape that quoting has cut in two, as in "\033", into one piece.
func wholeEscapes(v sym.Value) sym.Value {
	v = slices.Clone(v)
	for i := 1; i < len(v); i++ {
		if v[i-1].Kind != sym.Text || v[i].Kind != sym.Text {
			continue
		}
		text := v[i-1].Text
		head := strings.TrimRight(text, "0123456789abcdefABCDEFxuU")
		backslashes := len(head) - len(strings.TrimRight(head, `\`))
		if backslashes%2 == 1 && len(text)-len(head) < len("U12345678") {
			v[i-1].Text, v[i].Text = head[:len(head)-1], text[len(head)-1:]+v[i].Text
		}
	}
	return v
}

// unescapeValue is unescape for the known parts of a value.
func unescapeValue(v sym.Value, set shellword.Escapes) (out sym.Value, stopped bool) {
	out = wholeEscapes(v)
	for i, piece := range out {
		if piece.Kind == sym.Text {
			out[i].Text, stopped = unescape(piece.Text, set)
		}
		if stopped {
			return out[:i+1], true
		}
	}
	return out, false
}

func (p *execPath) echo(c command) result {
	args, end, escapes := c.args, "\n", false
	for ; len(args) > 0; args = args[1:] {
		word := args[0].flat()
		if !program.IsOption(word) || strings.Trim(word[1:], "neE") != "" {
			break
		}
		if strings.Contains(word, "n") {
			end = ""
		}
		if last := strings.LastIndexAny(word, "eE"); last >= 0 {
			escapes = word[last] == 'e'
		}
	}
	v, stopped := printed(joined(args).value), false
	if p.dialect == "sh" {
		v, stopped = unescapeValue(v, shellword.PrintfB)
	} else if escapes {
		v, stopped = unescapeValue(v, shellword.Echo)
	}
	if stopped {
		end = ""
	}
	p.print(append(v, sym.Piece{Text: end}))
	return p.succeed()
}

// printed returns a word as output. Whether it was split on the way no longer shows there.
func printed(v sym.Value) sym.Value { return v.Without(sym.Split) }

func (p *execPath) printf(c command) result {
	args, variable := c.args, ""
	if len(args) > 2 && args[0].flat() == "-v" {
		variable, args = args[1].flat(), args[2:]
	}
	if len(args) > 1 && args[0].flat() == "--" {
		args = args[1:]
	}
	if len(args) == 0 || !p.captured && variable == "" {
		return p.succeed()
	}
	format, values := wholeEscapes(p.Resolve(args[0].value)), args[1:]
	var out sym.Value
	for left := -1; len(values) != left && (left < 0 || len(values) > 0); {
		left = len(values)
		out, values = p.format(out, format, values)
	}
	if syntax.ValidName(variable) {
		p.setScalar(variable, out, c.at)
	} else {
		p.print(out)
	}
	return p.succeed()
}

// format applies printf's format once, and returns the values left over.
func (p *execPath) format(out, format sym.Value, values []field) (sym.Value, []field) {
	for _, piece := range format {
		if piece.Kind != sym.Text {
			out = append(out, piece)
			continue
		}
		for text := piece.Text; text != "" && p.spend(1); {
			before, spec, _ := strings.Cut(text, "%")
			before, _ = unescape(before, shellword.PrintfFormat)
			out = append(out, sym.Piece{Text: before, At: piece.At})
			verb := strings.TrimLeft(spec, "-+ #.0123456789")
			if verb == "" {
				break
			}
			text = verb[1:]
			var v sym.Value
			if verb[0] != '%' && len(values) > 0 {
				v, values = printed(values[0].value), values[1:]
			}
			stopped := false
			switch _, err := strconv.Atoi(v.Flat()); {
			case verb[0] == '%':
				v = sym.Lit("%")
			case verb[0] == 'q':
				v = shellQuoted(v)
			case verb[0] == 'b':
				v, stopped = unescapeValue(v, shellword.PrintfB)
			case verb[0] == 's':
				v = v.Listing()
			case err != nil || verb != spec:
				v = p.unknown("%"+spec+v.Identity(), numberTraits(false))
			}
			out = append(out, v...)
			if stopped {
				return out, nil
			}
		}
	}
	return out, values
}

// joined makes one field of several, with spaces between.
func joined(fields []field) (all field) {
	for i, f := range fields {
		if i == 0 {
			all = f.with(nil)
		} else {
			all.value = append(all.value, sym.Piece{Text: " "})
		}
		all.value, all.end = append(all.value, f.value...), f.end
	}
	return all
}

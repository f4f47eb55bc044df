package flow

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/parse/argv"
)

// destroyer returns the model of a program that can destroy files, or nil.
func destroyer(name string) model {
	switch program.Destroyer(name) {
	case "rm":
		return (*path).rm
	case "mv":
		return (*path).mv
	case "shred", "unlink":
		return (*path).shred
	case "find":
		return (*path).find
	case "rsync":
		return (*path).rsync
	case "git":
		return (*path).git
	}
	return nil
}

// report hands the observer a target for each value of an operand. Target.Path is the operand.
func (p *path) report(t Target) {
	p.targets++
	t.NoUnset = p.surely(p.from, "nounset")
	p.aside(func(q *path) {
		operand, target := q.Resolve(t.Path), t
		valid := operand.Len() > 0 && operand.Len() <= maxPath
		if !valid || t.Tool == "rm" && !removable(operand) {
			return
		}
		target.Path = q.physical(q.absolute(operand), strings.HasSuffix(operand.Flat(), "/"))
		// What the caller supplies may be absolute, but in a script that has chosen its folder it rarely is.
		head := operand.Head()
		supplied := head != nil && head.Origin == sym.Input && !head.Relative
		if supplied && operand.Find(sym.Blank) == nil {
			if dir, known := q.Resolve(q.get("PWD")).Known(); known && dir != "/" {
				target.Path = sym.Lit(dir).Beneath(operand).Clean()
			}
		}
		for i, piece := range target.Path {
			if piece.Kind != sym.Unknown {
				continue
			}
			for _, other := range q.Facts.RuledOut(piece.Sym) {
				target.Except = append(target.Except, sym.Concat(target.Path[:i], other).Flat())
			}
		}
		if q.live() && q.spend(20+len(target.Path)) && target.Path.Len() <= 2*maxPath {
			q.observer.Target(target)
		}
	})
}

func (p *path) flaw(site Site, name rule.Name, severity rule.Severity, message, fix string) {
	if p.live() {
		p.observer.Flaw(Flaw{site, name, severity, message, fix})
	}
}

// arguments reads the arguments of rm or mv, and returns the fields that are operands.
func (p *path) arguments(tool string, c command) (argv.Command, []field) {
	words := flats(c.args)
	for i, f := range c.args {
		if words[i] == sym.Hole && f.value[0].Kind == sym.Choice && f.value[0].Sym.MayBeOption() {
			words[i] = p.text(f.value)
		}
		words[i] = strings.TrimSuffix(words[i], "\r")
	}
	cmd := argv.Parse(tool, words, nil)
	if bsd := argv.ParseBSD(tool, words); len(cmd.Unknown) > 0 && len(bsd.Unknown) == 0 {
		cmd = bsd
	}
	// Operands keep their order. Pairing them from the end passes over an option's value of the same text.
	operands := make([]field, len(cmd.Operands))
	n := len(operands)
	for i, word := range slices.Backward(words) {
		isTargetDir := i > 0 && cmd.TargetDir != "" && words[i-1] == "-t"
		if !isTargetDir && n > 0 && word == cmd.Operands[n-1] {
			n--
			operands[n] = c.args[i].with(c.args[i].value.TrimRight("\r"))
		}
	}
	return cmd, operands[n:]
}

// removable reports false for the operands that rm refuses: those that end in . or ..
func removable(operand sym.Value) bool {
	return !isDots(operand.Base().Flat())
}

func (p *path) rm(c command) result {
	cmd, operands := p.arguments("rm", c)
	if cmd.Info {
		return p.succeed()
	}
	for i, f := range operands {
		t := Target{Site: c.site(f), Tool: "rm", Path: f.value, Recursive: cmd.Recursive}
		if i+1 < len(operands) && operands[i+1].at != f.at {
			t.Spilled = p.checkSpace(c, f, operands[i+1], cmd.Recursive)
		}
		p.report(t)
	}
	return p.either()
}

// checkSpace looks for a space inside what was meant as one path. It reports the cases
// that are wrong on any machine, and returns whether the operands at least look that way.
func (p *path) checkSpace(c command, first, second field, recursive bool) bool {
	a, b := asPattern(first.value, nil), asPattern(second.value, nil)
	if a == "" || b == "" || second.value.Find(sym.Parent) != nil {
		return false
	}
	relative := b[0] != 0 && b[0] != '/'
	rooted := a[0] == 0 || a[0] == '/'
	capital := func(name string) bool { return name != "" && unicode.IsUpper(rune(name[0])) }
	top, _, _ := strings.Cut(b[1:], "/")
	starFirst := a == "*" && relative && b[0] != '.'
	treeThenName := recursive && rooted && relative
	continuesName := capital(b) || unicode.IsDigit(rune(b[0]))
	var message string
	switch {
	case b == "*" && a[0] != '.', starFirst:
		message = "the * stands alone, so it matches everything in the working directory"
	case strings.HasSuffix(a, "*") && isExtension(b):
		message = "a space parts the * from " + b + ", so it matches every name"
	case treeThenName && strings.HasSuffix(a, "/"):
		message = "a space follows the slash, so the whole folder is removed"
	case treeThenName && capital(first.value.Base().Flat()) && continuesName:
		message = "the space in this name is not quoted, so its two halves are removed"
	case b[0] != '/' || atRoot(top):
		return false
	case recursive && !strings.HasPrefix(a, "/"+top) && areHalves(a, b):
		message = "a space seems to cut the path " + a + b + " in two, so all of " + a + " is removed"
	default:
		return true
	}
	p.flaw(c.site(first), rule.StraySpace, rule.Warning, message, "Remove or quote the space. If two paths are meant, give each its own command.")
	return false
}

// areHalves reports whether two paths look like one that is cut near its root.
func areHalves(a, b string) bool {
	if a[0] != '/' || atRoot(a[1:]) || strings.ContainsAny(a+b, "*"+sym.Hole) {
		return false
	}
	depthA, depthB := strings.Count(a, "/"), strings.Count(b, "/")
	return depthA <= 2 && (depthA == 1) != (depthB == 1)
}

func isExtension(word string) bool {
	name, dotted := strings.CutPrefix(word, ".")
	hidden := []string{"bzr", "deps", "eggs", "env", "git", "hg", "idea", "libs", "lock", "m2", "next", "nox", "npm", "nuxt", "pc", "ssh", "svn", "tox", "venv"}
	short := dotted && name != "" && len(name) <= 4
	isPunctuation := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return short && !slices.Contains(hidden, name) && !strings.ContainsFunc(name, isPunctuation)
}

func (p *path) shred(c command) result {
	for _, f := range c.operands() {
		p.report(Target{Site: c.site(f), Tool: c.name, Path: f.value})
	}
	return p.either()
}

func (p *path) git(c command) result {
	call, entry := program.ParseGit(flats(c.args)), p.from
	for _, f := range c.pick(call.Dirs) {
		if dir := p.Resolve(f.value); dir.Len() > 0 {
			p.set("PWD", p.absolute(dir))
		} else {
			why := blankName(dir) + ` may be empty, and git -C "" stays where it is`
			p.set("PWD", sym.Concat(p.get("PWD"), sym.Mark(sym.Astray, sym.Cause{At: c.at, Why: why, Certain: true})))
		}
	}
	if call.Subcommand == len(c.args) || c.args[call.Subcommand].flat() != "clean" {
		return p.restore(p.external(c), entry, "PWD")
	}
	paths := c.pick(call.Paths)
	if len(paths) == 0 {
		paths = []field{c.args[call.Subcommand].with(sym.Lit("."))}
	}
	for _, f := range paths {
		if call.Cleans {
			p.report(Target{Site: c.site(f), Tool: "git clean", Path: contents(f.value), Recursive: true})
		}
	}
	return p.restore(p.either(), entry, "PWD")
}

// contents returns the path of all that is in a folder.
func contents(dir sym.Value) sym.Value { return dir.Beneath(wildcard("*")) }

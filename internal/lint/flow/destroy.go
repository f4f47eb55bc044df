package flow

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/parse/argv"
)

// report hands the observer a target for each value of an operand. Target.Path is the operand.
func (p *execPath) report(t Target) {
	p.targets++
	t.NoUnset = p.optionAlwaysOn(p.from, "nounset")
	p.exploreSeparately(func(q *execPath) {
		operand, target := q.Resolve(t.Path), t
		valid := operand.Len() > 0 && operand.Len() <= maxPath
		if !valid || t.Tool == "rm" && !removable(operand) {
			return
		}
		target.Path = q.followLinks(q.absolute(operand), strings.HasSuffix(operand.Flat(), "/"))
		// What the caller supplies may be absolute, but in a script that has chosen its folder it rarely is.
		head := operand.Head()
		supplied := head != nil && head.Origin == sym.Input && !head.Relative
		if supplied && operand.Find(sym.Empty) == nil {
			if dir, known := q.Resolve(q.get("PWD")).Known(); known && dir != "/" {
				target.Path = sym.Lit(dir).JoinPath(operand).Clean()
			}
		}
		if t.To != nil {
			target.To = q.absolute(t.To)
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

func (p *execPath) flaw(site Site, name rule.Name, severity rule.Severity, message, fix string) {
	if p.live() {
		p.observer.Flaw(Flaw{site, name, severity, message, fix})
	}
}

// arguments reads the arguments of rm or mv, and returns the fields that are operands.
func (p *execPath) arguments(tool string, c command) (argv.Command, []field) {
	words := flatTexts(c.args)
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

func (p *execPath) rm(c command) result {
	cmd, operands := p.arguments("rm", c)
	if cmd.Info {
		return p.succeed()
	}
	for i, f := range operands {
		t := Target{Site: c.site(f), Tool: "rm", Path: f.value, Recursive: cmd.Recursive}
		if i+1 < len(operands) && operands[i+1].at != f.at {
			t.CutBySpace = p.checkSpace(c, f, operands[i+1], cmd.Recursive)
		}
		p.report(t)
	}
	return p.either()
}

// checkSpace looks for a space inside what was meant as one path. It reports the cases
// that are wrong on any machine, and returns whether the operands at least look that way.
func (p *execPath) checkSpace(c command, first, second field, recursive bool) bool {
	a, b := first.value.Glob(nil), second.value.Glob(nil)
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

func (p *execPath) shred(c command) result {
	for _, f := range c.operands() {
		p.report(Target{Site: c.site(f), Tool: c.name, Path: f.value})
	}
	return p.either()
}

func (p *execPath) git(c command) result {
	call, entry := program.ParseGit(flatTexts(c.args)), p.from
	for _, f := range c.pick(call.Dirs) {
		if dir := p.Resolve(f.value); dir.Len() > 0 {
			p.set("PWD", p.absolute(dir))
		} else {
			why := emptyName(dir) + ` may be empty, and git -C "" stays where it is`
			p.set("PWD", wrongDir(p.get("PWD"), sym.Cause{At: c.at, Why: why, Certain: true}))
		}
	}
	if call.Subcommand == len(c.args) || c.args[call.Subcommand].flat() != "clean" {
		return p.restore(p.external(c), entry, "PWD")
	}
	paths := c.pick(call.Paths)
	if len(paths) == 0 {
		paths = []field{c.args[call.Subcommand].with(sym.Lit("."))}
	}
	if call.Cleans {
		for _, f := range paths {
			p.report(Target{Site: c.site(f), Tool: "git clean", Path: contents(f.value), Recursive: true})
		}
	}
	return p.restore(p.either(), entry, "PWD")
}

// contents returns the path of all that is in a folder.
func contents(dir sym.Value) sym.Value { return dir.JoinPath(wildcard("*")) }

func (p *execPath) mv(c command) result {
	cmd, sources := p.arguments("mv", c)
	if cmd.Info || len(sources) == 0 {
		return p.either()
	}
	dest, intoFolder := c.valueOf("-t", "--target-directory")
	intoFolder = intoFolder && cmd.TargetDir != ""
	if !intoFolder {
		last := len(sources) - 1
		// A pattern that matches ".." has two fields.
		for last > 0 && sources[last].value.Find(sym.Parent) != nil {
			last--
		}
		sources, dest = sources[:last], sources[last]
	}
	replaces := cmd.Update < argv.UpdateNone && cmd.Prompt != argv.PromptAlways && cmd.Backup != argv.BackupNumbered
	missing := replaces && !intoFolder && p.reportMissingDestination(c, sources, dest)
	if replaces && !missing && len(sources) == 1 {
		p.checkDestination(c, sources[0], dest, intoFolder, cmd.NoTargetDir)
	}
	for _, f := range sources {
		p.noteUse(f.value)
		p.report(Target{Site: c.site(f), Tool: "mv", Action: Move, Path: f.value, To: dest.value, Recursive: true})
	}
	return p.either()
}

// reportMissingDestination reports an mv whose last operand was meant as a source.
func (p *execPath) reportMissingDestination(c command, sources []field, last field) bool {
	end := c.written[len(c.written)-1]
	switch {
	case end.vanished && (len(sources) > 0 || last.matched):
		p.flaw(c.site(end), rule.MvClobber, rule.Error,
			emptyName(end.value)+" may be empty, and mv then takes the last file for the destination and overwrites it", `Quote the destination, as in "${dest:?}/".`)
	case len(sources) == 0 && last.matched:
		p.flaw(c.site(last), rule.MvClobber, rule.Error, "there is no destination, so if the pattern matches two files the first overwrites the second", "Name the destination.")
	default:
		return false
	}
	return true
}

func (p *execPath) isFolder(v sym.Value) bool {
	key := pathKey(p.absolute(v))
	bySpelling := strings.HasSuffix(v.Flat(), "/") || !removable(v) || isSurelyFolder(v)
	standard := key[0] == '/' && atRoot(key[1:])
	return bySpelling || standard || p.knows(factCreated+key)
}

// checkDestination looks for an earlier file that was moved to the same name, and is now lost.
func (p *execPath) checkDestination(c command, source, dest field, intoFolder, neverFolder bool) {
	to, from := p.Resolve(dest.value), p.absolute(source.value)
	if to.Len() == 0 {
		return
	}
	message := "several files are moved to " + to.Show() + ", and nothing here makes sure that it is a folder; if it is not, each file overwrites the last"
	fix := "Create the folder first and end its name with a slash, or use mv -n."
	intoFolder = intoFolder || !neverFolder && p.isFolder(to)
	if intoFolder {
		name := from.Base()
		if s := name.SoleSymbol(); s != nil && s.Search != nil && !strings.ContainsAny(s.Label, "*?[/") {
			name = sym.Lit(s.Label)
		}
		to = to.JoinPath(name)
	}
	named := neverFolder || strings.Contains(to.Base().Flat(), ".")
	if named && !intoFolder {
		p.report(Target{Site: c.site(dest), Tool: "mv", Action: Overwrite, Path: to})
	}
	if named || intoFolder {
		message, fix = "several files are moved to the one name "+to.Show()+", so each overwrites the last", "Give each a name of its own, or use mv -n."
	}
	// Renaming a temporary file, or name.new to name, is how a file is updated.
	key, moved := pathKey(p.absolute(to)), pathKey(from)
	update := from.From(sym.Temp) || strings.HasPrefix(moved, key) || strings.HasPrefix(key, moved)
	cause := to.Find(sym.Empty)
	destUncertain := cause != nil && !cause.Unset
	sourceUncertain := from.Find(sym.Empty) != nil || from.Find(sym.WrongDir) != nil
	if update || destUncertain || sourceUncertain {
		return
	}
	// Two commands that name one file mean to replace it. Only a name that may be a folder's is in doubt.
	site := strconv.Itoa(c.at) + " "
	earlier := p.text(p.get(slotMoved + key))
	heldAnother := earlier != "" && !strings.HasSuffix(earlier, " "+moved)
	mayBeFolder := !named && !intoFolder
	if heldAnother && (strings.HasPrefix(earlier, site) || mayBeFolder) {
		p.flaw(c.site(dest), rule.MvClobber, rule.Warning, message, fix)
	}
	p.moves = true
	p.set(slotMoved+key, sym.Lit(site+moved))
}

// noteUse notes that a command has had a chance to deal with what was last moved to a path.
func (p *execPath) noteUse(v sym.Value) {
	if p.moves && v.Len() > 0 {
		p.forget(slotMoved + p.keyOf(v))
	}
}

func (p *execPath) rsync(c command) result {
	call, copies := program.ParseRsync(flatTexts(c.args))
	if !copies {
		return p.external(c)
	}
	dest := c.args[call.Destination]
	for _, f := range c.pick(call.Sources) {
		p.exploreSeparately(func(q *execPath) {
			from, to := q.rsyncPath(f.value), q.rsyncPath(dest.value)
			if from.Len() == 0 || to.Len() == 0 {
				return
			}
			if call.RemovesSources {
				q.report(Target{Site: c.site(f), Tool: "rsync --remove-source-files", Path: contents(from), Recursive: true})
			}
			if !call.Deletes {
				return
			}
			// Without a slash at its end, the source is mirrored as a folder inside the destination.
			if !strings.HasSuffix(from.Flat(), "/") && removable(from) {
				name := from.Base()
				if name.IsAbsolute() {
					name = sym.New(sym.Traits{Origin: sym.Plain, Label: "...", Relative: true})
				}
				to = to.JoinPath(name.Without(sym.Empty).Without(sym.Split))
			}
			q.report(Target{Site: c.site(dest), Tool: "rsync --delete", Path: contents(to), Recursive: true})
			q.report(Target{Site: c.site(f), Tool: "rsync --delete", Action: Mirror, Path: from, Recursive: true})
		})
	}
	return p.either()
}

// rsyncPath resolves one of rsync's operands, and takes the host off it.
func (p *execPath) rsyncPath(v sym.Value) sym.Value {
	v = p.Resolve(v)
	host, rest, remote := strings.Cut(v.Flat(), ":")
	switch {
	case !remote || strings.Contains(host, "/"):
		return v
	case strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "//"):
		return nil // a daemon's module
	}
	v = v.Slice(len(host)+1, v.Len())
	if v.IsAbsolute() {
		return v
	}
	return p.get("HOME").JoinPath(v)
}

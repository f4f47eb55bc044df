package flow

import (
	"math"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// absolute resolves a path, and joins it to the working directory.
func (p *execPath) absolute(v sym.Value) sym.Value {
	v = p.Resolve(v)
	if !v.IsAbsolute() {
		v = p.Resolve(p.get("PWD")).JoinPath(v)
	}
	p.spend(len(v) / 4)
	return v.Clean()
}

// pathKey is the same for two absolute paths that are sure to be the same.
func pathKey(abs sym.Value) string { return abs.Without(sym.Empty).Clean().Identity() }

// atRoot reports whether most machines have an entry of this name in /.
func atRoot(name string) bool {
	return slices.Contains([]string{"", "bin", "boot", "dev", "etc", "home", "lib", "lib64", "media", "mnt", "opt", "proc",
		"root", "run", "sbin", "srv", "sys", "tmp", "usr", "var"}, name)
}

// cannotExist reports a path that is empty, or that an empty variable has moved to / under
// a name not found there. It is why [ -e "$dir/marker" ] guards $dir and [ -d "$dir/" ] does not.
func cannotExist(v sym.Value) bool {
	parts := v.Fields("/")
	if len(parts) < 2 || parts[0].Len() > 0 || parts[0].Find(sym.Empty) == nil {
		return v.Len() == 0
	}
	name, known := parts[1].Known()
	return known && !isDots(name) && !atRoot(name)
}

func isDots(name string) bool { return name == "." || name == ".." }

// isSurelyFolder reports the paths that are a folder on any machine.
func isSurelyFolder(v sym.Value) bool {
	if s := v.TrimRight("/").SoleSymbol(); s != nil {
		return s.Origin == sym.Home || s.Origin == sym.Start
	}
	return v.Len() > 0 && !slices.ContainsFunc(strings.Split(v.Flat(), "/"), func(name string) bool { return name != "" && !isDots(name) })
}

// decideExists decides whether there is a folder at a path.
func (p *execPath) decideExists(abs sym.Value) bool {
	return p.knows(factExists+pathKey(abs)) || p.forkBool()
}

// noteFolder records that a folder exists.
func (p *execPath) noteFolder(abs sym.Value) {
	p.learn(factExists + pathKey(abs))
	p.learn(factCreated + pathKey(abs))
}

// learnFolder records, under a prefix, a folder and those above it.
func (p *execPath) learnFolder(prefix string, abs sym.Value) {
	key := pathKey(abs)
	for range 4 {
		p.learn(prefix + key)
		key = key[:max(strings.LastIndexByte(key, '/'), 0)]
		if key == "" {
			return
		}
	}
}

const (
	factExists  = "folder " // it was seen to exist
	factCreated = "made "   // that, or mkdir was run for it, perhaps in vain
)

// cd carries out cd and pushd.
func (p *execPath) cd(c command) result {
	here, operands := p.get("PWD"), c.operands()
	if c.name == "pushd" {
		// Even a pushd that fails is undone by its popd, in effect.
		p.set(slotDirs, sym.Concat(item("", here), p.get(slotDirs)))
	}
	previous := p.get("OLDPWD")
	p.set("OLDPWD", here)
	if len(operands) == 0 {
		home := p.get("HOME")
		if i := slices.IndexFunc(c.written, func(f field) bool { return f.vanished }); i >= 0 {
			why := emptyName(c.written[i].value) + " may be empty, and " + c.name + " then leaves for the home folder"
			home = wrongDir(home, sym.Cause{At: c.at, Why: why, Certain: true})
		}
		p.set("PWD", home)
		return p.succeed()
	}
	to := p.Resolve(operands[0].value).Without(sym.Split)
	switch {
	case to.Len() == 0:
		why := emptyName(to) + " may be empty, and " + c.name + ` "" succeeds without moving`
		p.set("PWD", wrongDir(here, sym.Cause{At: c.at, Why: why, Certain: true}))
		return p.succeed()
	case to.Flat() == "-":
		p.set("PWD", previous)
		return p.succeed()
	}
	abs := p.absolute(to)
	if cannotExist(to) || !isSurelyFolder(to) && !p.decideExists(abs) {
		why := c.name + " may fail, and nothing stops the script then"
		p.set("PWD", wrongDir(here, sym.Cause{At: c.at, Why: why, Unlikely: to.From(sym.Script)}))
		return p.fail()
	}
	p.set("PWD", abs)
	p.noteFolder(abs)
	return p.succeed()
}

// wrongDir marks a folder as not the one that the script's author meant.
func wrongDir(dir sym.Value, cause sym.Cause) sym.Value {
	return sym.Concat(dir, sym.Mark(sym.WrongDir, cause))
}

func emptyName(v sym.Value) string {
	if cause := v.Find(sym.Empty); cause != nil && cause.Name != "" {
		return cause.Name
	}
	return "a value"
}

func (p *execPath) popd(command) result {
	dirs := p.array(p.get(slotDirs))
	if len(dirs.values) == 0 {
		return p.fail()
	}
	p.set("PWD", dirs.values[0])
	p.set(slotDirs, dirs.from(1).value())
	return p.succeed()
}

func (p *execPath) mkdir(c command) result {
	if c.name == "install" && !c.has("-d", "--directory") {
		return p.either()
	}
	p.noteInterruptPoint()
	made := p.forkBool()
	for _, f := range c.operands() {
		v := p.Resolve(f.value)
		if v.Len() == 0 {
			return p.fail()
		}
		abs := p.absolute(v)
		p.learnFolder(factCreated, abs)
		if made {
			p.learnFolder(factExists, abs)
		}
	}
	return p.finish(made)
}

// What a script itself puts on the disk is followed as far as it bears on deleting:
// a script or a list of names that it writes, and a link that it makes.
const (
	slotFile = "-file " // and a path; the value is what the file holds
	slotLink = "-link " // and a path; the value is where the link leads
	// processFile is the name that <(...) expands to.
	processFile = "/dev/fd/63"
)

// keyOf returns the pathKey of a path, by the first of its values and without forking.
func (p *execPath) keyOf(v sym.Value) string {
	r := sym.Resolver{Trail: &sym.Trail{}, Facts: p.Facts}
	v = r.Resolve(v)
	if !v.IsAbsolute() {
		v = r.Resolve(p.get("PWD")).JoinPath(v)
	}
	p.spend(r.Work + len(v)/4)
	return pathKey(v)
}

// contentsOf returns what the script has written to a file, or nil.
func (p *execPath) contentsOf(name sym.Value) sym.Value {
	if !p.writes {
		return nil
	}
	if v := p.Resolve(p.get(slotFile + p.keyOf(name))); len(v) > 0 {
		return v
	}
	return nil
}

func (p *execPath) write(name, contents sym.Value) {
	p.writes = true
	p.set(slotFile+p.keyOf(name), contents)
}

// fileCode returns a file's contents as code, which is reported where its text stands.
func (p *execPath) fileCode(c command, name sym.Value) (field, bool) {
	v := p.contentsOf(name)
	return codeField(v, c.at, 0, math.MaxInt), v != nil
}

// savedTo returns the word naming the file in which a statement saves a here-document
// or a search, or nil. Other output is too likely to be changed before it is read.
func savedTo(stmt *syntax.Stmt) *syntax.Word {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	i := slices.IndexFunc(stmt.Redirs, func(r *syntax.Redirect) bool { return r.Op == syntax.RdrOut && isOutput(r) })
	if i < 0 || strings.HasPrefix(stmt.Redirs[i].Word.Lit(), "/dev/") {
		return nil
	}
	document := slices.ContainsFunc(stmt.Redirs, func(r *syntax.Redirect) bool { return r.Hdoc != nil && NamesTool(joinedText(r.Hdoc.Parts)) })
	if name := call.Args[0].Lit(); name == "find" || name == "cat" && document {
		return stmt.Redirs[i].Word
	}
	return nil
}

// runSavingOutput runs a command whose output goes to a file.
func (in *interpreter) runSavingOutput(cmd syntax.Command, name *syntax.Word, st *state) result {
	defer in.restoreScope(in.scope)
	in.captured = true
	save := func(p *execPath) { p.write(p.word(name), p.get(slotOutput)) }
	r := in.command(cmd, in.rebind(st, slotOutput, nil))
	return in.restore(r.each(func(end *state) *state { return in.apply(end, save) }), st, slotOutput)
}

func (p *execPath) ln(c command) result {
	if operands := c.operands(); len(operands) == 2 && c.has("-s", "--symbolic") {
		if to := p.Resolve(operands[0].value); strings.HasPrefix(to.Flat(), "/") && !p.isFolder(p.Resolve(operands[1].value)) {
			p.links = true
			p.set(slotLink+p.keyOf(operands[1].value), to)
		}
	}
	return p.either()
}

// followLinks follows the script's own links in an absolute path. The last
// component counts only if it is entered, as by a slash at the end.
func (p *execPath) followLinks(abs sym.Value, entered bool) sym.Value {
	flat := abs.Flat()
	for end := len(flat); end > 0 && p.links; end = strings.LastIndexByte(flat[:end], '/') {
		if end == len(flat) && !entered {
			continue
		}
		if to := p.Resolve(p.get(slotLink + pathKey(abs.Slice(0, end)))); to.Len() > 0 {
			return sym.Concat(to, abs.Slice(end, len(flat))).Clean()
		}
	}
	return abs
}

func isOnDisk(slot string) bool {
	return strings.HasPrefix(slot, slotFile) || strings.HasPrefix(slot, slotLink) || strings.HasPrefix(slot, slotMoved)
}

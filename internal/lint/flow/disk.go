package flow

import (
	"math"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// What a script itself puts on the disk is followed as far as it bears on deleting:
// a script or a list of names that it writes, and a link that it makes.
const (
	slotFile = "-file " // and a path; the value is what the file holds
	slotLink = "-link " // and a path; the value is where the link leads
	// processFile is the name that <(...) expands to.
	processFile = "/dev/fd/63"
)

// keyOf returns the pathKey of a path, by the first of its values and without forking.
func (p *path) keyOf(v sym.Value) string {
	r := sym.Resolver{Trail: &sym.Trail{}, Facts: p.Facts}
	v = r.Resolve(v)
	if !v.IsAbsolute() {
		v = r.Resolve(p.get("PWD")).Beneath(v)
	}
	p.spend(r.Work + len(v)/4)
	return pathKey(v)
}

// contentsOf returns what the script has written to a file, or nil.
func (p *path) contentsOf(name sym.Value) sym.Value {
	if !p.writes {
		return nil
	}
	if v := p.Resolve(p.get(slotFile + p.keyOf(name))); len(v) > 0 {
		return v
	}
	return nil
}

func (p *path) write(name, contents sym.Value) {
	p.writes = true
	p.set(slotFile+p.keyOf(name), contents)
}

// fileCode returns a file's contents as code, which is reported where its text stands.
func (p *path) fileCode(c command, name sym.Value) (field, bool) {
	v := p.contentsOf(name)
	return spanning(v, c.at, 0, math.MaxInt), v != nil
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

// saving runs a command whose output goes to a file.
func (in *interpreter) saving(name *syntax.Word, st *state, run func(*state) result) result {
	r := in.within(func(s *scope) { s.captured = true }, func() result { return run(in.rebind(st, slotOutput, nil)) })
	return in.restore(r.each(func(end *state) *state {
		return in.explore(end, func(p *path) result {
			p.write(p.word(name), p.get(slotOutput))
			return p.succeed()
		}).ok
	}), st, slotOutput)
}

func (p *path) ln(c command) result {
	if operands := c.operands(); len(operands) == 2 && c.has("-s", "--symbolic") {
		if to := p.Resolve(operands[0].value); strings.HasPrefix(to.Flat(), "/") && !p.isFolder(p.Resolve(operands[1].value)) {
			p.links = true
			p.set(slotLink+p.keyOf(operands[1].value), to)
		}
	}
	return p.either()
}

// physical follows the script's own links in an absolute path. The last
// component counts only if it is entered, as by a slash at the end.
func (p *path) physical(abs sym.Value, entered bool) sym.Value {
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

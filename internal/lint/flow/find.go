package flow

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// A findFilter is one way for a file to get through the tests of a find expression.
type findFilter struct {
	tail      string // the pattern that the end of its path matches
	onlyEmpty bool
	spared    string // the patterns of the folders that it cannot be in, one a line
}

const maxFindFilters = 16

// A search is one run of find.
type search struct {
	*execPath
	c                  command
	starts             []field
	minDepth, maxDepth int
	after              *state                          // once the commands so far have run
	destructive        map[*program.FindNode]bool      // the actions that were seen to destroy
	widenedBy          map[*program.FindNode]sym.Value // the patterns that an empty variable makes match everything
	printed            sym.Value
	prunes             bool
}

func (s *search) args(n *program.FindNode) []field { return s.c.args[n.Index+1:][:n.NumArgs] }

func (p *execPath) find(c command) result {
	from, to, expr := program.ParseFind(flatTexts(c.args))
	acts := expr.First(func(n *program.FindNode) bool { return n.IsAction() && n.Op != "-prune" }) != nil
	p.noteInterruptPoint()
	if !acts && !p.captured {
		return p.either()
	}
	s := &search{execPath: p, c: c, destructive: map[*program.FindNode]bool{}, widenedBy: map[*program.FindNode]sym.Value{}, prunes: expr.Named("-prune") != nil}
	s.minDepth, s.maxDepth = s.depthOption(expr, "-mindepth", 0), s.depthOption(expr, "-maxdepth", math.MaxInt32)
	for _, f := range c.args[from:to] {
		if v := p.Resolve(f.value); v.Len() > 0 {
			s.starts = append(s.starts, f.with(v))
		}
	}
	if from == to {
		s.starts = []field{defaultStart(c)}
	}
	s.after = p.state()
	passed, _ := s.walk(expr, []findFilter{{tail: "*"}})
	if !acts {
		s.runAction(&program.FindNode{Op: "-print"}, passed)
	}
	s.checkOrder(expr)
	return p.explore(s.after, func(q *execPath) result {
		if s.printed != nil {
			q.print(sym.OneOf(s.printed, nil))
		}
		return q.either()
	})
}

// defaultStart returns where find starts when it is given no folder.
func defaultStart(c command) field {
	name := slices.IndexFunc(c.written, func(f field) bool { return strings.HasSuffix(f.flat(), c.name) })
	if name < 0 || name+1 == len(c.written) || !c.written[name+1].vanished {
		return field{value: sym.Lit("."), at: c.at}
	}
	vanished := c.written[name+1]
	why := emptyName(vanished.value) + " may be empty, and find then starts in the working directory"
	return vanished.with(wrongDir(sym.Lit("."), sym.Cause{Name: emptyName(vanished.value), At: c.at, Why: why, Certain: true}))
}

func (s *search) depthOption(expr *program.FindNode, name string, otherwise int) int {
	if node := expr.Named(name); node != nil && node.NumArgs > 0 {
		if n, err := strconv.ParseUint(s.text(s.args(node)[0].value), 10, 5); err == nil {
			return int(n)
		}
	}
	return otherwise
}

// walk takes files with the given filters through an expression, left to right.
// It returns the filters with which the expression is true, and those with which it is false.
func (s *search) walk(n *program.FindNode, filters []findFilter) (yes, no []findFilter) {
	if len(filters) == 0 || !s.spend(len(filters)) {
		return nil, nil
	}
	switch n.Op {
	case ",":
		for _, operand := range n.Operands {
			yes, no = s.walk(operand, filters)
		}
	case "-a":
		yes = filters
		for _, operand := range n.Operands {
			var failed []findFilter
			yes, failed = s.walk(operand, yes)
			no = addFilters(no, failed)
		}
	case "-o":
		no = filters
		for _, operand := range n.Operands {
			var passed []findFilter
			passed, no = s.walk(operand, no)
			yes = addFilters(yes, passed)
		}
	case "!":
		no, yes = s.walk(n.Operands[0], filters)
	case "-false":
		no = filters
	default:
		return s.primary(n, filters)
	}
	return yes, no
}

func addFilters(filters, more []findFilter) []findFilter {
	for _, r := range more {
		if !slices.Contains(filters, r) && len(filters) < maxFindFilters {
			filters = append(slices.Clip(filters), r)
		}
	}
	return filters
}

func (s *search) primary(n *program.FindNode, filters []findFilter) (yes, no []findFilter) {
	if n.IsAction() {
		s.runAction(n, filters)
	}
	switch {
	case n.RunsCommand():
		return filters, filters
	case !n.IsTest():
		return filters, nil
	}
	for _, r := range filters {
		no = append(no, findFilter{r.tail, r.onlyEmpty, r.spared + s.spared(n)})
		r.onlyEmpty = r.onlyEmpty || n.Op == "-empty"
		if tail := s.tail(n); tail != "" && (r.tail == "*" || strings.Contains(tail, "/")) {
			r.tail = tail
		}
		yes = append(yes, r)
	}
	return yes, no
}

// spared returns, as a line, the folder whose contents are all left out where a test is false.
func (s *search) spared(n *program.FindNode) string {
	if n.NumArgs == 0 || !slices.Contains([]string{"-name", "-path", "-wholename"}, n.Op) {
		return ""
	}
	text := s.args(n)[0].value.Glob(nil)
	folder, contents := strings.CutSuffix(text, "*")
	if n.Op != "-name" && contents {
		return strings.TrimSuffix(folder, "/") + "\n"
	}
	if s.prunes || s.maxDepth == 1 {
		return text + "\n"
	}
	return ""
}

// tail returns the pattern that a test sets for the end of a path, or "".
func (s *search) tail(n *program.FindNode) string {
	byName := n.Op == "-name" || n.Op == "-iname"
	if n.NumArgs == 0 || !byName && !slices.Contains([]string{"-path", "-ipath", "-wholename"}, n.Op) {
		return ""
	}
	var text string
	s.exploreSeparately(func(q *execPath) {
		v := q.Resolve(s.args(n)[0].value)
		spelt := strings.ReplaceAll(v.Glob(nil), sym.Hole, "...")
		if text == "" {
			text = spelt
		}
		matchesAll := spelt != "" && strings.Trim(spelt, "*") == ""
		if matchesAll && v.Find(sym.Empty) != nil && q.live() {
			s.widenedBy[n] = v
		}
	})
	if byName {
		return text
	}
	for _, start := range s.starts {
		text = strings.TrimPrefix(text, strings.TrimSuffix(start.flat(), "/")+"/")
	}
	return strings.TrimPrefix(strings.TrimPrefix(text, "*/"), "/")
}

// found returns the path of a file that has passed one of the filters.
func (s *search) found(start sym.Value, filters []findFilter) sym.Value {
	if s.maxDepth == 0 {
		return start
	}
	what := &sym.Search{MinDepth: s.minDepth, MaxDepth: s.maxDepth, OnlyEmpty: true}
	what.Spared = strings.FieldsFunc(filters[0].spared, func(r rune) bool { return r == '\n' })
	for _, r := range filters {
		what.Spared = slices.DeleteFunc(what.Spared, func(glob string) bool { return !strings.Contains("\n"+r.spared, "\n"+glob+"\n") })
		what.Tails, what.OnlyEmpty = append(what.Tails, r.tail), what.OnlyEmpty && r.onlyEmpty
	}
	return start.JoinPath(sym.New(sym.Traits{Origin: sym.FileName, Label: what.Tails[0], Spaces: !isPackageFolder(start), Relative: true, Many: true, Listing: true, Search: what}))
}

// isPackageFolder reports the folders where packagers choose the names, and avoid spaces.
func isPackageFolder(dir sym.Value) bool {
	return slices.ContainsFunc([]string{"/usr/lib", "/usr/include", "/lib/"}, func(prefix string) bool { return strings.HasPrefix(dir.Flat(), prefix) })
}

func (s *search) runAction(n *program.FindNode, filters []findFilter) {
	if len(filters) == 0 {
		return
	}
	before := s.targets
	for _, start := range s.starts {
		file := s.found(start.value, filters)
		switch n.Op {
		case "-delete":
			s.report(Target{Site: s.c.site(start), Tool: "find", Path: file})
		case "-exec", "-execdir":
			template := slices.Clone(s.args(n))
			for i := range template {
				if template[i].flat() == "{}" {
					template[i].at = start.at
				}
			}
			s.after = s.forEach(command{at: s.c.at}, s.after, template, "{}", file)
		case "-print":
			s.printed = sym.Concat(s.printed, printed(file), sym.Lit("\n"))
		case "-print0":
			s.printed = sym.Concat(s.printed, printed(file), sym.Lit(nul))
		case "-printf":
			s.printed = sym.Concat(s.printed, formatted(joined(s.args(n)).flat(), printed(file)))
		}
	}
	s.destructive[n] = s.targets > before
}

// formatted returns the output of -printf.
func formatted(format string, file sym.Value) sym.Value {
	text, _ := unescape(strings.ReplaceAll(format, sym.Hole, "..."), shellword.PrintfFormat)
	line := strings.TrimRight(text, "\n"+nul)
	if line != "%p" {
		file = listing(sym.FileName, line == "%f" || line == "%P")
	}
	return sym.Concat(file, sym.Lit(text[len(line):]))
}

// checkOrder reports tests that look as if they restrict a deletion, and do not.
func (s *search) checkOrder(expr *program.FindNode) {
	destroys := func(n *program.FindNode) bool { return s.destructive[n] }
	if expr.First(destroys) == nil {
		return
	}
	report := func(n *program.FindNode, severity rule.Severity, message, fix string) {
		s.flaw(s.c.site(s.c.args[n.Index]), rule.FindOrder, severity, message, fix)
	}
	if n := expr.First(func(n *program.FindNode) bool { return s.widenedBy[n] != nil }); n != nil {
		s.flaw(s.c.site(s.args(n)[0]), rule.EmptyVariable, rule.Error,
			emptyName(s.widenedBy[n])+" may be empty, which makes "+n.Op+" match every file", `Write it as "${name:?}", or test it and exit.`)
	}
	if prune := expr.Named("-prune"); prune != nil && expr.Named("-delete") != nil {
		report(prune, rule.Error, "-delete turns on -depth, under which -prune spares nothing", "Exclude the folder with ! -path instead.")
	}
	expr.First(func(n *program.FindNode) bool {
		action := slices.IndexFunc(n.Operands, func(n *program.FindNode) bool { return n.First(destroys) != nil })
		if action < 0 {
			return false
		}
		deletion := n.Operands[action].First(destroys)
		for i, other := range n.Operands {
			test := other.First((*program.FindNode).IsTest)
			switch idle := other.First((*program.FindNode).IsAction) == nil; {
			case test == nil || !idle:
			case i > action && n.Op != "-o":
				report(deletion, rule.Error, "find works from left to right, so "+deletion.Op+" acts before "+test.Op+" is tested", "Put "+deletion.Op+" after all the tests.")
			case i < action && n.Op != "-a", i > action:
				report(deletion, rule.Warning, n.Op+" parts "+test.Op+" from "+deletion.Op+", which acts whatever the tests on the other side of it say",
					`Group the alternatives, as in \( -name a -o -name b \) -delete, or negate a test with !.`)
			}
		}
		return false
	})
}

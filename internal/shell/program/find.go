package program

import (
	"slices"
	"strings"
)

// maxFindDepth bounds the nesting of find's expression. What lies deeper is not read.
const maxFindDepth = 48

// A FindNode is a part of find's expression: an operator with its operands, or a primary with its arguments.
type FindNode struct {
	Op       string // "-o", "-a", "!", ",", or a primary such as "-name"
	Operands []*FindNode
	// Index is that of a primary's word, which NumArgs arguments follow.
	Index, NumArgs int
}

// ParseFind reads find's arguments: the start points are words[from:to], and the expression follows.
func ParseFind(words []string) (from, to int, expr *FindNode) {
	for from < len(words) && slices.Contains([]string{"-H", "-L", "-P", "-E", "-x", "-s", "-O1", "-O2", "-O3", "--"}, words[from]) {
		from++
	}
	startsExpression := func(word string) bool { return strings.HasPrefix(word, "-") || word == "(" || word == "!" }
	to = from
	for to < len(words) && !startsExpression(words[to]) {
		to++
	}
	return from, to, (&findParser{words: words, next: to}).list()
}

type findParser struct {
	words       []string
	next, depth int
}

func (f *findParser) done() bool { return f.next >= len(f.words) }

// peek returns the next word, less the carriage return that a script with CRLF leaves on a line's last.
func (f *findParser) peek() string {
	if f.done() {
		return ""
	}
	return strings.TrimSuffix(f.words[f.next], "\r")
}

func (f *findParser) accept(words ...string) bool {
	if !slices.Contains(words, f.peek()) {
		return false
	}
	f.next++
	return true
}

// chain reads operands that are joined by one of the spellings of an operator.
func (f *findParser) chain(operand func() *FindNode, spellings ...string) *FindNode {
	node := &FindNode{Op: spellings[0], Operands: []*FindNode{operand()}}
	for f.accept(spellings...) {
		node.Operands = append(node.Operands, operand())
	}
	return node
}

func (f *findParser) list() *FindNode { return f.chain(f.or, ",") }
func (f *findParser) or() *FindNode   { return f.chain(f.and, "-o", "-or") }

func (f *findParser) and() *FindNode {
	node := &FindNode{Op: "-a"}
	for !f.done() && !slices.Contains([]string{"-o", "-or", ",", ")"}, f.peek()) {
		if !f.accept("-a", "-and") {
			node.Operands = append(node.Operands, f.term())
		}
	}
	return node
}

func (f *findParser) term() *FindNode {
	f.depth++
	defer func() { f.depth-- }()
	switch {
	case f.done() || f.depth > maxFindDepth:
		f.next = len(f.words)
		return &FindNode{Op: "-true"}
	case f.accept("!", "-not"):
		return &FindNode{Op: "!", Operands: []*FindNode{f.term()}}
	case f.accept("("):
		node := f.list()
		f.accept(")")
		return node
	}
	node := &FindNode{Op: f.peek(), Index: f.next}
	f.next++
	if !node.RunsCommand() {
		node.NumArgs = min(node.arity(), len(f.words)-f.next)
		f.next += node.NumArgs
		return node
	}
	for !f.done() && !f.acceptTerminator() {
		f.next, node.NumArgs = f.next+1, node.NumArgs+1
	}
	return node
}

// acceptTerminator accepts the end of the command of -exec.
func (f *findParser) acceptTerminator() bool {
	return f.accept(";") || f.words[f.next-1] == "{}" && f.accept("+")
}

func (n *FindNode) arity() int {
	switch n.Op {
	case "-fprintf":
		return 2
	case "-delete", "-print", "-print0", "-ls", "-prune", "-quit", "-true", "-false", "-empty", "-executable", "-readable", "-writable",
		"-nouser", "-nogroup", "-depth", "-d", "-daystart", "-follow", "-mount", "-xdev", "-noleaf", "-warn", "-nowarn", "-ignore_readdir_race":
		return 0
	}
	if !strings.HasPrefix(n.Op, "-") {
		return 0
	}
	return 1
}

// FindChangesFiles reports whether a primary of find deletes, writes a file or runs a command.
func FindChangesFiles(primary string) bool {
	node := FindNode{Op: primary}
	return node.RunsCommand() || slices.Contains([]string{"-delete", "-fls", "-fprint", "-fprint0", "-fprintf"}, primary)
}

// RunsCommand reports -exec and its relatives.
func (n *FindNode) RunsCommand() bool {
	return slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, n.Op)
}

// IsAction reports a primary that does something.
func (n *FindNode) IsAction() bool {
	return FindChangesFiles(n.Op) || slices.Contains([]string{"-print", "-print0", "-printf", "-ls", "-prune", "-quit"}, n.Op)
}

// IsTest reports a primary that is true of some files only.
func (n *FindNode) IsTest() bool {
	switch n.Op {
	case "-o", "-a":
		return false
	case "-true", "-depth", "-d", "-maxdepth", "-mindepth", "-daystart", "-follow", "-mount", "-xdev",
		"-noleaf", "-warn", "-nowarn", "-regextype", "-ignore_readdir_race":
		return false // These are always true, and apply wherever they stand.
	}
	return strings.HasPrefix(n.Op, "-") && !n.IsAction()
}

// First returns the first node, from n down, that satisfies test, or nil.
func (n *FindNode) First(test func(*FindNode) bool) *FindNode {
	if test(n) {
		return n
	}
	for _, operand := range n.Operands {
		if found := operand.First(test); found != nil {
			return found
		}
	}
	return nil
}

// Named returns the first node with an operator or primary, or nil.
func (n *FindNode) Named(op string) *FindNode {
	return n.First(func(n *FindNode) bool { return n.Op == op })
}

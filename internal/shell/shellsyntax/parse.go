// Package shellsyntax parses shell code that nobody has vetted.
//
// It wraps mvdan/sh, which has no nesting limit and rejects bytes that are not
// UTF-8. Any input gives a File or an *Error, in time linear in its size. A
// File's tree is at most MaxDepth deep, so callers may recurse over it, and its
// literals hold the input's own bytes.
package shellsyntax

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"

	"mvdan.cc/sh/v3/syntax"
)

// A File is parsed code.
type File struct {
	*syntax.File
	*Source
}

// An Error says why code was not parsed.
type Error struct {
	Line, Column int // from 1; the column counts bytes
	Message      string
	// Limit reports that the code is past a limit, and may well be valid.
	Limit bool
}

func (e *Error) Error() string { return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message) }

// Parse reads a script as its author sees it in an editor: a byte-order mark is
// skipped, UTF-16 is decoded, and CRLF or CR ends a line. The error is an *Error.
func Parse(script []byte) (*File, error) {
	if len(script) > MaxSize {
		return nil, tooLarge()
	}
	return parse(Decode(script), false)
}

// ParseLine reads a command line as a shell would: a carriage return is part of
// a word, as it may be of a file name. The error is an *Error.
func ParseLine(line string) (*File, error) {
	if len(line) > MaxSize {
		return nil, tooLarge()
	}
	return parse(line, true)
}

func parse(text string, keepReturns bool) (*File, error) {
	file, masked := &File{Source: NewSource(text)}, MaskInvalidUTF8(text, placeholder)
	if keepReturns { // the parser would drop them
		masked = bytes.ReplaceAll(masked, []byte{'\r'}, []byte{placeholder})
	}
	tree, err := parseAs(syntax.LangBash, masked)
	if err != nil && !errors.As(err, new(*tooDeep)) {
		// If both fail, bash's complaint is the more likely to help.
		if posix, posixErr := parseAs(syntax.LangPOSIX, masked); posixErr == nil {
			tree, err = posix, nil
		}
	}
	if err != nil {
		return nil, file.describe(err)
	}
	if bytes.IndexByte(masked, placeholder) >= 0 {
		unmask(tree, text, masked)
	}
	file.File = tree
	return file, nil
}

// parseAs works on a stack of its own, so that the nesting limit does not
// depend on how deep the caller is.
func parseAs(lang syntax.LangVariant, code []byte) (tree *syntax.File, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the parser gave up: %v", cause)
			}
		}()
		in := &shallowReader{code: code}
		tree, err = syntax.NewParser(syntax.Variant(lang), syntax.KeepComments(true)).Parse(in, "")
		switch {
		case in.err != nil:
			err = in.err
		case err == nil:
			err = checkDepth(tree)
		}
	}()
	<-done
	return tree, err
}

func (s *Source) describe(err error) *Error {
	e, offset := &Error{Message: err.Error()}, 0
	if deep, ok := errors.AsType[*tooDeep](err); ok {
		offset, e.Limit = deep.offset, true
	} else if invalid, ok := errors.AsType[syntax.ParseError](err); ok {
		offset, e.Message = int(invalid.Pos.Offset()), invalid.Text
	} else if foreign, ok := errors.AsType[syntax.LangError](err); ok {
		offset, e.Message = int(foreign.Pos.Offset()), "not bash or sh syntax: "+foreign.Feature
	}
	e.Line, e.Column = s.Locate(offset)
	return e
}

const (
	// MaxSize is the most code that is parsed, in bytes.
	MaxSize = 2 << 20
	// MaxNesting is how deep constructs may always nest, and MaxChain how many
	// commands may always be joined by &&, || or |. Past them code may be refused.
	MaxNesting = 200
	MaxChain   = 2000
	// MaxDepth is the most nodes on a path from a File's root to a leaf.
	MaxDepth = 5000

	// maxFrames bounds the parser's own stack. One level of nesting costs it
	// up to 40 frames, in arithmetic.
	maxFrames = 10000
)

func tooLarge() *Error {
	return &Error{Line: 1, Column: 1, Limit: true, Message: fmt.Sprintf("larger than the limit of %d MiB", MaxSize>>20)}
}

type tooDeep struct{ offset int }

func (*tooDeep) Error() string {
	return fmt.Sprintf("nested or chained too deeply (the limits are %d levels and %d commands in one chain)", MaxNesting, MaxChain)
}

// shallowReader feeds the parser until its stack grows too deep. A stack
// overflow cannot be recovered from, and counting brackets beforehand would
// take a second parser. The parser recurses only as it consumes input, so its
// reads, a kilobyte each, are the place to look.
type shallowReader struct {
	code   []byte
	offset int
	err    error
}

func (r *shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if r.err == nil && runtime.Callers(maxFrames, frame[:]) > 0 {
		r.err = &tooDeep{r.offset}
	}
	if r.err != nil {
		return 0, r.err
	}
	if r.offset == len(r.code) {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), 1024)], r.code[r.offset:])
	r.offset += n
	return n, nil
}

// checkDepth catches the chains that the parser builds in a loop, which are
// flat to it but deep to whoever walks the tree.
func checkDepth(tree *syntax.File) (err error) {
	depth, offset := 0, 0
	syntax.Walk(tree, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		// Only a statement knows its position without recursing.
		if stmt, ok := node.(*syntax.Stmt); ok {
			offset = int(stmt.Position.Offset())
		}
		if err == nil && depth == MaxDepth {
			err = &tooDeep{offset}
		}
		if err != nil {
			return false
		}
		depth++
		return true
	})
	return err
}

// A Term is one test in [[ ]], or a group in parentheses.
type Term struct {
	Expr    syntax.TestExpr
	Negated bool
}

// Alternatives groups the inside of [[ ]] as bash does: it holds if all the terms of
// one alternative hold. The parser's tree gives !, && and || no precedence, so that a !
// in it covers all that follows.
func Alternatives(expr syntax.TestExpr) [][]Term {
	return addTerms([][]Term{nil}, expr, false)
}

func addTerms(all [][]Term, expr syntax.TestExpr, negated bool) [][]Term {
	if not, ok := expr.(*syntax.UnaryTest); ok && not.Op == syntax.TsNot {
		return addTerms(all, not.X, !negated)
	}
	if pair, ok := expr.(*syntax.BinaryTest); ok && (pair.Op == syntax.AndTest || pair.Op == syntax.OrTest) {
		all = addTerms(all, pair.X, negated)
		if pair.Op == syntax.OrTest {
			all = append(all, nil)
		}
		return addTerms(all, pair.Y, false)
	}
	all[len(all)-1] = append(all[len(all)-1], Term{expr, negated})
	return all
}

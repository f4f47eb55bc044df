package shellsyntax

import (
	"fmt"
	"io"
	"runtime"

	"mvdan.cc/sh/v3/syntax"
)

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

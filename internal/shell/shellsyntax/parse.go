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

	"mvdan.cc/sh/v3/syntax"
)

// A File is parsed code.
type File struct {
	*syntax.File
	*Source
	// POSIX reports that the code is valid as POSIX sh but not as bash.
	POSIX bool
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
	text := []byte(Decode(script))
	return parse(text, mask(text, false))
}

// ParseLine reads a command line as a shell would: a carriage return is part of
// a word, as it may be of a file name. The error is an *Error.
func ParseLine(line string) (*File, error) {
	if len(line) > MaxSize {
		return nil, tooLarge()
	}
	text := []byte(line)
	return parse(text, mask(text, true))
}

func parse(text, masked []byte) (*File, error) {
	file := &File{Source: NewSource(string(text))}
	tree, err := parseAs(syntax.LangBash, masked)
	if err != nil && !errors.As(err, new(*tooDeep)) {
		// If both fail, bash's complaint is the more likely to help.
		if posix, posixErr := parseAs(syntax.LangPOSIX, masked); posixErr == nil {
			tree, err, file.POSIX = posix, nil, true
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
	var (
		deep    *tooDeep
		invalid syntax.ParseError
		foreign syntax.LangError
		offset  int
	)
	e := &Error{Message: err.Error()}
	switch {
	case errors.As(err, &deep):
		offset, e.Limit = deep.offset, true
	case errors.As(err, &invalid):
		offset, e.Message = int(invalid.Pos.Offset()), invalid.Text
	case errors.As(err, &foreign):
		offset, e.Message = int(foreign.Pos.Offset()), "not bash or sh syntax: "+foreign.Feature
	}
	e.Line, e.Column = s.Locate(offset)
	return e
}

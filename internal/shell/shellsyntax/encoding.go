package shellsyntax

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// placeholder stands in for a byte that the parser would reject or drop. It is
// one byte wide, so no position moves, and means nothing to a shell.
const placeholder = 0x1a

// asEdited undoes the ways of saving a file that would hide code from the parser.
func asEdited(script []byte) []byte {
	switch {
	case bytes.HasPrefix(script, []byte{0xff, 0xfe}):
		script = fromUTF16(script, binary.LittleEndian)
	case bytes.HasPrefix(script, []byte{0xfe, 0xff}):
		script = fromUTF16(script, binary.BigEndian)
	}
	script = bytes.TrimPrefix(script, []byte("\ufeff"))
	if bytes.IndexByte(script, '\n') < 0 {
		script = bytes.ReplaceAll(script, []byte("\r"), []byte("\n"))
	}
	return script
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// mask hides invalid UTF-8, and on request carriage returns, from the parser.
func mask(text []byte, returns bool) []byte {
	masked := bytes.Clone(text)
	for i := 0; i < len(text); {
		r, width := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && width == 1 || returns && r == '\r' {
			masked[i] = placeholder
		}
		i += width
	}
	return masked
}

// unmask puts the masked bytes back. A literal may lack some of its source's
// bytes, such as escaped newlines, but has all its placeholders, in order.
func unmask(tree *syntax.File, text, masked []byte) {
	restore := func(value *string, pos syntax.Pos) {
		if strings.IndexByte(*value, placeholder) < 0 {
			return
		}
		restored, from := []byte(*value), min(int(pos.Offset()), len(masked))
		for i, b := range restored {
			if b != placeholder {
				continue
			}
			if skip := bytes.IndexByte(masked[from:], placeholder); skip >= 0 {
				restored[i] = text[from+skip]
				from += skip + 1
			}
		}
		*value = string(restored)
	}
	syntax.Walk(tree, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			restore(&node.Value, node.Pos())
		case *syntax.SglQuoted:
			restore(&node.Value, node.Pos())
		case *syntax.Comment:
			restore(&node.Text, node.Pos())
		}
		return true
	})
}

package flow

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// nul stands in for a NUL in a command's output, since sym.Hole is the real one.
const nul = "\x1e"

// unescape reads the escapes of known text that is printed, and reports a \c.
func unescape(text string, set shellword.Escapes) (out string, stopped bool) {
	u := shellword.Unescape(text, set)
	return strings.ReplaceAll(u.Text, "\x00", nul), u.Stopped
}

func spellsNUL(word string) bool {
	return word != sym.Hole && shellword.Unescape(word, shellword.PrintfFormat).Text == "\x00"
}

// wholeEscapes moves an escape that quoting has cut in two, as in "\033", into one piece.
func wholeEscapes(v sym.Value) sym.Value {
	v = slices.Clone(v)
	for i := 1; i < len(v); i++ {
		if v[i-1].Kind != sym.Text || v[i].Kind != sym.Text {
			continue
		}
		text := v[i-1].Text
		head := strings.TrimRight(text, "0123456789abcdefABCDEFxuU")
		backslashes := len(head) - len(strings.TrimRight(head, `\`))
		if backslashes%2 == 1 && len(text)-len(head) < len("U12345678") {
			v[i-1].Text, v[i].Text = head[:len(head)-1], text[len(head)-1:]+v[i].Text
		}
	}
	return v
}

// unescapeValue is unescape for the known parts of a value.
func unescapeValue(v sym.Value, set shellword.Escapes) (out sym.Value, stopped bool) {
	out = wholeEscapes(v)
	for i, piece := range out {
		if piece.Kind == sym.Text {
			out[i].Text, stopped = unescape(piece.Text, set)
		}
		if stopped {
			return out[:i+1], true
		}
	}
	return out, false
}

func (p *path) echo(c command) result {
	args, end, escapes := c.args, "\n", false
	for ; len(args) > 0; args = args[1:] {
		word := args[0].flat()
		if !program.IsOption(word) || strings.Trim(word[1:], "neE") != "" {
			break
		}
		if strings.Contains(word, "n") {
			end = ""
		}
		if last := strings.LastIndexAny(word, "eE"); last >= 0 {
			escapes = word[last] == 'e'
		}
	}
	v, stopped := printed(joined(args).value), false
	if p.dialect == "sh" {
		v, stopped = unescapeValue(v, shellword.PrintfB)
	} else if escapes {
		v, stopped = unescapeValue(v, shellword.Echo)
	}
	if stopped {
		end = ""
	}
	p.print(append(v, sym.Piece{Text: end}))
	return p.succeed()
}

// printed returns a word as output. Whether it was split on the way no longer shows there.
func printed(v sym.Value) sym.Value { return v.Without(sym.Split) }

func (p *path) printf(c command) result {
	args, variable := c.args, ""
	if len(args) > 2 && args[0].flat() == "-v" {
		variable, args = args[1].flat(), args[2:]
	}
	if len(args) > 1 && args[0].flat() == "--" {
		args = args[1:]
	}
	if len(args) == 0 || !p.captured && variable == "" {
		return p.succeed()
	}
	format, values := wholeEscapes(p.Resolve(args[0].value)), args[1:]
	var out sym.Value
	for left := -1; len(values) != left && (left < 0 || len(values) > 0); {
		left = len(values)
		out, values = p.format(out, format, values)
	}
	if syntax.ValidName(variable) {
		p.setScalar(variable, out, c.at)
	} else {
		p.print(out)
	}
	return p.succeed()
}

// format applies printf's format once, and returns the values left over.
func (p *path) format(out, format sym.Value, values []field) (sym.Value, []field) {
	for _, piece := range format {
		if piece.Kind != sym.Text {
			out = append(out, piece)
			continue
		}
		for text := piece.Text; text != "" && p.spend(1); {
			before, spec, _ := strings.Cut(text, "%")
			before, _ = unescape(before, shellword.PrintfFormat)
			out = append(out, sym.Piece{Text: before, At: piece.At})
			verb := strings.TrimLeft(spec, "-+ #.0123456789")
			if verb == "" {
				break
			}
			text = verb[1:]
			var v sym.Value
			if verb[0] != '%' && len(values) > 0 {
				v, values = printed(values[0].value), values[1:]
			}
			stopped := false
			switch _, err := strconv.Atoi(v.Flat()); {
			case verb[0] == '%':
				v = sym.Lit("%")
			case verb[0] == 'q':
				v = shellQuoted(v)
			case verb[0] == 'b':
				v, stopped = unescapeValue(v, shellword.PrintfB)
			case verb[0] == 's':
				v = v.Listing()
			case err != nil || verb != spec:
				v = p.unknown("%"+spec+v.Identity(), numberTraits(false))
			}
			out = append(out, v...)
			if stopped {
				return out, nil
			}
		}
	}
	return out, values
}

// joined makes one field of several, with spaces between.
func joined(fields []field) (all field) {
	for i, f := range fields {
		if i == 0 {
			all = f.with(nil)
		} else {
			all.value = append(all.value, sym.Piece{Text: " "})
		}
		all.value, all.end = append(all.value, f.value...), f.end
	}
	return all
}

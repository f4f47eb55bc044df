package yamlform

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/text"
)

const noBreakSpace = '\u00a0'

// Normalize returns a file's text as UTF-8 with plain line ends and no byte-order mark.
// Problems' positions refer to this text.
func Normalize(data []byte) string {
	s := strings.TrimLeft(text.Decode(data), "\ufeff") // some tools add a mark to a file that has one
	if strings.Contains(s, "\r") {
		s = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(s)
		s = strings.TrimSuffix(s, "\x1a") // the end-of-file mark of DOS
	}
	return s
}

// badCharacter finds the first character that YAML rejects without saying where, or that an
// editor shows as something else.
func badCharacter(src string) (Problem, bool) {
	line, column, inIndent, inComment := 1, 0, true, false
	for i, r := range src {
		column++
		p := Problem{Line: line, Column: column}
		switch {
		case r == '\n':
			line, column, inIndent, inComment = line+1, 0, true, false
		case r == ' ' || r == '\t':
		case r > ' ' && r < 0x7f:
			inComment = inComment || startsComment(src, i)
			inIndent = inIndent && r == '-'
		case r == utf8.RuneError && !strings.HasPrefix(src[i:], "\ufffd"), r == 0:
			p.Message, p.Hint = fmt.Sprintf("the file is not UTF-8 text (byte 0x%02x)", src[i]), "save it with the UTF-8 encoding"
		case r < 0xa0, r == 0x2028, r == 0x2029, r == 0xfffe, r == 0xffff:
			p.Message, p.Hint = fmt.Sprintf("the line holds the control character U+%04X", r), "remove it"
		case inComment:
		case r == noBreakSpace && (inIndent || touchesSyntax(src[:i], src[i+utf8.RuneLen(r):])):
			p.Message, p.Hint = "this is a no-break space, as copying from a web page leaves", "type an ordinary space"
		case r == 0xfeff || r == 0x200b:
			p.Message, p.Hint = fmt.Sprintf("the line holds the invisible character U+%04X", r), "remove it"
		}
		if p.Message != "" {
			return p, true
		}
	}
	return Problem{}, false
}

func startsComment(src string, i int) bool { return src[i] == '#' && (i == 0 || src[i-1] <= ' ') }

// touchesSyntax reports whether a space between two texts would separate values, and not be part of one.
func touchesSyntax(before, after string) bool {
	followsSeparator := strings.HasSuffix(before, ":") || strings.HasSuffix(before, ",")
	return followsSeparator || strings.HasPrefix(after, ":") || strings.HasPrefix(after, "\n")
}

// endsInHalfCharacter reports whether decoding made U+FFFD of a byte left over at the end, as when
// a UTF-16 file is cut short. That character would become part of the last value.
func endsInHalfCharacter(data []byte, src string) bool {
	return strings.HasSuffix(src, "\ufffd") && len(data)%2 == 1 && !utf8.Valid(data)
}

// syntaxProblems explains why src does not parse. The library stops at the first error, so each
// one that has a sure repair is repaired in a copy, to find the next.
func syntaxProblems(src string, err error) []Problem {
	const most, mostBytes = 10, 64 << 10
	lines := strings.SplitAfter(src, "\n")
	var problems []Problem
	for err != nil && len(problems) < most {
		at := errorLine(lines, err)
		d := diagnose(strings.TrimSuffix(lines[at], "\n"), cause(err))
		unexpectedKey := d.repaired == "" && strings.HasPrefix(cause(err), "mapping values")
		if unexpectedKey && at > 0 && lacksKey(lines[at-1]) {
			at--
			d = notKeyValue(lines[at])
		}
		problems = append(problems, Problem{at + 1, utf8.RuneCountInString(lines[at][:d.offset]) + 1, false, d.message, d.hint})
		if d.repaired == "" || len(src) > mostBytes {
			break
		}
		lines[at] = d.repaired + "\n"
		_, err = documents(strings.Join(lines, ""))
	}
	return problems
}

// cause strips the library's prefix and line number.
func cause(err error) string {
	s := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(s, "line ") {
		_, s, _ = strings.Cut(s, ": ")
	}
	return s
}

// errorLine returns the index of the first line with which the file fails as it does whole.
// The library names no line, or that of the enclosing block, or the one before it.
//
// goccy/go-yaml gives positions, but it is no help here: it blames the wrong line three times as
// often, its causes too are only English, and 20 kB of "[" cost it 600 MB.
func errorLine(lines []string, whole error) int {
	return sort.Search(len(lines)-1, func(i int) bool {
		_, err := documents(strings.Join(lines[:i+1], ""))
		if err == nil || cause(err) != cause(whole) {
			return false
		}
		// A cut inside any brackets lacks a comma too, so for that cause the line must also agree.
		return err.Error() == whole.Error() || !strings.Contains(cause(err), "','")
	})
}

// A diagnosis puts a YAML error in plain words.
type diagnosis struct {
	offset        int // in the line, in bytes
	message, hint string
	repaired      string // the line without this error; empty if there is no sure repair
}

// diagnose explains the library's complaint about a line.
func diagnose(line, cause string) diagnosis {
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(s string) bool { return strings.Contains(cause, s) })
	}
	if strings.HasPrefix(line, "```") {
		return diagnosis{message: "this line is a Markdown code fence, copied along with the text", hint: "remove it", repaired: "#"}
	}
	indent := len(line) - len(strings.TrimLeft(line, " \t"))
	if tab := strings.IndexByte(line[:len(line)-len(strings.TrimLeft(line, " \t-"))], '\t'); tab >= 0 {
		return diagnosis{offset: tab, message: "a tab indents this line, and YAML allows only spaces there", hint: "replace the tab with spaces"}
	}
	if name, ok := strings.CutPrefix(cause, "unknown anchor '"); ok {
		name, _, _ = strings.Cut(name, "'")
		if at, word := unquotedValue(line, startsWith("*"+name)); at >= 0 {
			return needsQuotes(line, at, word, "*", "; or define &"+name+" above this line")
		}
	}
	if at, word := unquotedValue(line, isGlob); at >= 0 {
		return needsQuotes(line, at, word, "*", "")
	}
	for _, sign := range []string{"@", "%", "`", "&", "!"} {
		if at, word := unquotedValue(line, startsWith(sign)); at >= 0 && has("cannot start any token", "alphabetic", "tag") {
			return needsQuotes(line, at, word, sign, "")
		}
	}
	d := diagnosis{offset: indent}
	switch {
	case strings.HasPrefix(line, "<<<<<<<"), strings.HasPrefix(line, "======="), strings.HasPrefix(line, ">>>>>>>"):
		d.message, d.hint = "this is the mark of an unfinished merge", "settle the conflict and remove the marks"
	case has("mapping values are not allowed") && strings.Count(line+" ", ": ") > 1:
		first := strings.Index(line, ": ")
		d.offset = first + 2 + strings.Index(line[first+2:]+" ", ": ")
		d.message, d.hint, d.repaired = "a second colon on the line starts a new key", "put the value in quotes", line[:first]+": x"
	case has("mapping values are not allowed"):
		d.message, d.hint = "this key is indented more than those before it", "line it up with its neighbours"
	case has("could not find expected ':'"):
		d = notKeyValue(line)
	case has("unknown escape", "hexdecimal", "Unicode character escape"):
		d.offset = max(strings.IndexByte(line, '\\'), 0)
		d.message, d.hint = "a backslash in double quotes starts an escape", "use single quotes"
	case has("unexpected end of stream", "unexpected document indicator"):
		d.offset = max(strings.LastIndexAny(line, `"'`), indent)
		d.message, d.hint = "a quote is never closed", "close it"
	case has("expected ','", "expected node content", "alphabetic or numeric"):
		d.offset = max(strings.IndexAny(line, "[{"), indent)
		d.message, d.hint = "a [list] or {mapping} is not closed, or lacks a comma", "close it, and put commas between its items"
		balanced := strings.Count(line, "[") == strings.Count(line, "]") && strings.Count(line, "{") == strings.Count(line, "}")
		if balanced && d.offset < len(line) {
			d.message, d.hint = "an item in these brackets lacks its quotes or its comma", "put quotes around any item that holds one of * ? ! [ ] { } or a comma"
		}
	case has("exceeded max depth"):
		d.message, d.hint = "brackets or indentation are nested too deeply", "check that it is the right file"
	case has("expected key", "expected '-'", "not allowed in this context", "<document start>"):
		d.message, d.hint = "this line does not fit the indentation above it, or text follows a closing quote or bracket", "line it up with its neighbours, and put quotes around the whole of a value"
	default:
		d.message = "this is not valid YAML: " + cause
	}
	return d
}

func notKeyValue(line string) diagnosis {
	return diagnosis{
		offset:  len(line) - len(strings.TrimLeft(line, " -")),
		message: `this line is not "key: value"`,
		hint:    `put a colon and a space after the key, or "#" before a comment`,
	}
}

// lacksKey reports whether a line is bare text, which YAML runs together with the next line.
func lacksKey(line string) bool {
	line = strings.TrimSpace(line)
	hasContent := line != "" && line != "---" && line[0] != '#'
	return hasContent && !strings.Contains(line+" ", ": ")
}

func needsQuotes(line string, at int, word, sign, alternative string) diagnosis {
	what := "a character that YAML reserves"
	if sign == "*" {
		what = "which YAML reads as an alias"
	}
	return diagnosis{
		offset:   at,
		message:  "the value " + Quote(word) + ` is unquoted and starts with "` + sign + `", ` + what,
		hint:     "put it in quotes: " + Quote(word) + alternative,
		repaired: line[:at] + strings.Repeat("x", len(word)) + line[at+len(word):],
	}
}

// isGlob reports whether a word starts with a star and is no well-formed alias.
func isGlob(word string) bool {
	const aliasChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return word == "*" || word[0] == '*' && strings.TrimLeft(word[1:], aliasChars) != ""
}

func startsWith(prefix string) func(string) bool {
	return func(word string) bool { return strings.HasPrefix(word, prefix) }
}

// unquotedValue finds an unquoted value that starts with a reserved character and is wanted.
func unquotedValue(line string, wanted func(word string) bool) (at int, word string) {
	var quote byte
	atStart := true
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == ' ':
		case c == '#' && (i == 0 || line[i-1] == ' '):
			return -1, ""
		case atStart && strings.IndexByte("*@%`&!", c) >= 0:
			word = line[i:]
			if end := strings.IndexAny(word, " ,]}"); end >= 0 {
				word = word[:end]
			}
			if wanted(word) {
				return i, word
			}
			i, atStart = i+len(word)-1, false
		case atStart && (c == '"' || c == '\''):
			quote, atStart = c, false
		case c == ':', c == '-' && atStart:
			atStart = strings.HasPrefix(line[i+1:], " ")
		default:
			atStart = c == '[' || c == '{' || c == ','
		}
	}
	return -1, ""
}

package yamlform

import "strings"

// A diagnosis puts a YAML error in plain words.
type diagnosis struct {
	offset        int // in the line, in bytes
	message, hint string
	repaired      string // the line without this fault; empty if there is no sure repair
}

// diagnose explains the library's complaint about a line.
func diagnose(line, cause string) diagnosis {
	has := func(s string) bool { return strings.Contains(cause, s) }
	if strings.HasPrefix(line, "```") {
		return diagnosis{message: "this line is a Markdown code fence, copied along with the text", hint: "remove it", repaired: "#"}
	}
	indent := len(line) - len(strings.TrimLeft(line, " \t"))
	if tab := strings.IndexByte(line[:len(line)-len(strings.TrimLeft(line, " \t-"))], '\t'); tab >= 0 {
		return diagnosis{offset: tab, message: "a tab indents this line, and YAML allows only spaces there", hint: "replace the tab with spaces"}
	}
	if name, ok := strings.CutPrefix(cause, "unknown anchor '"); ok {
		name, _, _ = strings.Cut(name, "'")
		if at, word := bareWord(line, startsWith("*"+name)); at >= 0 {
			return needsQuotes(line, at, word, "*", "; or define &"+name+" above this line")
		}
	}
	if at, word := bareWord(line, isGlob); at >= 0 {
		return needsQuotes(line, at, word, "*", "")
	}
	for _, sign := range []string{"@", "%", "`", "&", "!"} {
		if at, word := bareWord(line, startsWith(sign)); at >= 0 && (has("cannot start any token") || has("alphabetic") || has("tag")) {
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
	case has("unknown escape"), has("hexdecimal"), has("Unicode character escape"):
		d.offset = max(strings.IndexByte(line, '\\'), 0)
		d.message, d.hint = "a backslash in double quotes starts an escape", "use single quotes"
	case has("unexpected end of stream"), has("unexpected document indicator"):
		d.offset = max(strings.LastIndexAny(line, `"'`), indent)
		d.message, d.hint = "a quote is never closed", "close it"
	case has("expected ','"), has("expected node content"), has("alphabetic or numeric"):
		d.offset = max(strings.IndexAny(line, "[{"), indent)
		d.message, d.hint = "a [list] or {mapping} is not closed, or lacks a comma", "close it, and put commas between its items"
		if d.offset < len(line) && strings.Count(line, "[") == strings.Count(line, "]") && strings.Count(line, "{") == strings.Count(line, "}") {
			d.message, d.hint = "an item in these brackets lacks its quotes or its comma", "put quotes around any item that holds one of * ? ! [ ] { } or a comma"
		}
	case has("exceeded max depth"):
		d.message, d.hint = "brackets or indentation are nested too deeply", "check that it is the right file"
	case has("expected key"), has("expected '-'"), has("not allowed in this context"), has("<document start>"):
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
	return line != "" && line != "---" && line[0] != '#' && !strings.Contains(line+" ", ": ")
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

// bareWord finds an unquoted value that starts with a reserved character and is wanted.
func bareWord(line string, wanted func(word string) bool) (at int, word string) {
	var quote byte
	starts := true
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == ' ':
		case c == '#' && (i == 0 || line[i-1] == ' '):
			return -1, ""
		case starts && strings.IndexByte("*@%`&!", c) >= 0:
			if word = line[i:]; strings.ContainsAny(word, " ,]}") {
				word = word[:strings.IndexAny(word, " ,]}")]
			}
			if wanted(word) {
				return i, word
			}
			i, starts = i+len(word)-1, false
		case starts && (c == '"' || c == '\''):
			quote, starts = c, false
		default:
			starts = c == '[' || c == '{' || c == ',' || (c == ':' || c == '-' && starts) && strings.HasPrefix(line[i+1:], " ")
		}
	}
	return -1, ""
}

package source

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// A makefile is what its recipes need to know of a Makefile.
type makefile struct {
	values   map[string]string
	checked  map[string]bool // variables that a conditional or $(error) looks at
	includes bool            // variables may be defined where we cannot see
	oneShell bool
	recipes  [][]recipeLine
}

// A recipeLine is one command of a recipe: the lines that backslashes join.
type recipeLine []line

func (e *Extract) makefile(text string) {
	m := readMakefile(text)
	shell := "sh"
	for word := range strings.FieldsSeq(m.values["SHELL"]) {
		if name := path.Base(strings.TrimSuffix(word, ")")); wrapper.IsShell(name) || isOtherShell(name) {
			shell = name
		}
	}
	if !wrapper.IsShell(shell) {
		e.skip(0, "a Makefile for "+shell)
		return
	}
	setting := flow.Setting{Shell: shell, Options: []string{"-e"}, Lists: true, Provided: func(name string) bool {
		return m.includes || m.checked[name] || name == makeValue
	}}
	for _, recipe := range m.recipes {
		m.script(&builder{Extract: e}, recipe, setting)
	}
}

// script makes one script of a recipe, with a subshell for each line. So a line that
// fails guards the next, as in make, while its cd and its variables are lost.
func (m *makefile) script(b *builder, recipe []recipeLine, setting flow.Setting) {
	flags := "set +e\n"
	if strings.Contains(m.values[".SHELLFLAGS"], "e") || strings.Contains(m.values["SHELL"], " -e") {
		flags = ":\n"
	}
	for n, command := range recipe {
		first := command[0]
		prefix := first.text[:len(first.text)-len(strings.TrimLeft(first.text, "@+- \t"))]
		command = append([]line{first.from(len(prefix))}, command[1:]...)
		start, end := "("+flags, ")\n"
		switch {
		case m.oneShell && n > 0:
			start, end = "", ""
		case m.oneShell:
			start, end = flags, ""
		case strings.Contains(prefix, "-"):
			start, end = "set +e; "+start, "); set -e\n"
		}
		b.insert(start, first.offset)
		for _, l := range command {
			m.expand(b, l.text, l.offset, 0)
			b.write("\n")
		}
		b.write(end)
		if word, rest := command[0].word(); word == "cd" && !m.oneShell && !strings.ContainsAny(rest.text, `;&\`) {
			b.finish(setting, true)
			setting.WrongDir = "make runs each line in a shell of its own, where the cd above has no effect"
		}
	}
	b.finish(setting, true)
}

func readMakefile(text string) *makefile {
	m := &makefile{values: map[string]string{"RM": "rm -f", "MAKE": "make", "CURDIR": "$${PWD}"}, checked: map[string]bool{}}
	inRule, inDefine := false, ""
	for all := lines(text); len(all) > 0; {
		n := 1
		for n < len(all) && strings.HasSuffix(all[n-1].text, `\`) {
			n++
		}
		logical := all[:n]
		all = all[n:]
		parts := make([]string, n)
		for i, l := range logical {
			parts[i] = strings.TrimSpace(strings.TrimSuffix(l.text, `\`))
		}
		statement := strings.Join(parts, " ")
		word, rest := line{text: statement}.word()
		if strings.Contains(statement, "$(error") || strings.HasPrefix(word, "if") && len(word) > 2 {
			for name := range strings.FieldsFuncSeq(statement, func(r rune) bool { return strings.ContainsRune(" \t$(){},\"'", r) }) {
				m.checked[name] = true
			}
		}
		switch {
		case inDefine != "" && word == "endef":
			m.values[inDefine], inDefine = strings.TrimSuffix(m.values[inDefine], "\n"), ""
		case inDefine != "":
			if len(m.values[inDefine]) < maxMakeValue {
				m.values[inDefine] += strings.TrimLeft(statement, "@+-") + "\n"
			}
		case inRule && strings.HasPrefix(logical[0].text, "\t"):
			m.recipes[len(m.recipes)-1] = append(m.recipes[len(m.recipes)-1], logical)
		case word == "define":
			inDefine, _ = rest.word()
			m.values[inDefine] = ""
		case word == "" || word[0] == '#' || slices.Contains([]string{"ifdef", "ifndef", "ifeq", "ifneq", "else", "endif"}, word):
		case strings.TrimLeft(word, "-s") == "include":
			m.includes = true
		default:
			inRule = m.statement(statement, logical)
		}
	}
	return m
}

// statement reads an assignment or the start of a rule, and reports whether it was a rule.
func (m *makefile) statement(statement string, logical []line) bool {
	statement, _, _ = strings.Cut(statement, "#")
	head, value, assigns := strings.Cut(statement, "=")
	name := strings.TrimRight(head, ":?+! \t")
	targets, specific, isRule := strings.Cut(name, ":")
	if !assigns {
		targets, _, isRule = strings.Cut(head, ":")
	}
	if isRule {
		m.oneShell = m.oneShell || strings.TrimSpace(targets) == ".ONESHELL"
		m.recipes = append(m.recipes, nil)
		if i := strings.IndexByte(logical[0].text, ';'); i >= 0 && strings.Contains(head, ";") {
			m.recipes[len(m.recipes)-1] = []recipeLine{append([]line{logical[0].from(i + 1)}, logical[1:]...)}
			return true
		}
		name = specific
	}
	if words := strings.Fields(name); assigns && len(words) > 0 {
		name, value = words[len(words)-1], strings.TrimSpace(value)
		switch old := m.values[name]; {
		case strings.HasSuffix(head, "+") && len(old) < maxMakeValue:
			m.values[name] = strings.TrimSpace(old + " " + value)
		case strings.HasSuffix(head, "!"):
			m.values[name] = "$(shell " + value + ")"
		case strings.Count(value, "$("+name+")") == 1 && len(old) < maxMakeValue:
			m.values[name] = strings.Replace(value, "$("+name+")", old, 1)
		case !strings.HasSuffix(head, "?") || old == "":
			m.values[name] = value
		}
	}
	return isRule
}

const (
	// makeValue is the variable that stands for whatever make computes and we do not.
	makeValue    = "MAKE_VALUE"
	maxMakeDepth = 16
	maxMakeValue = 16 << 10
)

// expand adds text as the shell will get it. At depth 0 it stands at offset; deeper,
// it is the value of a reference that stands there.
func (m *makefile) expand(b *builder, text string, offset, depth int) {
	for text != "" && b.spend(1) {
		plain, reference, rest := nextReference(text)
		at := offset
		if depth == 0 {
			b.copy(plain, offset)
			at, offset = offset+len(plain), offset+len(text)-len(rest)
		} else {
			b.insert(plain, offset)
		}
		if reference != "" {
			m.reference(b, reference, at, depth+1)
		}
		text = rest
	}
}

// nextReference cuts text around its first $x or $(...).
func nextReference(text string) (plain, reference, rest string) {
	plain, rest, _ = strings.Cut(text, "$")
	if rest == "" {
		return text, "", ""
	}
	kind := strings.IndexByte("({", rest[0])
	if kind < 0 {
		return plain, rest[:1], rest[1:]
	}
	open := 0
	for i := range len(rest) {
		switch rest[i] {
		case rest[0]:
			open++
		case ")}"[kind]:
			if open--; open == 0 {
				return plain, rest[1:i], rest[i+1:]
			}
		}
	}
	return text, "", ""
}

func (m *makefile) reference(b *builder, reference string, offset, depth int) {
	function, argument, _ := strings.Cut(reference, " ")
	callee, _, _ := strings.Cut(argument, ",")
	value, body := m.values[reference], m.values[strings.TrimSpace(callee)]
	switch {
	case reference == "$":
		b.insert("$", offset)
	case depth > maxMakeDepth || !b.spend(len(reference)):
		b.variable(makeValue, offset)
	case value == "@" || value == "-": // a recipe's prefix
	case function == "error" || function == "warning" || function == "info": // these expand to nothing
	case value != "":
		m.expand(b, value, offset, depth)
	case syntax.ValidName(reference):
		b.variable(reference, offset)
	case function == "shell" && b.quote != '\'':
		b.insert("$( ", offset)
		m.expand(b, argument, offset, depth)
		b.insert(")", offset)
	case slices.Contains([]string{"wildcard", "strip", "abspath", "realpath", "sort"}, function):
		m.expand(b, argument, offset, depth)
	case function == "call" && body != "" && len(body)*len(argument) < 64*maxMakeValue:
		m.expand(b, callBody(body, argument), offset, depth)
	default:
		b.variable(makeValue, offset)
	}
}

// callBody returns the body of $(call name,a,b) with its arguments put in.
func callBody(body, arguments string) string {
	args := strings.Split(arguments, ",")
	var pairs []string
	for i, arg := range args[1:min(len(args), 10)] {
		n := string(rune('1' + i))
		pairs = append(pairs, "$$", "$$", "$("+n+")", arg, "${"+n+"}", arg, "$"+n, arg)
	}
	return strings.NewReplacer(pairs...).Replace(body)
}

package argv

import (
	"fmt"
	"strings"

	"github.com/rmguard/rmguard/internal/text"
)

// grammar lists a program's options. As in getopt, ":" after a name means that
// it needs a value; "?" means that it may have one, after "=".
type grammar struct {
	short string
	long  string // separated by spaces
	apply func(option)
}

type option struct {
	name     string // a letter, or the whole long name
	spelling string // the long name as typed
	value    string
	hasValue bool
}

type parser struct {
	Command
	inOrder bool // options end at the first operand

	backup        bool
	backupControl string
	hasSuffix     bool
	hasTarget     bool
	noClobber     bool
}

// usageError records the first usage error. After --help the program has already ended.
func (p *parser) usageError(problem string) {
	if !p.Invalid && !p.Info {
		p.Invalid, p.Problem = true, problem
	}
}

func (p *parser) markInfo() { p.Info = p.Info || (!p.Invalid && len(p.Unknown) == 0) }

func (p *parser) scan(g grammar) {
	p.Operands = make([]string, 0, len(p.Args))
	for rest := p.Args; len(rest) > 0; {
		arg, used := rest[0], 1
		switch {
		case arg == "--":
			p.Operands = append(p.Operands, rest[1:]...)
			return
		case len(arg) < 2 || arg[0] != '-':
			if p.inOrder {
				p.Operands = append(p.Operands, rest...)
				return
			}
			p.Operands, rest = append(p.Operands, arg), rest[1:]
			continue
		case arg[1] == '-':
			used += p.long(g, arg, rest[1:])
		default:
			used += p.short(g, arg, rest[1:])
		}
		p.Options, rest = append(p.Options, rest[:used]...), rest[used:]
	}
}

// short reads a cluster such as -rf, and returns how many of next it took.
func (p *parser) short(g grammar, arg string, next []string) int {
	for i := 1; i < len(arg); i++ {
		name := arg[i : i+1]
		switch {
		case name == ":" || !strings.Contains(g.short, name):
			p.Unknown = append(p.Unknown, "-"+name)
		case !strings.Contains(g.short, name+":"):
			g.apply(option{name: name})
		case i+1 < len(arg):
			g.apply(option{name: name, value: arg[i+1:], hasValue: true})
			return 0
		case len(next) > 0:
			g.apply(option{name: name, value: next[0], hasValue: true})
			return 1
		default:
			p.usageError("option requires an argument -- '" + name + "'")
		}
	}
	return 0
}

// long reads one long option, which may be shortened, and returns how many of next it took.
func (p *parser) long(g grammar, arg string, next []string) (used int) {
	var o option
	o.spelling, o.value, o.hasValue = strings.Cut(arg[2:], "=")
	spec, ok := matchLongOption(o.spelling, g.long)
	if !ok {
		p.Unknown = append(p.Unknown, arg)
		return 0
	}
	o.name = strings.TrimRight(spec, ":?")
	switch needsValue := strings.HasSuffix(spec, ":"); {
	case o.hasValue && spec == o.name:
		p.usageError("option '--" + o.name + "' doesn't allow an argument")
		return 0
	case needsValue && !o.hasValue && len(next) == 0:
		p.usageError("option '--" + o.name + "' requires an argument")
		return 0
	case needsValue && !o.hasValue:
		o.value, o.hasValue, used = next[0], true, 1
	}
	g.apply(o)
	return used
}

// matchLongOption finds the one long option that prefix stands for. Options after a
// "|" are newer: a prefix that was unique before they came keeps its meaning.
func matchLongOption(prefix, options string) (string, bool) {
	for generation := range strings.SplitSeq(options, "|") {
		var matches []string
		for spec := range strings.FieldsSeq(generation) {
			if strings.HasPrefix(strings.TrimRight(spec, ":?"), prefix) {
				matches = append(matches, spec)
			}
		}
		if len(matches) > 0 {
			return matches[0], len(matches) == 1
		}
	}
	return "", false
}

// matchKeyword returns what a keyword, which may be shortened, stands for.
func matchKeyword[T comparable](p *parser, what, word string, meanings map[string]T) T {
	meaning, exact := meanings[word]
	if exact {
		return meaning
	}
	problem := "invalid"
	for keyword, m := range meanings {
		if !strings.HasPrefix(keyword, word) {
			continue
		}
		if problem == "invalid" {
			problem, meaning = "", m
		} else if m != meaning {
			problem = "ambiguous"
		}
	}
	if problem != "" {
		p.usageError(fmt.Sprintf("%s argument %s for '%s'", problem, text.Quote(word), what))
		var none T
		return none
	}
	return meaning
}

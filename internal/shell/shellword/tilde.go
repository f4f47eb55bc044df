package shellword

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/sys/account"
)

func startsAsAssignment(parts []syntax.WordPart) bool {
	if len(parts) == 0 {
		return false
	}
	lit, ok := parts[0].(*syntax.Lit)
	if !ok {
		return false
	}
	name, _, ok := strings.Cut(lit.Value, "=")
	return ok && syntax.ValidName(name)
}

// tildes adds unquoted source text, which may be the first or last part of its word.
func (b *builder) tildes(s string, first, last, assigns bool) {
	if !assigns {
		b.tilde(s, first, last)
		return
	}
	if first && b.splits { // an argument of the form NAME=VALUE
		name, value, _ := strings.Cut(s, "=")
		if b.x.Plain && strings.Contains(value, "~") {
			b.x.unsupported("a ~ after = under sh")
		}
		b.add(name+"=", false)
		s = value
	}
	for {
		item, rest, more := strings.Cut(s, ":")
		escaped := more && (len(item)-len(strings.TrimRight(item, `\`)))%2 == 1
		if escaped {
			item = item[:len(item)-1]
		}
		b.tilde(item, first, (last || more) && !escaped)
		if !more {
			return
		}
		b.add(":", false)
		s, first = rest, !escaped
	}
}

func (b *builder) tilde(s string, atStart, atEnd bool) {
	prefix, _, slash := strings.Cut(s, "/")
	whole := atStart && (slash || atEnd)
	if whole && strings.HasPrefix(prefix, "~") && !strings.Contains(prefix, `\`) {
		if home, ok := b.x.home(prefix[1:]); ok {
			b.add(home, true)
			s = s[len(prefix):]
		}
	}
	b.literal(s, false)
}

func (x *Expander) home(user string) (string, bool) {
	var name string
	signOnly := user == "+" || user == "-"
	switch {
	case user == "":
		name = "HOME"
	case signOnly && x.Plain, !signOnly && strings.Trim(user, "+-0123456789") == "", strings.Contains(user, ":"):
		x.unsupported("~" + user)
		return "", false
	case user == "+":
		name = "PWD"
	case user == "-":
		name = "OLDPWD"
	default:
		// A directory service may be asked, so the lookups are few.
		if !x.spend(MaxWords/200, 0, 0) {
			return "", false
		}
		found, ok := account.Lookup(user)
		return found.Home, ok
	}
	switch v := x.Get(name); {
	case v.Unknown:
		return x.opaque("$" + name + " is not known"), true
	case len(v.Values) > 0:
		return v.Values[0], true
	case name == "HOME":
		return account.Self().User().Home, true
	}
	return "", false
}

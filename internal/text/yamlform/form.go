// Package yamlform reads YAML that people type into a form with known keys.
//
// It forgives what has one meaning (encodings, letter case in keywords, one value for a list),
// ignores nothing, and collects every problem with its line, its column and a way out.
package yamlform

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rmguard/rmguard/internal/text"
)

const (
	// MaxBytes is the size of the largest file read.
	MaxBytes = 1 << 20
	// maxValues counts each use of an alias anew, so that a small file cannot unfold into a huge one.
	maxValues     = 200_000
	bytesPerValue = 32
	// maxProblems applies to faults and to warnings, each.
	maxProblems = 1000
	maxMerges   = 16
)

// A Problem is a fault or a warning. Its strings are safe to print.
type Problem struct {
	Line, Column  int
	Warning       bool
	Message, Hint string
}

// A Form is one document being read.
type Form struct {
	Problems []Problem
	faults   int
	warnings int
	values   int
	root     *yaml.Node
	aliased  map[*yaml.Node]bool
}

// A Value is a node of the document, with the key that it stands under.
type Value struct {
	Key  string
	form *Form
	node *yaml.Node
	key  *yaml.Node
}

func (f *Form) add(p Problem) {
	count := &f.faults
	if p.Warning {
		count = &f.warnings
	}
	*count++
	if *count > maxProblems {
		return
	}
	// Each use of an alias meets the same problem again.
	if p.Message, p.Hint = text.Safe(p.Message), text.Safe(p.Hint); !slices.Contains(f.Problems, p) {
		f.Problems = append(f.Problems, p)
	}
}

// Faults counts the problems so far that are not warnings.
func (f *Form) Faults() int { return f.faults }

func (f *Form) value(key string, keyNode, n *yaml.Node) Value {
	if n.Alias != nil {
		n = n.Alias
	}
	v := Value{Key: key, form: f, node: n, key: keyNode}
	fitted := !f.full()
	if f.values += 1 + len(n.Value)/bytesPerValue; fitted && f.full() {
		f.add(Problem{1, 1, false, "the file holds more than " + text.Count(maxValues) + " values or 6 MB of text, counting each use of an alias", "use fewer aliases, or wildcards in place of long lists"})
	}
	return v
}

func (f *Form) full() bool { return f.values > maxValues }

// Position returns where the value starts.
func (v Value) Position() (line, column int) { return v.node.Line, v.node.Column }

// Fault records that the value cannot be used.
func (v Value) Fault(message, hint string) {
	v.form.add(Problem{v.node.Line, v.node.Column, false, message, hint})
}

// Warn records that the value is probably not what was meant.
func (v Value) Warn(message, hint string) {
	v.form.add(Problem{v.node.Line, v.node.Column, true, message, hint})
}

// AtKey returns the value's key, for a problem that lies there.
func (v Value) AtKey() Value {
	if v.key != nil {
		v.node = v.key
	}
	return v
}

// Quote puts a typed value in quotes for a message, shortened if it is long.
func Quote(s string) string {
	const most = 80
	if len(s) > most {
		s = strings.ToValidUTF8(s[:most], "") + "..."
	}
	return `"` + s + `"`
}

// IsEmpty reports whether nothing was written. A lone "~" is a home folder here, not YAML's null.
func (v Value) IsEmpty() bool {
	return v.node.Kind == yaml.ScalarNode && v.node.Tag == "!!null" && v.node.Value != "~"
}

// IsText reports whether the value is a single word, number or string.
func (v Value) IsText() bool { return v.node.Kind == yaml.ScalarNode && !v.IsEmpty() }

// IsBlank reports whether the value is empty or only white space.
func (v Value) IsBlank() bool {
	return v.IsEmpty() || v.IsText() && strings.TrimSpace(v.node.Value) == "" && v.node.Style&yaml.TaggedStyle == 0
}

// IsQuoted reports whether the value was written in quotes.
func (v Value) IsQuoted() bool {
	return v.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
}

// Text returns a single value, without the line end that a block leaves on it.
func (v Value) Text() (string, bool) {
	key := Quote(v.Key)
	switch {
	case !v.untagged():
	case v.IsBlank():
		v.AtKey().Fault(key+" has no value", `write one, in quotes if it starts with "#" or "&", or remove the key`)
	case v.node.Kind == yaml.SequenceNode:
		v.Fault(key+" takes one value, not a list", `give each value an entry of its own, or put the value in quotes if it starts with "["`)
	case v.node.Kind == yaml.MappingNode:
		v.Fault(key+" takes one value, not keys and values", `check the indentation, and put the value in quotes if it starts with "{" or holds ": "`)
	default:
		return strings.TrimRight(v.node.Value, "\n"), true
	}
	return "", false
}

func (v Value) untagged() bool {
	if v.node.Style&yaml.TaggedStyle == 0 || strings.HasPrefix(v.node.Tag, "!!") && v.node.Tag != "!!binary" {
		return true
	}
	v.Fault("YAML reads "+Quote(v.node.Tag)+" as a tag, which means nothing here", `put a value that starts with "!" in quotes`)
	return false
}

// Choice returns the index of the value among words, whatever its letter case.
func (v Value) Choice(words ...string) (int, bool) {
	s, ok := v.Text()
	i := slices.Index(words, strings.ToLower(strings.TrimSpace(s)))
	if ok && i < 0 {
		v.Fault(Quote(s)+" is not a value of "+Quote(v.Key)+foreignCharacter(s), suggest(s, words))
	}
	return max(i, 0), i >= 0
}

// Bool reads true or false, and also yes, no, on and off.
func (v Value) Bool() bool {
	switch strings.ToLower(v.node.Value) {
	case "yes", "y", "on":
		return true
	case "no", "n", "off":
		return false
	}
	i, _ := v.Choice("false", "true")
	return i == 1
}

// List returns the items of a list. One value stands for a list of one, and a list within the
// list, as an alias makes, is spliced in.
func (v Value) List() []Value { return v.list(0) }

func (v Value) list(depth int) []Value {
	switch {
	case v.form.full():
		return nil
	case depth == 0 && v.IsEmpty():
		return nil
	case v.node.Kind != yaml.SequenceNode:
		return []Value{v}
	case depth > maxMerges:
		v.Fault("lists are nested too deeply, or one holds an alias of itself", "write one flat list")
		return nil
	}
	v.untagged()
	items := make([]Value, 0, len(v.node.Content))
	for _, n := range v.node.Content {
		if v.form.full() {
			return nil
		}
		item := v.form.value(v.Key, nil, n)
		if n.Alias != nil && item.node.Kind == yaml.SequenceNode {
			items = append(items, item.list(depth+1)...)
		} else {
			items = append(items, item)
		}
	}
	return items
}

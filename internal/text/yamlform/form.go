// Package yamlform reads YAML that people type into a form with known keys.
//
// It forgives what has one meaning (encodings, letter case in keywords, one value for a list),
// ignores nothing, and collects every problem with its line, its column and a way out.
package yamlform

import (
	"errors"
	"io"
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
	// maxProblems applies to errors and to warnings, each.
	maxProblems = 1000
	// maxNesting bounds merges within merges, and lists within lists.
	maxNesting = 16
)

// A Problem is an error or a warning. Its strings are safe to print.
type Problem struct {
	Line, Column  int
	Warning       bool
	Message, Hint string
}

// A Form is one document being read.
type Form struct {
	Problems []Problem
	errors   int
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

// Open parses a file of one YAML document. If ok is false, the form's Problems say why.
func Open(data []byte) (f *Form, root Value, ok bool) {
	f = &Form{}
	fail := func(problems ...Problem) (*Form, Value, bool) {
		for _, p := range problems {
			f.add(p)
		}
		return f, Value{}, false
	}
	if len(data) > MaxBytes {
		return fail(Problem{1, 1, false, "the file is larger than 1 MiB", "check that it is the right file, and use wildcards in place of long lists"})
	}
	src := Normalize(data)
	if p, bad := badCharacter(src); bad {
		return fail(p)
	}
	if endsInHalfCharacter(data, src) {
		return fail(Problem{strings.Count(src, "\n") + 1, 1, false, "the file ends in half a UTF-16 character", "check that it is whole, and save it with the UTF-8 encoding"})
	}
	docs, err := documents(src)
	switch {
	case err != nil:
		return fail(syntaxProblems(src, err)...)
	case len(docs) == 0:
		return fail(Problem{1, 1, false, "the file is empty, or holds only comments", "start it with version: 1, or remove it"})
	case len(docs) > 1:
		return fail(Problem{docs[1].Line, 1, false, "a second YAML document starts here", `remove the "---" and join the two, or use two files`})
	}
	f.root = docs[0].Content[0]
	return f, f.value("", nil, f.root), true
}

// documents parses src, and leaves out the empty documents that a stray "---" makes.
func documents(src string) ([]*yaml.Node, error) {
	var docs []*yaml.Node
	for dec := yaml.NewDecoder(strings.NewReader(src)); ; {
		doc := new(yaml.Node)
		if err := dec.Decode(doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && (doc.Content[0].Tag != "!!null" || doc.Content[0].Value != "") {
			docs = append(docs, doc)
		}
	}
}

func (f *Form) add(p Problem) {
	count := &f.errors
	if p.Warning {
		count = &f.warnings
	}
	*count++
	if *count > maxProblems {
		return
	}
	p.Message, p.Hint = text.Safe(p.Message), text.Safe(p.Hint)
	// Each use of an alias meets the same problem again.
	if !slices.Contains(f.Problems, p) {
		f.Problems = append(f.Problems, p)
	}
}

// ErrorCount counts the problems so far that are not warnings.
func (f *Form) ErrorCount() int { return f.errors }

func (f *Form) value(key string, keyNode, n *yaml.Node) Value {
	if n.Alias != nil {
		n = n.Alias
	}
	v := Value{Key: key, form: f, node: n, key: keyNode}
	wasFull := f.full()
	f.values += 1 + len(n.Value)/bytesPerValue
	if f.full() && !wasFull {
		f.add(Problem{1, 1, false, "the file holds more than " + text.Count(maxValues) + " values or 6 MB of text, counting each use of an alias", "use fewer aliases, or wildcards in place of long lists"})
	}
	return v
}

func (f *Form) full() bool { return f.values > maxValues }

// Position returns where the value starts.
func (v Value) Position() (line, column int) { return v.node.Line, v.node.Column }

// Reject records that the value cannot be used.
func (v Value) Reject(message, hint string) {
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
	onlySpace := v.IsText() && strings.TrimSpace(v.node.Value) == ""
	return v.IsEmpty() || onlySpace && v.node.Style&yaml.TaggedStyle == 0
}

// IsQuoted reports whether the value was written in quotes.
func (v Value) IsQuoted() bool {
	return v.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
}

// Text returns a single value, without the line end that a block leaves on it.
func (v Value) Text() (string, bool) {
	key := Quote(v.Key)
	switch {
	case !v.checkTag():
	case v.IsBlank():
		v.AtKey().Reject(key+" has no value", `write one, in quotes if it starts with "#" or "&", or remove the key`)
	case v.node.Kind == yaml.SequenceNode:
		v.Reject(key+" takes one value, not a list", `give each value an entry of its own, or put the value in quotes if it starts with "["`)
	case v.node.Kind == yaml.MappingNode:
		v.Reject(key+" takes one value, not keys and values", `check the indentation, and put the value in quotes if it starts with "{" or holds ": "`)
	default:
		return strings.TrimRight(v.node.Value, "\n"), true
	}
	return "", false
}

// checkTag rejects a tag other than YAML's own, and returns whether the value may be used.
func (v Value) checkTag() bool {
	if v.node.Style&yaml.TaggedStyle == 0 || strings.HasPrefix(v.node.Tag, "!!") && v.node.Tag != "!!binary" {
		return true
	}
	v.Reject("YAML reads "+Quote(v.node.Tag)+" as a tag, which means nothing here", `put a value that starts with "!" in quotes`)
	return false
}

// Choice returns the index of the value among words, whatever its letter case.
func (v Value) Choice(words ...string) (int, bool) {
	s, ok := v.Text()
	i := slices.Index(words, strings.ToLower(strings.TrimSpace(s)))
	if ok && i < 0 {
		v.Reject(Quote(s)+" is not a value of "+Quote(v.Key)+nonASCIINote(s), suggest(s, words))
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
	case v.form.full(), depth == 0 && v.IsEmpty():
		return nil
	case v.node.Kind != yaml.SequenceNode:
		return []Value{v}
	case depth > maxNesting:
		v.Reject("lists are nested too deeply, or one holds an alias of itself", "write one flat list")
		return nil
	}
	v.checkTag()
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

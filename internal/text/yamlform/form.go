// Package yamlform reads YAML that people type into a form with known keys.
//
// It forgives what has one meaning (encodings, letter case in keywords, one value for a list),
// ignores nothing, and collects every problem with its line, its column and a way out.
package yamlform

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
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

// Choice returns the index of the value among words, whatever its letter case. It rejects
// any other value, and returns 0 for it.
func (v Value) Choice(words ...string) int {
	s, ok := v.Text()
	i := slices.Index(words, strings.ToLower(strings.TrimSpace(s)))
	if ok && i < 0 {
		v.Reject(Quote(s)+" is not a value of "+Quote(v.Key)+nonASCIINote(s), suggest(s, words))
	}
	return max(i, 0)
}

// Bool reads true or false, and also yes, no, on and off.
func (v Value) Bool() bool {
	switch strings.ToLower(v.node.Value) {
	case "yes", "y", "on":
		return true
	case "no", "n", "off":
		return false
	}
	return v.Choice("false", "true") == 1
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

// Fields are the values of a mapping.
type Fields []Value

// Get returns the value of a key.
func (f Fields) Get(key string) (Value, bool) {
	for _, v := range f {
		if v.Key == key {
			return v, true
		}
	}
	return Value{}, false
}

// List returns the items under a key, or none if the key is absent.
func (f Fields) List(key string) []Value {
	if v, ok := f.Get(key); ok {
		return v.List()
	}
	return nil
}

// Fields returns the values of a mapping under the given keys, with "<<" merges applied.
// Any other key, and any repeated one, is an error.
func (v Value) Fields(keys ...string) Fields {
	if v.node.Kind != yaml.MappingNode {
		at, hint := v, "write it as {"+keys[0]+": ...}, with a space after the colon"
		if v.IsEmpty() {
			at = v.AtKey()
		}
		at.Reject(fmt.Sprintf("%s takes keys and values (%s)", v.subject(), strings.Join(keys, ", ")), hint)
		return nil
	}
	v.checkTag()
	return v.fields(keys, 0)
}

func (v Value) subject() string {
	if v.Key == "" {
		return "the file"
	}
	return Quote(v.Key)
}

func (v Value) fields(keys []string, depth int) Fields {
	fields := make(Fields, 0, len(v.node.Content)/2)
	var merges []Value
	for i := 0; i+1 < len(v.node.Content) && !v.form.full(); i += 2 {
		k := v.node.Content[i]
		field := v.form.value(strings.ReplaceAll(strings.ToLower(k.Value), "-", "_"), k, v.node.Content[i+1])
		first, repeated := fields.Get(field.Key)
		switch {
		case k.Tag == "!!merge":
			merges = append(merges, field.List()...)
		case repeated:
			field.AtKey().Reject(fmt.Sprintf("%s is repeated: it is also on line %d", Quote(k.Value), first.key.Line),
				`keep one of them; a new entry of a list starts with "- "`)
		case k.Kind == yaml.ScalarNode && slices.Contains(keys, field.Key):
			fields = append(fields, field)
		case v.node != v.form.root || !v.form.holdsUsedAnchors(v.node.Content[i+1]):
			field.unknownKey(keys, v.node.Style == yaml.FlowStyle)
		}
	}
	for _, m := range merges {
		if m.node.Kind != yaml.MappingNode || depth >= maxNesting {
			m.Reject(`"<<" takes an alias of keys and values, other than its own`, "write <<: *name")
			continue
		}
		for _, field := range m.fields(keys, depth+1) {
			if _, set := fields.Get(field.Key); !set {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

func (v Value) unknownKey(keys []string, inBraces bool) {
	typed := v.key.Value
	hint := suggest(typed, keys)
	before, _, hasColon := strings.Cut(typed, ":")
	switch {
	case hasColon && slices.Contains(keys, strings.ToLower(before)):
		hint = "put a space after the colon"
	case inBraces && v.IsEmpty():
		hint = "within braces a comma ends a value, so put a value that holds one in quotes, or a list in [ ]"
	case closestWord(typed, keys) == "":
		hint = "check its indentation, or " + hint
	}
	v.AtKey().Reject("unknown key "+Quote(typed)+nonASCIINote(typed), hint)
}

// holdsUsedAnchors reports whether n only defines anchors, one of which is used. A top-level key
// of any name may hold such definitions.
func (f *Form) holdsUsedAnchors(n *yaml.Node) bool {
	defined := []*yaml.Node{n}
	if n.Anchor == "" {
		defined = nil
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode || i%2 == 1 {
				defined = append(defined, child)
			}
		}
	}
	if f.aliased == nil {
		f.aliased = map[*yaml.Node]bool{}
		f.findAliases(f.root)
	}
	return !slices.ContainsFunc(defined, func(d *yaml.Node) bool { return d.Anchor == "" }) &&
		slices.ContainsFunc(defined, func(d *yaml.Node) bool { return f.aliased[d] })
}

func (f *Form) findAliases(n *yaml.Node) {
	if n.Alias != nil {
		f.aliased[n.Alias] = true
	}
	for _, child := range n.Content {
		f.findAliases(child)
	}
}

// CheckVersion checks the document's "version", and returns false for a newer one, whose other
// keys may mean something else.
func (v Value) CheckVersion(newest int) bool {
	if v.node.Kind != yaml.MappingNode {
		return true
	}
	want := "version: " + strconv.Itoa(newest)
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		if !strings.EqualFold(v.node.Content[i].Value, "version") {
			continue
		}
		field := v.form.value("version", v.node.Content[i], v.node.Content[i+1])
		s, ok := field.Text()
		switch n, err := strconv.ParseFloat(strings.TrimSpace(s), 64); {
		case !ok:
		case err == nil && n > float64(newest):
			field.Reject(fmt.Sprintf("version %s is newer than this rmguard, which reads version %d", s, newest), "upgrade rmguard, or use a file written for "+want)
			return false
		case n != float64(newest):
			field.Reject(Quote(s)+" is not a version"+nonASCIINote(s), "write "+want)
		}
		return true
	}
	v.Reject(`"version" is missing`, "start the file with "+want)
	return true
}

// suggest returns a hint for a word that is none of the given ones.
func suggest(typed string, words []string) string {
	if near := closestWord(typed, words); near != "" {
		return `did you mean "` + near + `"?`
	}
	return "use " + english.WordSeries(words, "or")
}

// closestWord returns the word that typed is most likely a misspelling of, or "".
func closestWord(typed string, words []string) string {
	const longest = 40
	if len(typed) > longest {
		return ""
	}
	typed = strings.ToLower(typed)
	best, least := "", min(len(typed)/3+1, 3)+1
	for _, w := range words {
		d := text.EditDistance(typed, w)
		if len(typed) >= 3 && (strings.HasPrefix(typed, w) || strings.HasPrefix(w, typed)) {
			d = min(d, 2)
		}
		if d < least {
			best, least = w, d
		}
	}
	return best
}

// nonASCIINote points out what makes a keyword differ from the one that it looks like.
func nonASCIINote(word string) string {
	for _, r := range word {
		if r >= utf8.RuneSelf {
			return fmt.Sprintf(" (it holds U+%04X, which is not a plain ASCII character)", r)
		}
	}
	return ""
}

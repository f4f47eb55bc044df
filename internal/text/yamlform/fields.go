package yamlform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"go.yaml.in/yaml/v3"

	"github.com/rmguard/rmguard/internal/text"
)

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
	want := fmt.Sprintf("version: %d", newest)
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

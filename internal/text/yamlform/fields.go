package yamlform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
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

// Fields returns the values of a mapping under the given keys, with "<<" merges applied.
// Any other key, and any repeated one, is a fault.
func (v Value) Fields(keys ...string) (Fields, bool) {
	if v.node.Kind != yaml.MappingNode {
		at, hint := v, "write it as {"+keys[0]+": ...}, with a space after the colon"
		if v.IsEmpty() {
			at = v.AtKey()
		}
		at.Fault(fmt.Sprintf("%s takes keys and values (%s)", v.subject(), strings.Join(keys, ", ")), hint)
		return nil, false
	}
	v.untagged()
	return v.fields(keys, 0), true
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
			field.AtKey().Fault(fmt.Sprintf("%s is repeated: it is also on line %d", Quote(k.Value), first.key.Line),
				`keep one of them; a new entry of a list starts with "- "`)
		case k.Kind == yaml.ScalarNode && slices.Contains(keys, field.Key):
			fields = append(fields, field)
		case v.node != v.form.root || !v.form.holdsUsedAnchors(v.node.Content[i+1]):
			field.unknownKey(keys, v.node.Style == yaml.FlowStyle)
		}
	}
	for _, m := range merges {
		if m.node.Kind != yaml.MappingNode || depth >= maxMerges {
			m.Fault(`"<<" takes an alias of keys and values, other than its own`, "write <<: *name")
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
	before, _, glued := strings.Cut(typed, ":")
	switch {
	case glued && slices.Contains(keys, strings.ToLower(before)):
		hint = "put a space after the colon"
	case inBraces && v.IsEmpty():
		hint = "within braces a comma ends a value, so put a value that holds one in quotes, or a list in [ ]"
	case nearest(typed, keys) == "":
		hint = "check its indentation, or " + hint
	}
	v.AtKey().Fault("unknown key "+Quote(typed)+foreignCharacter(typed), hint)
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
		f.noteAliases(f.root)
	}
	return !slices.ContainsFunc(defined, func(d *yaml.Node) bool { return d.Anchor == "" }) &&
		slices.ContainsFunc(defined, func(d *yaml.Node) bool { return f.aliased[d] })
}

func (f *Form) noteAliases(n *yaml.Node) {
	if n.Alias != nil {
		f.aliased[n.Alias] = true
	}
	for _, child := range n.Content {
		f.noteAliases(child)
	}
}

// Version checks the document's "version" before its other keys, which a newer one may change.
func (v Value) Version(newest int) bool {
	want := fmt.Sprintf("version: %d", newest)
	for i := 0; v.node.Kind == yaml.MappingNode && i+1 < len(v.node.Content); i += 2 {
		if !strings.EqualFold(v.node.Content[i].Value, "version") {
			continue
		}
		field := v.form.value("version", v.node.Content[i], v.node.Content[i+1])
		s, ok := field.Text()
		switch n, err := strconv.ParseFloat(strings.TrimSpace(s), 64); {
		case !ok:
		case err == nil && n > float64(newest):
			field.Fault(fmt.Sprintf("version %s is newer than this rmguard, which reads version %d", s, newest), "upgrade rmguard, or use a file written for "+want)
			return false
		case n != float64(newest):
			field.Fault(Quote(s)+" is not a version"+foreignCharacter(s), "write "+want)
		}
		return true
	}
	if v.node.Kind == yaml.MappingNode {
		v.Fault(`"version" is missing`, "start the file with "+want)
	}
	return true
}

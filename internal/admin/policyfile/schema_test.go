package policyfile

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/policy"
)

func TestSchemaAndLoaderAgree(t *testing.T) {
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	testenv.Must(t, err)
	compiler := jsonschema.NewCompiler()
	testenv.Must(t, compiler.AddResource("schema.json", doc))
	schema, err := compiler.Compile("schema.json")
	testenv.Must(t, err)

	starter, err := Starter(nil, false)
	testenv.Must(t, err)
	valid := map[string]bool{starter: true, "version: 2": false, "protect: []": false}
	for _, file := range []string{"examples/policies/studio.yaml", "examples/policies/one-person.yaml", "policy/testdata/version1.yaml"} {
		data, err := os.ReadFile("../../../" + file)
		testenv.Must(t, err)
		valid[string(data)] = true
	}
	for rule, ok := range map[string]bool{
		"/a": true, "{path: ~}": true, "{path: /a, keep: 2 weeks, scratch: tmp, routine: {size: 1.5 GiB, per: 1h30m}}": true,
		"{path: a}": false, "{reason: x}": false, "{path: /a, keep: 14}": false, "{path: /a, require: approval}": false, "{path: /a, who: {}}": false,
		"{path: /a, scratch: [/tmp]}": false, "{path: /a, routine: {per: 1h}}": false, "{path: /a, routine: {files: -1}}": false,
	} {
		valid["version: 1\nprotect: ["+rule+"]"] = ok
	}
	for content, want := range valid {
		var value any
		testenv.Must(t, yaml.Unmarshal([]byte(content), &value))
		_, loaderErr := policy.Parse("p", []byte(content))
		if schemaErr := schema.Validate(value); (loaderErr == nil) != want || (schemaErr == nil) != want {
			t.Errorf("%s\nloader: %v\nschema: %v", content, loaderErr, schemaErr)
		}
	}
}

type schemaNode struct {
	Properties, Definitions map[string]schemaNode
	Enum                    []string
}

// The loader lists what it accepts when it meets a word that is like none of them.
func TestSchemaListsTheLoadersWords(t *testing.T) {
	var root schemaNode
	testenv.Must(t, json.Unmarshal([]byte(Schema), &root))
	rule, backup := root.Definitions["rule"], root.Definitions["backup"]
	for content, node := range map[string]schemaNode{
		"zzzz: 1": root, "protect: {zzzz: 1}": rule, "backups: {zzzz: 1}": backup,
		"protect: {who: {zzzz: 1}}":        rule.Properties["who"],
		"protect: {routine: {zzzz: 1}}":    rule.Properties["routine"],
		"protect: {unattended: {zzzz: 1}}": rule.Properties["unattended"],
		"protect: {scope: zzzz}":           rule.Properties["scope"],
		"protect: {require: zzzz}":         rule.Properties["require"],
		"backups: {restic: {zzzz: 1}}":     backup.Properties["restic"],
	} {
		hint := policy.Check("p", []byte("version: 1\n"+content), policy.Accounts{})[0].Hint
		_, list, _ := strings.Cut(hint, "use ")
		got := slices.Sorted(slices.Values(regexp.MustCompile(", | or ").Split(list, -1)))
		want := slices.AppendSeq(slices.Clone(node.Enum), maps.Keys(node.Properties))
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%s: the loader takes %q, the schema %q", content, got, want)
		}
	}
}

package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
)

const (
	formatVersion = 1
	// Limits on one file. Patterns are its paths and scratch, with braces expanded.
	maxPatterns        = 20_000
	maxAllPatternBytes = 2 << 20
	maxBackups         = 1000
)

// A decoder adds one file to a policy.
type decoder struct {
	policy *Policy
	file   string
	rank   rank
	form   *yamlform.Form

	patterns, patternBytes, backups int
	// survey is set when the file is also checked against this machine.
	survey *survey
}

// add reads a file into the policy, which is fit for use only if none of the problems is a fault.
func (p *Policy) add(file string, data []byte, rank rank, s *survey) []Problem {
	p.sources = append(p.sources, file)
	form, root, ok := yamlform.Open(data)
	if ok && root.Version(formatVersion) {
		d := decoder{policy: p, file: file, rank: rank, form: form, survey: s}
		d.document(root)
	}
	var problems []Problem
	for _, fp := range form.Problems {
		problems = append(problems, Problem{Position{file, fp.Line, fp.Column}, fp.Warning, fp.Message, fp.Hint})
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column)
	})
	return problems
}

func (d *decoder) position(v yamlform.Value) Position {
	line, column := v.Position()
	return Position{d.file, line, column}
}

func (d *decoder) document(root yamlform.Value) {
	fields, _ := root.Fields("version", "protect", "backups")
	entries := 0
	for _, section := range fields {
		if section.Key == "version" {
			continue
		}
		for _, v := range section.List() {
			if entries++; section.Key == "protect" {
				d.rule(v)
			} else {
				d.backup(v)
			}
		}
	}
	if entries == 0 && d.form.Faults() == 0 {
		root.Warn("the file has no rules", `list the folders to guard under "protect"`)
	}
}

func ruleKeys() []string {
	return []string{"path", "reason", "scope", "require", "who", "scratch", "routine", "unattended", "keep", "trash", "approvers"}
}

func (d *decoder) rule(v yamlform.Value) {
	r := &Rule{Source: d.position(v), Require: Confirm, Keep: DefaultKeep, rank: d.rank}
	faults := d.form.Faults()
	var fields yamlform.Fields
	if v.IsText() {
		v.Key = "path"
		fields = yamlform.Fields{v}
	} else if f, ok := v.Fields(ruleKeys()...); ok {
		fields = f
	}
	for _, f := range fields {
		d.ruleField(r, f)
	}
	if d.form.Faults() > faults && r.paths == nil {
		return
	}
	path, ok := fields.Get("path")
	if !ok {
		v.Fault(`this rule has no "path"`, `add one; if these keys belong to the rule above, remove the "- " before them`)
		return
	}
	if d.form.Faults() == faults {
		reviewRule(r, fields)
	}
	d.survey.rule(r, path)
	d.policy.rules = append(d.policy.rules, r)
}

func (d *decoder) ruleField(r *Rule, v yamlform.Value) {
	switch v.Key {
	case "path":
		r.Path, r.paths = d.rulePath(v)
	case "reason":
		r.Reason = readReason(v)
	case "scope":
		i, _ := v.Choice(scopeWords()...)
		r.Scope = Scope(i)
	case "require":
		i, _ := v.Choice(requireWords()...)
		r.Require = Require(i)
	case "who":
		r.Who, _ = d.people(v)
	case "scratch":
		d.scratch(r, v)
	case "routine":
		faults := d.form.Faults()
		fields, _ := v.Fields("files", "size", "per")
		if r.Routine = readBudget(v, fields); r.Routine == nil && d.form.Faults() == faults {
			v.AtKey().Fault(`"routine" sets no limit`, "write routine: {files: 50, size: 5GB, per: 10m}, or remove it")
		}
	case "unattended":
		people, fields := d.people(v, "files", "size", "per")
		r.Unattended = &Unattended{people, readBudget(v, fields)}
	case "keep":
		r.Keep = readKeep(v)
	case "trash":
		r.Trash = d.plainPath(v)
	case "approvers":
		r.Approvers = d.plainPath(v)
		d.survey.file(v, r.Approvers)
	}
}

func readReason(v yamlform.Value) string {
	if v.IsBlank() {
		return ""
	}
	s, _ := v.Text()
	return strings.Join(strings.Fields(s), " ")
}

// people reads users and groups from a mapping that may hold more keys.
func (d *decoder) people(v yamlform.Value, more ...string) (People, yamlform.Fields) {
	faults := d.form.Faults()
	fields, _ := v.Fields(append([]string{"users", "groups"}, more...)...)
	names := func(key string) (names []string) {
		list, ok := fields.Get(key)
		if !ok {
			return nil
		}
		for _, item := range list.List() {
			name, _ := item.Text()
			if name = strings.TrimSpace(name); strings.ContainsAny(name, ",;") {
				item.Fault(yamlform.Quote(name)+" is read as one name", "write a list: ["+strings.ReplaceAll(name, ";", ",")+"]")
			} else if strings.ContainsAny(name, "*?") {
				item.Fault("wildcards do not work in "+yamlform.Quote(key), "list the names, or use a group")
			} else if name != "" {
				d.survey.account(item, name)
			}
			names = append(names, name)
		}
		return names
	}
	p := People{names("users"), names("groups")}
	if p.Empty() && d.form.Faults() == faults {
		v.AtKey().Fault(yamlform.Quote(v.Key)+" lists nobody", "add users or groups, or remove it")
	}
	return p, fields
}

// readBudget returns nil if no limit is set.
func readBudget(v yamlform.Value, fields yamlform.Fields) *Budget {
	b := &Budget{Files: -1, Bytes: -1, Per: time.Hour}
	files, hasFiles := fields.Get("files")
	if hasFiles {
		b.Files = readCount(files)
	}
	size, hasSize := fields.Get("size")
	if hasSize {
		b.Bytes = readSize(size)
	}
	per, hasPer := fields.Get("per")
	if hasPer {
		b.Per = readSpan(per)
	}
	switch {
	case !hasFiles && !hasSize:
		if hasPer {
			per.AtKey().Fault(`"per" has nothing to limit`, `add "files" or "size"`)
		}
		return nil
	case !hasPer:
		v.AtKey().Warn(`this budget has no "per", so it counts per hour`, "say so with per: 1h")
	}
	return b
}

// reviewRule finds keys that contradict each other.
func reviewRule(r *Rule, fields yamlform.Fields) {
	moot := func(because, hint string, keys ...string) {
		for _, key := range keys {
			if v, ok := fields.Get(key); ok {
				v.AtKey().Warn(fmt.Sprintf("%q has no effect %s", key, because), hint)
			}
		}
	}
	switch r.Require {
	case Deny:
		moot(`beside "require: deny", which refuses everyone`, `to let only some accounts delete, drop "deny" and list them under "who"`, "unattended", "routine", "who")
	case None:
		moot(`while "require: none" asks and refuses nobody`, `it starts to count when "require" is raised`, "unattended", "routine", "who")
	}
	if r.Require != Approval {
		moot(`without "require: approval"`, "add that, or remove this key", "approvers")
	} else if v, _ := fields.Get("require"); r.Approvers == "" {
		v.Fault(`"require: approval" needs "approvers"`, "add approvers: with the path of an allowed_signers file")
	}
	if r.Scope == Folder {
		moot(`with "scope: folder", which leaves all that is inside free`, "remove one of the two", "scratch", "routine")
		r.scratch = nil
	}
	if r.Keep == 0 {
		moot(`with "keep: 0", which deletes for good`, "remove one of the two", "trash")
	}
}

// afford reports whether more patterns fit the file's limits. It reports only the first that do not.
func (d *decoder) afford(v yamlform.Value, globs []string) bool {
	const bytesPerClass = 64
	d.patterns += len(globs)
	for _, glob := range globs {
		d.patternBytes += len(glob) + bytesPerClass*strings.Count(glob, "[")
	}
	if d.overBudget() {
		v.Fault("with its braces and aliases expanded, the file has more than "+text.Count(maxPatterns)+" patterns or 2 MiB of them, which would slow every rm",
			"use wildcards in place of long lists")
	}
	return !d.overBudget()
}

func (d *decoder) overBudget() bool {
	return d.patterns > maxPatterns || d.patternBytes > maxAllPatternBytes
}

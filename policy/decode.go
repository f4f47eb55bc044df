package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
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

func backupKeys() []string {
	return []string{"name", "of", "snapshots", "restic", "offsite", "max_age", "max_restore", "verify_every", "records"}
}

func (d *decoder) backup(v yamlform.Value) {
	if d.backups++; d.backups == maxBackups+1 {
		v.Fault("the file has more than "+strconv.Itoa(maxBackups)+" backups", "declare backups of folders higher up")
	}
	if d.backups > maxBackups {
		return
	}
	faults := d.form.Faults()
	fields, _ := v.Fields(backupKeys()...)
	b := Backup{Source: d.position(v)}
	for _, f := range fields {
		d.backupField(&b, f)
	}
	switch {
	case d.form.Faults() > faults:
	case b.Name == "":
		v.Fault(`this backup has no "name"`, "add one, such as name: filer")
	case b.Of == "":
		v.Fault(`this backup has no "of"`, "add the live folder that it is a backup of")
	case b.Snapshots == "" && b.Restic == nil:
		v.Fault("this backup does not say where it is", `add "snapshots" or "restic"`)
	case b.Snapshots != "" && b.Restic != nil:
		v.Fault(`this backup has both "snapshots" and "restic"`, "make it two backups")
	default:
		d.policy.backups = append(d.policy.backups, b)
	}
}

func (d *decoder) backupField(b *Backup, v yamlform.Value) {
	switch v.Key {
	case "name":
		b.Name = d.backupName(v)
	case "of":
		b.Of = d.plainPath(v)
		d.survey.file(v, b.Of)
	case "snapshots":
		b.Snapshots = d.plainPath(v)
		if _, err := parseGlob(b.Snapshots); err != nil {
			badPattern(v, b.Snapshots, err)
		}
	case "restic":
		b.Restic = d.restic(v)
	case "offsite":
		b.Offsite = v.Bool()
	case "max_age":
		b.MaxAge = readSpan(v)
	case "max_restore":
		b.MaxRestore = readSpan(v)
	case "verify_every":
		b.VerifyEvery = readSpan(v)
	case "records":
		b.Records = d.plainPath(v)
	}
}

// backupName keeps names apart, since a drill's record goes by the name. One that an earlier
// source took gets a number: an admin's new backup must not stop some user's rm.
func (d *decoder) backupName(v yamlform.Value) string {
	const longest = 100
	written, _ := v.Text()
	written = strings.TrimSpace(written)
	if len(written) > longest || strings.ContainsFunc(written, func(r rune) bool { return r == '/' || r < ' ' }) {
		v.Fault(yamlform.Quote(written)+" cannot name a backup", "use a short name without slashes")
	}
	name := written
	for n := 2; ; n++ {
		i := slices.IndexFunc(d.policy.backups, func(b Backup) bool { return b.Name == name })
		if i < 0 {
			return name
		}
		if at := d.policy.backups[i].Source; at.File == d.file {
			v.Fault("the backup name "+yamlform.Quote(written)+" is repeated: it is also on line "+strconv.Itoa(at.Line), "give each backup its own name")
			return name
		}
		name = written + "-" + strconv.Itoa(n)
	}
}

func (d *decoder) restic(v yamlform.Value) *Restic {
	faults := d.form.Faults()
	fields, _ := v.Fields(resticKeys()...)
	r := &Restic{}
	for _, f := range fields {
		switch f.Key {
		case "repository":
			r.Repository, _ = f.Text()
			if first, _, _ := strings.Cut(r.Repository, "/"); r.Repository != "" && !strings.Contains(first, ":") {
				r.Repository = d.plainPath(f)
			}
		case "password_file":
			r.PasswordFile = d.plainPath(f)
		case "host":
			r.Host, _ = f.Text()
		case "tag":
			r.Tag, _ = f.Text()
		case "path":
			r.Path = d.plainPath(f)
		}
	}
	if r.Repository == "" && d.form.Faults() == faults {
		v.AtKey().Fault(`"restic" has no "repository"`, "add the path or address that restic -r takes")
	}
	return r
}

func resticKeys() []string { return []string{"repository", "password_file", "host", "tag", "path"} }

func readCount(v yamlform.Value) int64 {
	s, ok := v.Text()
	n, rest, isNumber := text.CutNumber(strings.TrimSpace(s))
	// "1.000" is a thousand in much of the world.
	fraction := strings.Contains(strings.TrimSuffix(s, ".0"), ".")
	if ok && (!isNumber || rest != "" || fraction || n >= math.MaxInt64) {
		v.Fault(yamlform.Quote(s)+" is not a number of files", "write a whole number, such as 50 or 100000; leave the key out for no limit")
	}
	return int64(n)
}

func readSize(v yamlform.Value) int64 {
	s, ok := v.Text()
	n, unit, isNumber := text.CutNumber(strings.TrimSpace(s))
	scale, isUnit := text.SizeUnit(unit)
	switch n *= scale; {
	case !ok:
	case !isNumber || !isUnit || n >= math.MaxInt64:
		v.Fault(yamlform.Quote(s)+" is not a size", "write a number and a unit, such as 500 MB, 1.5 GB or 2 GiB")
	case unit == "" && n > 0 && n < 1e6:
		v.Warn(yamlform.Quote(s)+" has no unit, so it means bytes", "add one, such as MB or GB")
	}
	return int64(math.Round(n))
}

func readDuration(v yamlform.Value) (time.Duration, bool) {
	s, ok := v.Text()
	if !ok {
		return 0, false
	}
	d, ok := text.ParseDuration(s)
	if _, rest, isNumber := text.CutNumber(s); !ok && isNumber && rest == "" {
		v.Fault(yamlform.Quote(s)+" has no unit", "write "+s+"d for days, "+s+"h for hours or "+s+"min for minutes")
	} else if !ok {
		v.Fault(yamlform.Quote(s)+" is not a length of time", "write a number and a unit, such as 10m, 12h, 14d or 2 weeks, up to 100 years")
	}
	return d, ok
}

// readSpan reads a duration that cannot be zero.
func readSpan(v yamlform.Value) time.Duration {
	d, ok := readDuration(v)
	if ok && d < time.Second {
		v.Fault(yamlform.Quote(v.Key)+" must be at least a second", "write a length of time such as 10m or 24h")
	}
	return d
}

// readKeep doubts "6m", whose author may expect months and would get minutes.
func readKeep(v yamlform.Value) time.Duration {
	d, ok := readDuration(v)
	if !ok {
		return d
	}
	s, _ := v.Text()
	if _, unit, _ := text.CutNumber(s); strings.EqualFold(unit, "m") && d > 0 {
		number := strings.TrimRight(s, "mM ")
		v.Warn(yamlform.Quote(s)+" means minutes, not months", "write "+number+"min for minutes, or 30d for each month")
	}
	return d
}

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
	// Limits on one file. Patterns are its paths, scratch and disposable, with braces expanded.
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
	// machine is set when the file is also checked against this machine.
	machine *machineCheck
}

// add reads a file into the policy, which is fit for use only if none of the problems is an error.
func (p *Policy) add(file string, data []byte, rank rank, machine *machineCheck) []Problem {
	p.sources = append(p.sources, file)
	form, root, ok := yamlform.Open(data)
	if ok && root.CheckVersion(formatVersion) {
		d := decoder{policy: p, file: file, rank: rank, form: form, machine: machine}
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
	entries := 0
	for _, section := range root.Fields("version", "protect", "backups") {
		if section.Key == "version" {
			continue
		}
		for _, v := range section.List() {
			entries++
			if section.Key == "protect" {
				d.rule(v)
			} else {
				d.backup(v)
			}
		}
	}
	if entries == 0 && d.form.ErrorCount() == 0 {
		root.Warn("the file has no rules", `list the folders to guard under "protect"`)
	}
}

func (d *decoder) rule(v yamlform.Value) {
	r := &Rule{Source: d.position(v), Require: Confirm, Keep: DefaultKeep, rank: d.rank}
	errorsBefore := d.form.ErrorCount()
	var fields yamlform.Fields
	if v.IsText() {
		v.Key = "path"
		fields = yamlform.Fields{v}
	} else {
		fields = v.Fields("path", "reason", "scope", "require", "who", "scratch", "disposable", "allow", "routine", "unattended", "keep", "trash", "approvers")
	}
	for _, f := range fields {
		d.ruleField(r, f)
	}
	if d.form.ErrorCount() > errorsBefore && r.paths == nil {
		return
	}
	path, ok := fields.Get("path")
	if !ok {
		v.Reject(`this rule has no "path"`, `add one; if these keys belong to the rule above, remove the "- " before them`)
		return
	}
	if d.form.ErrorCount() == errorsBefore {
		checkContradictions(r, fields)
	}
	d.machine.rule(r, path)
	d.policy.rules = append(d.policy.rules, r)
}

func (d *decoder) ruleField(r *Rule, v yamlform.Value) {
	switch v.Key {
	case "path":
		r.Path, r.paths = d.rulePath(v)
	case "reason":
		r.Reason = readReason(v)
	case "scope":
		r.Scope = Scope(v.Choice(scopeWords()...))
	case "require":
		r.Require = Require(v.Choice(requireWords()...))
	case "who":
		r.Who, _ = d.people(v)
	case "scratch":
		r.Scratch, r.scratch = d.relativePatterns(v)
	case "disposable":
		r.Disposable, r.disposable = d.relativePatterns(v)
	case "allow":
		r.Allow = readAllow(v)
	case "routine":
		errorsBefore := d.form.ErrorCount()
		r.Routine = readBudget(v, v.Fields("files", "size", "per"))
		if r.Routine == nil && d.form.ErrorCount() == errorsBefore {
			v.AtKey().Reject(`"routine" sets no limit`, "write routine: {files: 50, size: 5GB, per: 10m}, or remove it")
		}
	case "unattended":
		people, fields := d.people(v, "files", "size", "per")
		r.Unattended = &Unattended{people, readBudget(v, fields)}
	case "keep":
		r.Keep = readKeep(v)
	case "trash":
		r.Trash, r.TrashInside = d.trash(v)
	case "approvers":
		r.Approvers = d.plainPath(v)
		d.machine.file(v, r.Approvers)
	}
}

func readAllow(list yamlform.Value) (a Allow) {
	for _, v := range list.List() {
		if v.IsText() {
			if s, _ := v.Text(); strings.Contains(s, ",") {
				v.Reject(yamlform.Quote(s)+" is read as one word", "write a list: ["+s+"]")
				continue
			}
		}
		if v.Choice(AllowRenames, AllowTemporary) == 0 {
			a.Renames = true
		} else {
			a.Temporary = true
		}
	}
	return a
}

func (d *decoder) trash(v yamlform.Value) (folder string, inside bool) {
	if v.IsText() {
		if s, _ := v.Text(); s == "." || s == "./" {
			return "", true
		}
	}
	return d.plainPath(v), false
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
	errorsBefore := d.form.ErrorCount()
	fields := v.Fields(append([]string{"users", "groups"}, more...)...)
	names := func(key string) (names []string) {
		for _, item := range fields.List(key) {
			name, _ := item.Text()
			name = strings.TrimSpace(name)
			switch {
			case strings.ContainsAny(name, ",;"):
				item.Reject(yamlform.Quote(name)+" is read as one name", "write a list: ["+strings.ReplaceAll(name, ";", ",")+"]")
			case strings.ContainsAny(name, "*?"):
				item.Reject("wildcards do not work in "+yamlform.Quote(key), "list the names, or use a group")
			case name != "":
				d.machine.account(item, name)
			}
			names = append(names, name)
		}
		return names
	}
	p := People{names("users"), names("groups")}
	if p.Empty() && d.form.ErrorCount() == errorsBefore {
		v.AtKey().Reject(yamlform.Quote(v.Key)+" lists nobody", "add users or groups, or remove it")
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
		b.Per = readPositiveDuration(per)
	}
	switch {
	case !hasFiles && !hasSize:
		if hasPer {
			per.AtKey().Reject(`"per" has nothing to limit`, `add "files" or "size"`)
		}
		return nil
	case !hasPer:
		v.AtKey().Warn(`this budget has no "per", so it counts per hour`, "say so with per: 1h")
	}
	return b
}

// checkContradictions finds keys of a rule that contradict each other, and drops the patterns that have no effect.
func checkContradictions(r *Rule, fields yamlform.Fields) {
	warnUnused := func(because, hint string, keys ...string) {
		for _, key := range keys {
			if v, ok := fields.Get(key); ok {
				v.AtKey().Warn(fmt.Sprintf("%q has no effect %s", key, because), hint)
			}
		}
	}
	switch r.Require {
	case Deny:
		warnUnused(`beside "require: deny", which refuses everyone`, `to let only some accounts delete, drop "deny" and list them under "who"`, "unattended", "routine", "who", "allow", "disposable")
	case None:
		warnUnused(`while "require: none" asks and refuses nobody`, `it starts to count when "require" is raised`, "unattended", "routine", "who")
	}
	if r.Require != Approval {
		warnUnused(`without "require: approval"`, "add that, or remove this key", "approvers")
	} else if v, _ := fields.Get("require"); r.Approvers == "" {
		v.Reject(`"require: approval" needs "approvers"`, "add approvers: with the path of an allowed_signers file")
	}
	if r.Scope == Folder {
		warnUnused(`with "scope: folder", which leaves all that is inside free`, "remove one of the two", "scratch", "routine", "allow", "disposable")
		r.scratch, r.disposable = nil, nil
	}
	isScratch := func(written string) bool { return slices.Contains(r.Scratch, written) }
	if i := slices.IndexFunc(r.Disposable, isScratch); i >= 0 {
		v, _ := fields.Get("disposable")
		v.AtKey().Warn(yamlform.Quote(r.Disposable[i])+" is also scratch, so removing it is final", `remove it from "scratch"`)
	}
	if r.Keep == 0 {
		warnUnused(`with "keep: 0", which deletes for good`, "remove one of the two", "trash")
		if v, ok := fields.Get("allow"); ok && r.Allow.Temporary {
			v.AtKey().Warn(`with "keep: 0", a file that is wrongly taken for temporary is gone for good`, "keep removed files for a day at least")
		}
	}
}

func (d *decoder) backup(v yamlform.Value) {
	d.backups++
	if d.backups == maxBackups+1 {
		v.Reject("the file has more than "+strconv.Itoa(maxBackups)+" backups", "declare backups of folders higher up")
	}
	if d.backups > maxBackups {
		return
	}
	errorsBefore := d.form.ErrorCount()
	b := Backup{Source: d.position(v)}
	for _, f := range v.Fields("name", "of", "snapshots", "restic", "offsite", "max_age", "max_restore", "verify_every", "records") {
		d.backupField(&b, f)
	}
	switch {
	case d.form.ErrorCount() > errorsBefore:
	case b.Name == "":
		v.Reject(`this backup has no "name"`, "add one, such as name: filer")
	case b.Of == "":
		v.Reject(`this backup has no "of"`, "add the live folder that it is a backup of")
	case b.Snapshots == "" && b.Restic == nil:
		v.Reject("this backup does not say where it is", `add "snapshots" or "restic"`)
	case b.Snapshots != "" && b.Restic != nil:
		v.Reject(`this backup has both "snapshots" and "restic"`, "make it two backups")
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
		d.machine.file(v, b.Of)
	case "snapshots":
		b.Snapshots = d.plainPath(v)
		if _, err := parseGlob(b.Snapshots); err != nil {
			rejectPattern(v, b.Snapshots, err)
		}
	case "restic":
		b.Restic = d.restic(v)
	case "offsite":
		b.Offsite = v.Bool()
	case "max_age":
		b.MaxAge = readPositiveDuration(v)
	case "max_restore":
		b.MaxRestore = readPositiveDuration(v)
	case "verify_every":
		b.VerifyEvery = readPositiveDuration(v)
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
		v.Reject(yamlform.Quote(written)+" cannot name a backup", "use a short name without slashes")
	}
	name := written
	for n := 2; ; n++ {
		i := slices.IndexFunc(d.policy.backups, func(b Backup) bool { return b.Name == name })
		if i < 0 {
			return name
		}
		if at := d.policy.backups[i].Source; at.File == d.file {
			v.Reject("the backup name "+yamlform.Quote(written)+" is repeated: it is also on line "+strconv.Itoa(at.Line), "give each backup its own name")
			return name
		}
		name = written + "-" + strconv.Itoa(n)
	}
}

func (d *decoder) restic(v yamlform.Value) *Restic {
	errorsBefore := d.form.ErrorCount()
	r := &Restic{}
	for _, f := range v.Fields("repository", "password_file", "host", "tag", "path") {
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
	if r.Repository == "" && d.form.ErrorCount() == errorsBefore {
		v.AtKey().Reject(`"restic" has no "repository"`, "add the path or address that restic -r takes")
	}
	return r
}

func readCount(v yamlform.Value) int64 {
	s, ok := v.Text()
	n, rest, isNumber := text.CutNumber(strings.TrimSpace(s))
	// "1.000" is a thousand in much of the world.
	isWhole := isNumber && rest == "" && !strings.Contains(strings.TrimSuffix(s, ".0"), ".")
	if ok && (!isWhole || n >= math.MaxInt64) {
		v.Reject(yamlform.Quote(s)+" is not a number of files", "write a whole number, such as 50 or 100000; leave the key out for no limit")
	}
	return int64(n)
}

func readSize(v yamlform.Value) int64 {
	s, ok := v.Text()
	n, unit, isNumber := text.CutNumber(strings.TrimSpace(s))
	scale, isUnit := text.SizeUnit(unit)
	n *= scale
	switch {
	case !ok:
	case !isNumber || !isUnit || n >= math.MaxInt64:
		v.Reject(yamlform.Quote(s)+" is not a size", "write a number and a unit, such as 500 MB, 1.5 GB or 2 GiB")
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
		v.Reject(yamlform.Quote(s)+" has no unit", "write "+s+"d for days, "+s+"h for hours or "+s+"min for minutes")
	} else if !ok {
		v.Reject(yamlform.Quote(s)+" is not a length of time", "write a number and a unit, such as 10m, 12h, 14d or 2 weeks, up to 100 years")
	}
	return d, ok
}

func readPositiveDuration(v yamlform.Value) time.Duration {
	d, ok := readDuration(v)
	if ok && d < time.Second {
		v.Reject(yamlform.Quote(v.Key)+" must be at least a second", "write a length of time such as 10m or 24h")
	}
	return d
}

// readKeep warns of "6m", whose author may expect months and would get minutes.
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

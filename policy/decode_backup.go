package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/text/yamlform"
)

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

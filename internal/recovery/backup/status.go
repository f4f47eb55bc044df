package backup

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// statusWait is how long Status waits for records on a mount that does not answer.
const statusWait = 5 * time.Second

// Report is the status of all declared backups.
type Report struct {
	Backups []BackupStatus `json:"backups"`
	Trees   []TreeStatus   `json:"trees"`
}

// BackupStatus is what one backup's last drill is worth now.
type BackupStatus struct {
	Name       string       `json:"name"`
	Of         text.Name    `json:"of"`
	State      record.State `json:"state"`
	Summary    string       `json:"summary"`
	Fix        string       `json:"fix,omitempty"`
	LastDrill  time.Time    `json:"last_drill,omitzero"`
	BackupTime time.Time    `json:"backup_time,omitzero"`
	Covered    int64        `json:"covered"`
	Compared   int64        `json:"compared"`
	Offsite    bool         `json:"offsite"`

	last record.Record
}

// TreeStatus measures one live folder against the 3-2-1 rule. Only verified backups count.
type TreeStatus struct {
	Of      text.Name   `json:"of"`
	Met     bool        `json:"met"`
	Copies  Requirement `json:"copies"`
	Devices Requirement `json:"devices"`
	Offsite Requirement `json:"offsite"`
	Notes   []string    `json:"notes"`
}

// Requirement is one of the rule's three numbers, split by how it is known.
type Requirement struct {
	Measured int `json:"measured"`
	Declared int `json:"declared"`
	Wanted   int `json:"wanted"`
}

func (r Requirement) met() bool { return r.Measured+r.Declared >= r.Wanted }

// Status reads each backup's last record. It touches no backup and writes nothing.
func Status(ctx context.Context, caller *account.Caller, pol *policy.Policy) Report {
	deadline := time.Now().Add(statusWait)
	declared := pol.Backups()
	calls := make([]*timeout.Call[BackupStatus], len(declared))
	for i, b := range declared {
		calls[i] = timeout.Start(func() BackupStatus { return loadStatus(caller, b, time.Now()) })
	}
	report := Report{Backups: []BackupStatus{}, Trees: []TreeStatus{}}
	for i, b := range declared {
		s, answered := calls[i].Wait(ctx, deadline)
		if !answered {
			s = unknown(b, "its record did not answer in time")
		}
		report.Backups = append(report.Backups, s)
	}
	for _, b := range declared {
		if !slices.ContainsFunc(report.Trees, func(s TreeStatus) bool { return string(s.Of) == b.Of }) {
			report.Trees = append(report.Trees, treeStatusOf(b.Of, report.Backups))
		}
	}
	return report
}

func unknown(b policy.Backup, why string) BackupStatus {
	return BackupStatus{Name: b.Name, Of: text.Name(b.Of), Offsite: b.Offsite, State: record.Unknown, Summary: why,
		Fix: "check that " + text.Quote(record.SharedFolder(b)) + " can be read, then run: " + verifyCommand(b)}
}

func verifyCommand(b policy.Backup) string { return "rmguard backup verify " + text.Word(b.Name) }

func loadStatus(caller *account.Caller, b policy.Backup, now time.Time) BackupStatus {
	found, err := record.Load(caller, b, nil, now)
	if err != nil {
		return unknown(b, "cannot read its record: "+text.Cause(err))
	}
	s := BackupStatus{Name: b.Name, Of: text.Name(b.Of), Offsite: b.Offsite}
	s.State, s.Summary = record.Judge(b, found.Record, now)
	if r := found.Record; r != nil {
		s.last, s.LastDrill, s.BackupTime, s.Covered, s.Compared = *r, r.Time, r.BackupTime, r.Covered, r.Compared
	}
	switch s.State {
	case record.Verified:
		return s
	case record.Failed:
		if len(s.last.Failed) > 0 {
			s.Summary += " (not " + text.Safe(strings.Join(s.last.Failed, ", not ")) + ")"
		}
		s.Fix = "to see the cause, run: "
	case record.Stale:
		s.Fix = "check that the backup job still runs, and after each run: "
	default:
		s.Fix = "run from a timer: "
	}
	s.Fix += verifyCommand(b)
	if len(found.UntrustedOwners) > 0 {
		s.Summary += fmt.Sprintf("; a record that belongs to %s is not believed", text.Safe(account.UserName(found.UntrustedOwners[0])))
	}
	return s
}

// treeStatusOf counts the live folder as the first copy, on the first device.
func treeStatusOf(live string, backups []BackupStatus) TreeStatus {
	s := TreeStatus{Of: text.Name(live), Copies: Requirement{1, 0, 3}, Devices: Requirement{1, 0, 2}, Offsite: Requirement{0, 0, 1}, Notes: []string{}}
	note := func(b BackupStatus, what string) { s.Notes = append(s.Notes, text.Safe(b.Name)+" "+what) }
	devices := map[string]string{}
	for _, b := range backups {
		if !fsys.Within(live, string(b.Of)) {
			continue
		}
		if b.State != record.Verified {
			note(b, "is not counted until it passes a drill")
			continue
		}
		s.Copies.Measured++
		r := b.last
		switch other, shared := devices[r.Device]; {
		case r.Device == "" || r.LiveDevice == "":
			note(b, "is on a device that could not be told")
		case r.Device == r.LiveDevice:
			note(b, "is on the same device as the live files, so it is no independent copy")
			continue
		case shared:
			note(b, "is on the same device as "+text.Safe(other))
		case r.Remote:
			s.Devices.Declared++
		default:
			s.Devices.Measured++
		}
		devices[r.Device] = b.Name
		if b.Offsite {
			s.Offsite.Declared++
		}
	}
	s.Met = s.Copies.met() && s.Devices.met() && s.Offsite.met()
	return s
}

// AllVerified reports whether every backup counts. An unmet 3-2-1 rule is only advice, and plays no part.
func (r Report) AllVerified() bool {
	return !slices.ContainsFunc(r.Backups, func(b BackupStatus) bool { return b.State != record.Verified })
}

// Print writes the report for a person.
func (r Report) Print(w io.Writer, now time.Time) {
	for i, tree := range r.Trees {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, text.Word(string(tree.Of)))
		for _, b := range r.Backups {
			if b.Of == tree.Of {
				b.print(w, now)
			}
		}
		verdict := "met"
		if !tree.Met {
			verdict = "not met"
		}
		fmt.Fprintf(w, "  3-2-1 rule: %s\n", verdict)
		tree.Copies.print(w, "copies, the live one included")
		tree.Devices.print(w, "independent devices")
		tree.Offsite.print(w, "offsite")
		for _, note := range tree.Notes {
			fmt.Fprintf(w, "    %s\n", note)
		}
	}
}

func (b BackupStatus) print(w io.Writer, now time.Time) {
	fmt.Fprintf(w, "  %s %s: %s\n", mark(b.State == record.Verified), text.Safe(b.Name), b.Summary)
	if b.State == record.Verified {
		fmt.Fprintf(w, "       made %s; %s covered, %s read back\n", text.Ago(b.BackupTime, now), text.Plural(b.Covered, "file"), text.Count(b.Compared))
	} else {
		fmt.Fprintf(w, "       %s\n", b.Fix)
	}
}

func (r Requirement) print(w io.Writer, what string) {
	how := ""
	switch {
	case r.Measured > 0 && r.Declared > 0:
		how = fmt.Sprintf(" (%d measured, %d only declared)", r.Measured, r.Declared)
	case r.Measured > 0:
		how = " (measured)"
	case r.Declared > 0:
		how = " (only declared)"
	}
	fmt.Fprintf(w, "    %d of %d %s%s\n", r.Measured+r.Declared, r.Wanted, what, how)
}

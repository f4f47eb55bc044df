package backup

import (
	"context"
	"fmt"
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

// Report is the standing of all declared backups.
type Report struct {
	Backups []Standing `json:"backups"`
	Trees   []Spread   `json:"trees"`
}

// Standing is what one backup's last drill is worth now.
type Standing struct {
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

// Spread holds one live folder against the 3-2-1 rule. Only verified backups count.
type Spread struct {
	Of      text.Name `json:"of"`
	Met     bool      `json:"met"`
	Copies  Part      `json:"copies"`
	Devices Part      `json:"devices"`
	Offsite Part      `json:"offsite"`
	Notes   []string  `json:"notes"`
}

// Part is one of the rule's three numbers, split by how it is known.
type Part struct {
	Measured int `json:"measured"`
	Declared int `json:"declared"`
	Wanted   int `json:"wanted"`
}

func (p Part) met() bool { return p.Measured+p.Declared >= p.Wanted }

// Problem is something wrong, and what to do about it. Both are safe to print.
type Problem struct{ What, Fix string }

// Status reads each backup's last record. It touches no backup and writes nothing.
func Status(ctx context.Context, caller *account.Caller, pol *policy.Policy) Report {
	deadline := time.Now().Add(statusWait)
	declared := pol.Backups()
	calls := make([]*timeout.Call[Standing], len(declared))
	for i, b := range declared {
		calls[i] = timeout.Start(func() Standing { return standingOf(caller, b, time.Now()) })
	}
	report := Report{Backups: []Standing{}, Trees: []Spread{}}
	for i, b := range declared {
		s, answered := calls[i].Wait(ctx, deadline)
		if !answered {
			s = unknown(b, "its record did not answer in time")
		}
		report.Backups = append(report.Backups, s)
	}
	for _, b := range declared {
		if !slices.ContainsFunc(report.Trees, func(s Spread) bool { return string(s.Of) == b.Of }) {
			report.Trees = append(report.Trees, spreadOf(b.Of, report.Backups))
		}
	}
	return report
}

func unknown(b policy.Backup, why string) Standing {
	return Standing{Name: b.Name, Of: text.Name(b.Of), Offsite: b.Offsite, State: record.Unknown, Summary: why,
		Fix: "check that " + text.Quote(record.Where(b)) + " can be read, then run: " + verifyCommand(b)}
}

func verifyCommand(b policy.Backup) string { return "rmguard backup verify " + text.Word(b.Name) }

func standingOf(caller *account.Caller, b policy.Backup, now time.Time) Standing {
	found, err := record.Load(caller, b, nil, now)
	if err != nil {
		return unknown(b, "cannot read its record: "+text.Cause(err))
	}
	s := Standing{Name: b.Name, Of: text.Name(b.Of), Offsite: b.Offsite}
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
	if len(found.Strangers) > 0 {
		s.Summary += fmt.Sprintf("; a record that belongs to %s is not believed", text.Safe(account.UserName(found.Strangers[0])))
	}
	return s
}

// spreadOf counts the live folder as the first copy, on the first device.
func spreadOf(live string, backups []Standing) Spread {
	s := Spread{Of: text.Name(live), Copies: Part{1, 0, 3}, Devices: Part{1, 0, 2}, Offsite: Part{0, 0, 1}, Notes: []string{}}
	note := func(b Standing, what string) { s.Notes = append(s.Notes, text.Safe(b.Name)+" "+what) }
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

// Problems lists the backups that give no cover. An unmet 3-2-1 rule is advice, and not among them.
func (r Report) Problems() []Problem {
	var problems []Problem
	for _, b := range r.Backups {
		if b.State != record.Verified {
			problems = append(problems, Problem{fmt.Sprintf("backup %s of %s: %s", text.Safe(b.Name), text.Word(string(b.Of)), b.Summary), b.Fix})
		}
	}
	return problems
}

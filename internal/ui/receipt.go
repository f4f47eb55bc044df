package ui

import (
	"context"
	"fmt"
	"time"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/jobrecord"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/prompt"
)

// nearlyFull is the percentage from which people remove files in order to make room.
const nearlyFull = 95

// ShowReceipt tells a person at the terminal what has become of their files: with undo, the way
// back; and on a disk that is nearly full, that the space is still held.
func (t Terminal) ShowReceipt(ctx context.Context, permit *guard.Permit, receipt guard.Receipt, undo bool) {
	if receipt.Operation == "" || (!undo && !receipt.TakesRoom) {
		return
	}
	tty, err := prompt.Open()
	if err != nil {
		return
	}
	defer func() { _ = tty.Close() }()
	if undo {
		until, layout := "until", "2 Jan 2006"
		if receipt.TakesRoom {
			until = "space back after"
		}
		if permit.Keep < 48*time.Hour {
			layout = "2 Jan 15:04"
		}
		// At its longest this fits 80 columns.
		fmt.Fprintf(tty, "%s: to undo: rmguard undo %s (%s %s)\n", t.Program, receipt.Operation, until, receipt.Expires.Format(layout))
	}
	if shortage := t.shortage(permit, receipt); shortage != "" {
		fmt.Fprint(tty, t.adviseOnSpace(ctx, shortage, permit.Job.ID, receipt))
	}
}

// shortage says what is nearly full where the files are kept, or returns "".
func (t Terminal) shortage(permit *guard.Permit, receipt guard.Receipt) string {
	if !receipt.TakesRoom {
		return ""
	}
	table, seen := mounts.Load(), map[uint64]bool{}
	for _, e := range permit.Plan.Effects {
		if seen[e.Stat.Dev] {
			continue
		}
		seen[e.Stat.Dev] = true
		dir, _, _ := fsys.ResolveExisting(e.Folder())
		if fill := table.Fullest(dir, t.Caller.EUID, e.Stat.GID); fill.Percent >= nearlyFull {
			return fmt.Sprintf("%s is %d%% full", fill.Limit, fill.Percent)
		}
	}
	if receipt.OutOfRoom {
		return "the disk or your quota is full"
	}
	return ""
}

// adviseOnSpace speaks for the job's first command, once more for all that follow, and then no more.
func (t Terminal) adviseOnSpace(ctx context.Context, shortage, job string, receipt guard.Receipt) string {
	earlier := 0
	if record, err := jobrecord.Open(ctx, t.Caller, job); err == nil {
		earlier = record.FullDisks
		record.FullDisks++
		_ = record.Save() // the advice is then repeated
		record.Close()
	}
	const advice = "%s: %s, and this freed nothing: the trash still holds the space%s.\n  To free it for good: rmguard trash purge %s\n"
	switch earlier {
	case 0:
		return fmt.Sprintf(advice, t.Program, shortage, " ("+text.Size(receipt.HeldBytes)+")", receipt.Operation)
	case 1:
		return fmt.Sprintf(advice, t.Program, shortage, " of all that this job removes", "--job "+receipt.Operation)
	}
	return ""
}

package backup

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/text"
)

// shown is how many faults the text lists. The JSON has them all.
const shown = 20

func mark(ok bool) string {
	if ok {
		return "ok  "
	}
	return "FAIL"
}

// Print writes the result for a person.
func (r Result) Print(w io.Writer) {
	outcome := "passed"
	if !r.Passed {
		outcome = "FAILED"
	}
	fmt.Fprintf(w, "%s: %s  (%s", text.Safe(r.Name), outcome, text.Word(string(r.Of)))
	if r.Snapshot != "" {
		fmt.Fprintf(w, " against %s", text.Safe(string(r.Snapshot)))
	}
	fmt.Fprintln(w, ")")
	for _, c := range r.Checks {
		detail := c.Detail
		if c.Name != "reachable" {
			detail = strings.ReplaceAll(detail, ". ", ".\n"+strings.Repeat(" ", 18))
		}
		fmt.Fprintf(w, "  %s %-10s %s\n", mark(c.Passed), c.Name, detail)
	}
	for _, f := range r.Faults[:min(len(r.Faults), shown)] {
		fmt.Fprintf(w, "    %s %s\n", text.Quote(string(f.Path)), f.What)
	}
	printRest(w, len(r.Faults))
	if len(r.Doubtful) == 0 {
		return
	}
	fmt.Fprintln(w, "  These differ from their copies under the same modification time, but may have been")
	fmt.Fprintln(w, "  moved here since the backup. They count as not backed up until the next one shows which side changed:")
	for _, path := range r.Doubtful[:min(len(r.Doubtful), shown)] {
		fmt.Fprintf(w, "    %s\n", text.Quote(string(path)))
	}
	printRest(w, len(r.Doubtful))
}

func printRest(w io.Writer, total int) {
	if total > shown {
		fmt.Fprintf(w, "    and %s more; --json lists them all\n", text.Count(int64(total-shown)))
	}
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

func (b Standing) print(w io.Writer, now time.Time) {
	fmt.Fprintf(w, "  %s %s: %s\n", mark(b.State == record.Verified), text.Safe(b.Name), b.Summary)
	if b.State == record.Verified {
		fmt.Fprintf(w, "       made %s; %s covered, %s read back\n", text.Ago(b.BackupTime, now), text.Plural(b.Covered, "file"), text.Count(b.Compared))
	} else {
		fmt.Fprintf(w, "       %s\n", b.Fix)
	}
}

func (p Part) print(w io.Writer, what string) {
	how := ""
	switch {
	case p.Measured > 0 && p.Declared > 0:
		how = fmt.Sprintf(" (%d measured, %d only declared)", p.Measured, p.Declared)
	case p.Measured > 0:
		how = " (measured)"
	case p.Declared > 0:
		how = " (only declared)"
	}
	fmt.Fprintf(w, "    %d of %d %s%s\n", p.Measured+p.Declared, p.Wanted, what, how)
}

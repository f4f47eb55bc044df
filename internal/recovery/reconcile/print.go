package reconcile

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/text"
)

// shown is how many lines a list of call-outs gets. Conflicts are all listed.
const shown = 10

// Print writes the report for a person, with the conflicts last.
func (r *Report) Print(w io.Writer) {
	for i, tree := range r.Trees {
		fmt.Fprintf(w, "[%d] %s\n", i+1, text.Word(string(tree)))
	}
	fmt.Fprintln(w)
	for _, row := range []struct {
		class Class
		means string
	}{
		{Agree, "all agree"}, {Some, "only in some, which agree"}, {Majority, "a majority agrees"},
		{Intact, "one version is undamaged"}, {Newest, "the newest was taken"}, {Conflict, "in conflict"},
	} {
		if n := r.Counts[row.class]; n > 0 || row.class != Newest {
			fmt.Fprintf(w, "%11s  %s\n", text.Count(int64(n)), row.means)
		}
	}
	if r.Special > 0 {
		fmt.Fprintf(w, "%11s  FIFOs, sockets or devices, left out\n", text.Count(int64(r.Special)))
	}
	var passedOver, taken, outvoted, mixed []string
	for _, p := range r.Paths {
		chosen := p.chosen()
		switch {
		case chosen == nil:
		case chosen.Flaw != "":
			taken = append(taken, p.line(func(c *Copy) bool { return c.Flaw != "" }))
		case slices.ContainsFunc(p.Copies, func(c *Copy) bool { return c.Flaw != "" || c.Type != chosen.Type }):
			passedOver = append(passedOver, p.line(func(c *Copy) bool { return c.Flaw != "" || c.Type != chosen.Type }))
		}
		if p.NewerOutvoted {
			outvoted = append(outvoted, p.line(func(c *Copy) bool { return c.SHA256 != chosen.SHA256 }))
		}
	}
	for _, m := range r.Mixed {
		mixed = append(mixed, m.line())
	}
	section(w, "Damaged copies that were passed over", passedOver)
	section(w, "Empty or zeroed, with no better copy", taken)
	section(w, "Newer copies that were outvoted, and may be later work; --prefer-newer takes them", outvoted)
	section(w, "Folders that mix files from different trees, which may not belong together", mixed)
	section(w, "Could not be listed, so files may be missing", troubleLines(r.Unread))
	r.printConflicts(w)
	if b := r.Built; b != nil {
		section(w, "Not written, and left as they were", troubleLines(b.InTheWay))
		section(w, "Could not be written", troubleLines(b.Failed))
		fmt.Fprintf(w, "\nWrote %s (%s) into %s", text.Plural(b.Written, "file"), text.Size(b.Bytes), text.Word(string(b.Into)))
		if b.Present > 0 {
			fmt.Fprintf(w, "; %s already there", text.Count(b.Present))
		}
		fmt.Fprintln(w, ".")
		if n := r.Counts[Conflict]; n > 0 {
			fmt.Fprintf(w, "Left out %s: open the copies, and put the right one there by hand.\n", text.Plural(int64(n), "conflict"))
		}
	}
}

func (r *Report) printConflicts(w io.Writer) {
	if n := r.Counts[Conflict]; n > 0 {
		fmt.Fprintf(w, "\nConflicts, for a person to decide (%s):\n", text.Count(int64(n)))
	}
	for _, p := range r.Paths {
		if p.Class != Conflict {
			continue
		}
		fmt.Fprintf(w, "  %s: %s\n", text.Quote(string(p.Path)), p.Why)
		for _, c := range p.Copies {
			fmt.Fprintf(w, "      %s\n", strings.TrimSpace(fmt.Sprintf("[%d] %-6s %7s  %s  %-8.8s  %s", c.Tree, c.Type, text.Size(c.Size), c.when(), c.SHA256, c.flaw())))
		}
	}
}

func section(w io.Writer, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s (%s):\n", title, text.Count(int64(len(lines))))
	for _, line := range lines[:min(len(lines), shown)] {
		fmt.Fprintf(w, "  %s\n", line)
	}
	if len(lines) > shown {
		fmt.Fprintf(w, "  and %s more; --json lists them all\n", text.Count(int64(len(lines)-shown)))
	}
}

func troubleLines(list []Trouble) (lines []string) {
	for _, t := range list {
		lines = append(lines, text.Quote(string(t.Path))+": "+t.Cause)
	}
	return lines
}

// line describes the copies of a settled path that are worth a word.
func (p *Path) line(worth func(*Copy) bool) string {
	var parts []string
	for _, c := range p.Copies {
		switch {
		case !worth(c):
		case c.Flaw != "" && c.Mtime.Unix() > p.chosen().Mtime.Unix():
			parts = append(parts, fmt.Sprintf("[%d] is later but %s", c.Tree, c.flaw()))
		case c.Flaw != "":
			parts = append(parts, fmt.Sprintf("[%d] is %s", c.Tree, c.flaw()))
		default:
			parts = append(parts, fmt.Sprintf("[%d] is a %s of %s", c.Tree, c.Type, c.when()))
		}
	}
	return fmt.Sprintf("%s: %s; took [%d]", text.Quote(string(p.Path)), strings.Join(parts, ", "), p.From)
}

func (m Mixed) line() string {
	var parts []string
	for i, n := range m.Files {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%s from [%d]", text.Count(int64(n)), i+1))
		}
	}
	return text.Quote(string(m.Path)) + ": " + strings.Join(parts, ", ")
}

func (c *Copy) when() string { return c.Mtime.Format("2006-01-02 15:04") }

func (c *Copy) flaw() string {
	if c.Error != "" {
		return string(c.Flaw) + " (" + c.Error + ")"
	}
	return string(c.Flaw)
}

// Package reconcile compares damaged and partial copies of a tree by content,
// and builds one tree from what they settle.
//
// It never changes a source and never overwrites. A copy that lost bytes never
// wins a vote, and whatever a choice leaves behind is reported.
package reconcile

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/text"
)

// Class is how the copies of a path compare. All but Conflict are settled.
type Class string

// The classes.
const (
	Agree    Class = "agree"    // every tree has it, alike
	Some     Class = "some"     // only some trees have it, alike
	Majority Class = "majority" // most of the undamaged copies are alike
	Intact   Class = "intact"   // the copies that differ are all damaged
	Newest   Class = "newest"   // chosen by its time, on request
	Conflict Class = "conflict"
)

// Flaw is what is wrong with a copy.
type Flaw string

// The flaws. Truncated and PartlyZeroed are relative to another copy, which has all of its bytes and more.
const (
	Empty        Flaw = "empty"
	Zeroed       Flaw = "zeroed"
	Truncated    Flaw = "truncated"
	PartlyZeroed Flaw = "partly zeroed"
	Unreadable   Flaw = "unreadable"
)

// Type is what a copy is.
type Type string

// The types. FIFOs, sockets and devices hold no data and are left out.
const (
	File   Type = "file"
	Link   Type = "link"
	Folder Type = "folder"
)

// Report is the comparison of some trees. Trees are numbered from 1, as given.
type Report struct {
	Trees  []text.Name   `json:"trees"`
	Counts map[Class]int `json:"counts"`
	Paths  []*Path       `json:"paths"`
	// Mixed lists the folders whose chosen files no one tree holds together.
	Mixed []Mixed `json:"mixed"`
	// Unread lists the folders and entries of a source that could not be listed.
	Unread  []Problem `json:"unread"`
	Special int       `json:"special"`
	Built   *Built    `json:"built,omitempty"`

	roots   []string // physical
	folders []*Path
}

// Path is one path from the top of the trees, and its copies.
type Path struct {
	Path   text.Name `json:"path"`
	Class  Class     `json:"class"`
	From   int       `json:"from,omitempty"` // the tree whose copy was chosen
	Why    string    `json:"why,omitempty"`  // of a conflict
	Copies []*Copy   `json:"copies"`
	// NewerOutvoted says that a later, undamaged copy lost to a majority.
	NewerOutvoted bool `json:"newer_outvoted,omitempty"`

	holderTrees uint64 // a bit for each tree that has the chosen content
}

// Copy is a path in one tree.
type Copy struct {
	Tree   int       `json:"tree"`
	Type   Type      `json:"type"`
	Size   int64     `json:"size"`
	Mtime  time.Time `json:"mtime"`
	SHA256 string    `json:"sha256,omitempty"`
	Flaw   Flaw      `json:"flaw,omitempty"`
	Error  string    `json:"error,omitempty"`

	dev, ino       uint64
	mode, uid, gid uint32
	// maybeSound says that the copy may be sound, and was only closed to the caller.
	maybeSound bool
}

// Mixed is a folder that is put together from several trees.
type Mixed struct {
	Path text.Name `json:"path"`
	// Files says how many chosen files come from each tree.
	Files []int `json:"files"`
}

// Problem is a path, and what went wrong with it.
type Problem struct {
	Path  text.Name `json:"path"`
	Cause string    `json:"cause"`
}

// Settled reports whether nothing is left for a person to decide or repair.
func (r *Report) Settled() bool {
	blocked := r.Built != nil && len(r.Built.InTheWay) > 0
	return r.Counts[Conflict] == 0 && len(r.Unread) == 0 && !blocked
}

func (p *Path) chosen() *Copy {
	for _, c := range p.Copies {
		if c.Tree == p.From {
			return c
		}
	}
	return nil
}

// maxListed is how many lines a section of the report gets. Conflicts are all listed.
const maxListed = 10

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
		damaged := func(c *Copy) bool { return c.Flaw != "" || c.Type != chosen.Type }
		switch {
		case chosen == nil:
		case chosen.Flaw != "":
			taken = append(taken, p.line(func(c *Copy) bool { return c.Flaw != "" }))
		case slices.ContainsFunc(p.Copies, damaged):
			passedOver = append(passedOver, p.line(damaged))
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
	section(w, "Could not be listed, so files may be missing", problemLines(r.Unread))
	r.printConflicts(w)
	if b := r.Built; b != nil {
		section(w, "Not written, and left as they were", problemLines(b.InTheWay))
		section(w, "Could not be written", problemLines(b.Failed))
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
	for _, line := range lines[:min(len(lines), maxListed)] {
		fmt.Fprintf(w, "  %s\n", line)
	}
	if len(lines) > maxListed {
		fmt.Fprintf(w, "  and %s more; --json lists them all\n", text.Count(int64(len(lines)-maxListed)))
	}
}

func problemLines(list []Problem) (lines []string) {
	for _, t := range list {
		lines = append(lines, text.Quote(string(t.Path))+": "+t.Cause)
	}
	return lines
}

// line describes those copies of a settled path that mention selects.
func (p *Path) line(mention func(*Copy) bool) string {
	var parts []string
	for _, c := range p.Copies {
		switch {
		case !mention(c):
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

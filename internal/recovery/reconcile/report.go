// Package reconcile compares damaged and partial copies of a tree by content,
// and builds one tree from what they settle.
//
// It never changes a source and never overwrites. A copy that lost bytes never
// wins a vote, and whatever a choice leaves behind is called out.
package reconcile

import (
	"time"

	"github.com/rmguard/rmguard/internal/text"
)

// Class is how a path was sorted. All but Conflict are settled.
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

// The flaws. Truncated and Holed are relative to another copy, which has all of its bytes and more.
const (
	Empty      Flaw = "empty"
	Zeroed     Flaw = "zeroed"
	Truncated  Flaw = "truncated"
	Holed      Flaw = "partly zeroed"
	Unreadable Flaw = "unreadable"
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
	Unread  []Trouble `json:"unread"`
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

	holders uint64 // a bit for each tree that has the chosen content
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
	// unknown says that the copy may be sound, and was only closed to the caller.
	unknown bool
}

// Mixed is a folder that is put together from several trees.
type Mixed struct {
	Path text.Name `json:"path"`
	// Files says how many chosen files come from each tree.
	Files []int `json:"files"`
}

// Trouble is a path, and what went wrong with it.
type Trouble struct {
	Path  text.Name `json:"path"`
	Cause string    `json:"cause"`
}

// Settled reports whether nothing is left for a person to decide or repair.
func (r *Report) Settled() bool {
	return r.Counts[Conflict] == 0 && len(r.Unread) == 0 && (r.Built == nil || len(r.Built.InTheWay) == 0)
}

func (p *Path) chosen() *Copy {
	for _, c := range p.Copies {
		if c.Tree == p.From {
			return c
		}
	}
	return nil
}

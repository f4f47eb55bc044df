package policy

import (
	"slices"
	"strings"
)

// Allow is the harmless work that a rule never asks about. Whether a command is such work depends on
// whose the files are and when they were made, which is for the caller to find out.
type Allow struct {
	// Renames is moving one's own files within their tree, to a place that is no less protected.
	Renames bool
	// Temporary is removing, moving or replacing one's own files that the same job has created.
	Temporary bool
}

// The words under "allow".
const (
	AllowRenames   = "renames"
	AllowTemporary = "temporary"
)

// Words returns what a policy file lists under "allow".
func (a Allow) Words() (words []string) {
	if a.Renames {
		words = append(words, AllowRenames)
	}
	if a.Temporary {
		words = append(words, AllowTemporary)
	}
	return words
}

// Allow returns as much of the rule's Allow as applies to the hit: nothing for a tree itself,
// its ancestors or a sweep of it, and nothing beside "require: deny".
func (h Hit) Allow() Allow {
	if h.Relation != Inside || h.Rule.Require == Deny {
		return Allow{}
	}
	return h.Rule.Allow
}

// AllowsRename reports whether the hit's rule lets a file's owner move it to a path that has these hits.
// For a folder, [Hit.Exposes] must also be false of everything in it.
func (h Hit) AllowsRename(destination []Hit) bool {
	return h.Allow().Renames && slices.Contains(destination, Hit{Rule: h.Rule, Root: h.Root, Relation: Inside})
}

// Exposes reports whether the hit's rule protects the path to less than the path from, by making it
// disposable or scratch. Both lie beneath the hit's Root.
func (h Hit) Exposes(from, to string) bool {
	after := h.protectionOf(to)
	return after < fullyGuarded && after < h.protectionOf(from)
}

// protection is how much a rule does for a path in its tree.
type protection int

const (
	asScratch protection = iota
	asDisposable
	fullyGuarded
)

func (h Hit) protectionOf(path string) protection {
	level := fullyGuarded
	if len(h.Rule.scratch)+len(h.Rule.disposable) == 0 {
		return level
	}
	var names []name
	for text := range strings.SplitSeq(strings.TrimPrefix(path[len(h.Root):], "/"), "/") {
		names = append(names, name{text: text})
		if h.Rule.isScratch(names) {
			return asScratch
		}
		if h.Rule.isDisposable(names) {
			level = asDisposable
		}
	}
	return level
}

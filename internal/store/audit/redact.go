package audit

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// shortenedWords is how much of argv a shortened event keeps.
	shortenedWords = 64
	// maxShortenings bounds how often an event is shortened to make it fit.
	maxShortenings = 64
)

// redact replaces each name that some of the audience could not list with the
// closed folder that holds it.
func redact(e Event, audience *store.Audience) Event {
	hid := false
	visible := func(path text.Name) text.Name {
		if path == "" {
			return ""
		}
		shown := text.Name(audience.Visible(string(path)))
		hid = hid || shown != path
		return shown
	}
	e.Targets = replaceWithAncestors(e.Targets, visible)
	if hid = hid || namesHiddenPath(e, audience); hid {
		// The command line and the message repeat the targets' names.
		e.Argv, e.Reason = e.Argv[:min(len(e.Argv), 1)], ""
	}
	if cwd := visible(e.Cwd); cwd != e.Cwd {
		e.Cwd = ""
	}
	e.Stores = slices.DeleteFunc(slices.Clone(e.Stores), func(s text.Name) bool { return visible(s) != s })
	e.Shortened = hid
	return e
}

// namesHiddenPath reports whether the command was given a path that some of the audience could not list.
// Its targets need not show that: it may have failed, or have restored the file elsewhere.
func namesHiddenPath(e Event, audience *store.Audience) bool {
	switch {
	case len(e.Argv) == 0:
		return false
	case e.Argv[0] != "rmguard":
		return slices.ContainsFunc(store.FoldersNamedBy(string(e.Cwd), text.Strings(e.Argv[1:])), func(dir string) bool { return !audience.CanList(dir) })
	case e.Operation == "":
		return false
	}
	// A folder that is in the trash counts as closed, since nothing tells whether it was.
	return slices.ContainsFunc(text.Strings(e.Argv[1:]), func(word string) bool {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if strings.HasSuffix(e.Operation, word) || slices.Contains([]string{"undo", "restore", "trash", "purge"}, word) {
			return false
		}
		if !filepath.IsAbs(word) {
			word = filepath.Join("/", string(e.Cwd), word)
		}
		return audience.Visible(filepath.Clean(word)) != filepath.Clean(word)
	})
}

// shortenToFolders names the folders that hold an event's targets, in place of the targets.
func shortenToFolders(e Event) Event {
	e.Targets = replaceWithAncestors(e.Targets, func(path text.Name) text.Name {
		if path == "" {
			return ""
		}
		dir, _ := fsys.Split(string(path))
		return text.Name(dir)
	})
	e.Argv, e.Shortened = e.Argv[:min(len(e.Argv), shortenedWords)], true
	return e
}

// replaceWithAncestors puts a folder above it in place of each path, and merges the targets that become equal.
func replaceWithAncestors(targets []Target, above func(text.Name) text.Name) []Target {
	wider := make([]Target, 0, len(targets))
	seen := map[Target]bool{}
	for _, t := range targets {
		path, to := above(t.Path), above(t.To)
		t = Target{t.Kind, path, to, t.Inside || path != t.Path || to != t.To}
		if t.Inside {
			if seen[t] {
				continue
			}
			seen[t] = true
		}
		wider = append(wider, t)
	}
	return wider
}

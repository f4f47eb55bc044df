package trash

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

var (
	errOriginLost = errors.New("its trash has been moved, and the folder that it came from cannot be found")
	errNotInACopy = errors.New("it was not copied with this trash")
)

// relocate corrects the paths that climb out of the store's folder. Such a path is right
// from where the store is if all has moved together, as on a host that mounts the share
// elsewhere. If only the store's tree has moved, it is right from where the store was.
func (s *Search) relocate(p *part) {
	if s.isAtOrigin(p) {
		return
	}
	found := map[string]string{}
	for _, it := range p.content.items {
		dir, name := fsys.Split(it.stored)
		switch {
		case it.pathError != nil:
		case p.isCopy && !fsys.Within(string(it.Path), p.base()):
			it.pathError = errNotInACopy
		case leavesBase(it.stored):
			if _, known := found[dir]; !known {
				found[dir] = p.findFolder(it)
			}
			if found[dir] == "" {
				it.pathError = errOriginLost
			} else {
				it.Path = text.Name(fsys.Join(found[dir], name))
			}
		}
		if p.isCopy && it.To != "" && !fsys.Within(string(it.To), p.base()) {
			it.pathError = errNotInACopy
		} else if leavesBase(it.storedTo) && !it.Was.isAt(string(it.To)) {
			former := p.formerPaths(it.storedTo)
			if i := slices.IndexFunc(former, it.Was.isAt); i >= 0 {
				it.To = text.Name(former[i])
			}
		}
	}
}

func leavesBase(stored string) bool { return stored == ".." || strings.HasPrefix(stored, "../") }

// findFolder returns where the folder that held the item is or belongs, or "" if that is unknown.
func (p *part) findFolder(it *Item) string {
	stored := filepath.Dir(it.stored)
	here, former := p.absolute(stored), p.formerPaths(stored)
	candidates := append([]string{here}, former...)
	if i := slices.IndexFunc(candidates, it.Parent.isAt); i >= 0 {
		return candidates[i]
	}
	// The folder is gone or has been made again, so the nearest one above it tells.
	for levels := "."; ; levels += "/.." {
		if was, known := p.content.folders[stored]; known {
			if i := slices.IndexFunc(candidates, func(path string) bool { return was.isAt(filepath.Join(path, levels)) }); i >= 0 {
				return candidates[i]
			}
		}
		if isTop(stored) {
			break
		}
		stored = filepath.Dir(stored)
	}
	if slices.Contains(former, here) || fsys.Exists(here) {
		return here
	}
	return ""
}

// formerPaths returns what a stored path may have meant when it was written. A record that does
// not say where its store was leaves a guess for each folder above the command's first operands.
func (p *part) formerPaths(stored string) (paths []string) {
	if p.content.origin != nil {
		base, _ := fsys.Split(string(p.content.origin.Store))
		return []string{filepath.Join("/", base, stored)}
	}
	const operands = 8
	cwd := filepath.Join("/", string(p.content.Cwd))
	starts := []string{cwd}
	for _, arg := range text.Strings(p.content.Argv[:min(len(p.content.Argv), operands)]) {
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(cwd, arg)
		}
		starts = append(starts, filepath.Clean(arg))
	}
	for _, dir := range store.WithAncestors(starts) {
		paths = append(paths, filepath.Join(dir, filepath.Join("/", stored)))
	}
	return paths
}

package trash

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// Wanted is a path or a glob that a person has asked to have back.
type Wanted struct {
	Typed string
	// Path is physical but for its last name, and takes wildcards as plain characters.
	Path string
	// Glob is set if Typed has wildcards. It counts only if the trash holds nothing from Path.
	Glob *Glob

	// throughLinks are the other paths that Typed has, or had before a link took a folder's place.
	throughLinks []string
}

// Absolute puts the working directory before a relative path. The kernel's name for one that has been
// removed is in the trash, or is none at all, but the shell still knows where it was.
func (s *Search) Absolute(typed string) (string, error) {
	switch {
	case typed == "":
		return "", errors.New("a path is empty")
	case filepath.IsAbs(typed):
		return typed, nil
	}
	dir, err := fsys.Resolve(".")
	if err != nil || reserved.InPath(dir) {
		dir = s.Caller.Getenv("PWD")
	}
	if !filepath.IsAbs(dir) || reserved.InPath(dir) {
		return "", fmt.Errorf("cannot tell where %s was: the working directory has been removed; give the whole path", text.Quote(typed))
	}
	return fsys.Join(dir, typed), nil
}

// Want reads a path or a glob as it was typed.
func (s *Search) Want(typed string) (Wanted, error) {
	absolute, err := s.Absolute(typed)
	if err != nil {
		return Wanted{}, err
	}
	w := Wanted{Typed: typed}
	dir, name := fsys.Split(absolute)
	if dir, err = store.Physical(s.Caller, dir); err != nil {
		return w, fmt.Errorf("cannot tell where %s was: %s", text.Quote(typed), text.Cause(err))
	}
	w.Path = filepath.Join(dir, name)
	readings, _ := s.readingsOf(absolute) // Path is enough to go on with
	for _, r := range readings {
		if r.path != w.Path && r.path != "" {
			w.throughLinks = append(w.throughLinks, r.path)
		}
	}
	if hasWildcards(typed) && !fsys.Exists(w.Path) {
		w.Glob, err = s.globOf(strings.TrimSuffix(absolute, typed), typed)
	}
	return w, err
}

// globOf starts a glob in the last folder before its first wildcard. The name of the working directory, dir, has none.
func (s *Search) globOf(dir, typed string) (*Glob, error) {
	names := strings.Split(typed, "/")
	first := max(0, slices.IndexFunc(names, hasWildcards))
	root, err := store.Physical(s.Caller, dir+strings.Join(names[:first], "/")+"/")
	if err != nil {
		return nil, fmt.Errorf("cannot tell where %s was: %s", text.Quote(typed), text.Cause(err))
	}
	return newGlob(root, strings.Join(names[first:], "/")), nil
}

func (w Wanted) paths() []string { return append([]string{w.Path}, w.throughLinks...) }

// Folder returns the folder that holds Path.
func (w Wanted) Folder() string { return parentOf(w.Path) }

// Start returns the deepest path that is or holds all that is wanted.
func (w Wanted) Start() string {
	if w.Glob != nil {
		return w.Glob.Root
	}
	return w.Path
}

func parentOf(path string) string {
	dir, _ := fsys.Split(path)
	return dir
}

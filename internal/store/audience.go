package store

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// Audience is the people who can reach a folder. It tells which names may be
// written there for all of them to read. It is not safe for concurrent use.
type Audience struct {
	folder string
	// passed holds the folders that each of these people can search.
	passed []entrance
	// hidden remembers, for a folder, the first on the way to it that some of them cannot list.
	hidden map[string]string
}

// An entrance is who may enter a folder.
type entrance struct {
	mode, gid uint32
	acl       string
}

// AudienceOf returns the people who can reach the absolute, physical folder.
func AudienceOf(folder string) *Audience {
	a := &Audience{folder: folder, hidden: map[string]string{}}
	for dir := folder; ; dir, _ = fsys.Split(dir) {
		if acc, ok := entranceOf(dir); ok {
			a.passed = append(a.passed, acc)
		}
		if dir == "/" || dir == "." {
			return a
		}
	}
}

// Visible returns as much of the absolute path as the whole audience could
// learn by listing folders: path itself, or the first closed folder above it.
func (a *Audience) Visible(path string) string {
	if fsys.Within(a.folder, path) {
		return path
	}
	dir, _ := fsys.Split(path)
	if closed := a.firstClosed(dir); closed != "" {
		return closed
	}
	return path
}

// CanList reports whether the whole audience can list dir, and each folder on the way that does not lead to their own.
func (a *Audience) CanList(dir string) bool { return a.firstClosed(dir) == "" }

func (a *Audience) firstClosed(dir string) string {
	closed, known := a.hidden[dir]
	if known {
		return closed
	}
	// The way to their own folder is known to them all.
	if !fsys.Within(a.folder, dir) && dir != "." {
		parent, _ := fsys.Split(dir)
		closed = a.firstClosed(parent)
	}
	if closed == "" && !a.canList(dir) {
		closed = dir
	}
	a.hidden[dir] = closed
	return closed
}

func (a *Audience) canList(dir string) bool {
	const group, others = 0o050, 0o005
	d, ok := entranceOf(dir)
	return ok && slices.ContainsFunc(a.passed, func(p entrance) bool {
		switch {
		case p.mode&0o011 == 0:
			return true // the folder's owner is the whole audience
		case d.acl != "" && d.acl != p.acl:
			return false
		case d.mode&(group|others) == group|others:
			return true
		}
		sameGroup := d.gid == p.gid && d.acl == p.acl
		return p.mode&0o001 == 0 && d.mode&group == group && sameGroup
	})
}

func entranceOf(dir string) (entrance, bool) {
	st, err := fsys.Lstat(dir)
	if err != nil || !st.IsDir() {
		return entrance{}, false
	}
	acc := entrance{mode: st.Mode, gid: st.GID}
	if acl := fsys.ACLOf(dir); access.NamesAnyone(acl) {
		acc.acl = string(acl.POSIX) + string(acl.NFS4)
	}
	return acc, true
}

// FoldersNamedBy returns, for each word of a command that may be a path, the last folder on its way that exists.
// A command line can name more than the command touched. A word that cannot be followed gives its own spelling.
func FoldersNamedBy(cwd string, words []string) (folders []string) {
	seen := map[string]bool{}
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		dir, _ := fsys.Split(word)
		if word == "" || seen[dir] {
			continue
		}
		if seen[dir] = true; !filepath.IsAbs(dir) {
			dir = fsys.Join(cmp.Or(cwd, "/"), dir)
		}
		if strings.Contains(word, "/") {
			existing, _, _ := fsys.ResolveExisting(dir)
			dir = cmp.Or(existing, dir)
		}
		folders = append(folders, filepath.Clean(dir))
	}
	return folders
}

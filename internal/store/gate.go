package store

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A Gate is a folder that keeps some people out of a tree, and that they need not pass to reach its store.
// What the store says about the tree is for those who can pass it.
type Gate struct {
	Path string
	stat fsys.Stat
	acl  fsys.ACL
}

// GateOf returns the first gate on the way to a tree. One that is gone or cannot be seen lets nobody pass.
func GateOf(tree, store string) (g Gate, exists bool) {
	for _, dir := range WithAncestors([]string{tree}) {
		if fsys.Within(store, dir) || fsys.Within(OriginalPath(store), dir) {
			continue
		}
		st, err := fsys.Lstat(dir)
		if err != nil {
			return Gate{Path: dir}, true
		}
		if acl := fsys.ACLOf(dir); st.Mode&0o001 == 0 || access.NamesAnyone(acl) {
			return Gate{dir, st, acl}, true
		}
	}
	return Gate{}, false
}

// Key is the same for gates that let the same people pass, and can be part of a file's name.
func (g Gate) Key() string {
	passes := fmt.Append(nil, g.stat.UID, g.stat.GID, g.stat.Mode&0o111)
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(slices.Concat(passes, g.acl.POSIX, g.acl.NFS4)))
}

// LetRead lets those who can pass the gate read an open file or folder of the caller's, as far as the file system
// can say who they are. Its owner gets the permissions own, and everyone else gets rest.
func (g Gate) LetRead(fd int, own, rest access.Perm, sticky bool) {
	readers := access.Of(g.stat, g.acl).Map(func(p access.Perm) access.Perm {
		if p.Has(access.Search) {
			return rest | access.Read
		}
		return rest
	})
	readers.Sticky = sticky
	_ = readers.ApplyTo(fd, own) // it stays as private as it was made
}

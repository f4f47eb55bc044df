package store

import (
	"fmt"
	"hash/crc32"
	"slices"

	"golang.org/x/sys/unix"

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
		if acl := fsys.ACLOf(dir); st.Mode&0o001 == 0 || acl.NamesAnyone() {
			return Gate{dir, st, acl}, true
		}
	}
	return Gate{}, false
}

// Key is the same for gates that let the same people pass, and can be part of a file's name.
func (g Gate) Key() string {
	access := fmt.Append(nil, g.stat.UID, g.stat.GID, g.stat.Mode&0o111)
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(slices.Concat(access, g.acl.POSIX, g.acl.NFS4)))
}

// LetRead lets those who can pass the gate read an open file or folder of the caller's, as far as the file system
// can say who they are. Its owner gets the permissions own, and everyone else gets rest, which is 0 to 7.
func (g Gate) LetRead(fd int, own, rest uint32) {
	_ = fsys.ACL{}.SetOn(fd) // an inherited list may name others
	_ = unix.Fchmod(fd, own|rest<<3|rest)
	if !g.stat.IsDir() {
		return
	}
	inGroup := unix.Fchown(fd, -1, int(g.stat.GID)) == nil
	if inGroup && !g.acl.NamesAnyone() && g.stat.Mode&0o010 != 0 {
		_ = unix.Fchmod(fd, own|0o040|rest<<3|rest)
	}
	st, err := fsys.Fstat(fd)
	modeSuffices := inGroup && !g.acl.NamesAnyone() && slices.Contains([]uint32{0, st.UID}, g.stat.UID)
	if err == nil && !modeSuffices {
		_ = g.acl.ReadersFor(g.stat, st, rest).SetOn(fd) // without lists, fewer people can read it
	}
}

package trash

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// tokenPrefix starts the name of an empty file that shows, by its group, that the
// part's owner was a member. Root's host may not know the account, and a record's word is not enough.
const tokenPrefix = "group-"

// proveGroups leaves a token for each of the caller's groups that the item's step may rely on.
func (p *part) proveGroups(folders statCache, it *Item) {
	if p.unprovenGroups == nil {
		p.unprovenGroups = map[uint32]bool{}
		held, _ := os.Getgroups()
		for _, gid := range append(held, os.Getegid()) {
			if p.uid != 0 && uint32(gid) != p.recordStat.GID {
				p.unprovenGroups[uint32(gid)] = true
			}
		}
	}
	if len(p.unprovenGroups) == 0 {
		return
	}
	p.leaveToken(it.Was.GID)
	for _, path := range []string{string(it.Path), string(it.To)} {
		for path != "/" && path != "" {
			path, _ = fsys.Split(path)
			p.leaveToken(folders.stat(path).GID)
		}
	}
}

// leaveToken does what it can: without one, the owner can still undo.
func (p *part) leaveToken(gid uint32) {
	if !p.unprovenGroups[gid] {
		return
	}
	delete(p.unprovenGroups, gid)
	if fd, err := fsys.OpenAt(p.dir, tokenPrefix+strconv.Itoa(int(gid)), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600); err == nil {
		_ = unix.Fchown(fd, -1, int(gid))
		fsys.Close(fd)
	}
}

func (p *part) tokens() []string {
	names, _ := fsys.NamesAt(p.dir, ".")
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, tokenPrefix) })
}

// shareGroups tells each open part of another's operation which groups its owner has shown.
func (op *Operation) shareGroups() {
	if int(op.UID) == os.Geteuid() {
		return
	}
	var groups []int
	for _, p := range op.parts {
		_ = p.retryAsOwner(func() error {
			shown, err := p.shownGroups()
			groups = append(groups, shown...)
			return err
		})
	}
	slices.Sort(groups)
	groups = slices.Compact(groups)
	for _, p := range op.parts {
		p.groups = groups
	}
}

// shownGroups returns the groups of the part's tokens and record. The store's
// counts too where only its members can have written there.
func (p *part) shownGroups() (groups []int, err error) {
	top, err := fsys.Lstat(p.store)
	if err != nil {
		return nil, err
	}
	if top.UID != p.uid && top.Mode&0o022 == 0o020 {
		groups = append(groups, int(top.GID))
	}
	// In a setgid folder that all can write, anyone's file gets the folder's group.
	inherited := top.Mode&unix.S_ISGID != 0 && top.Mode&0o002 != 0
	for _, name := range append(p.tokens(), recordName) {
		st, err := fsys.LstatAt(p.dir, name)
		if errors.Is(err, unix.EACCES) {
			return nil, err
		}
		if err == nil && st.UID == p.uid && (!inherited || st.GID != top.GID) {
			groups = append(groups, int(st.GID))
		}
	}
	return groups, nil
}

// ownerGroups returns the groups to act with for the part's owner.
func (p *part) ownerGroups() []int {
	user, _ := account.ByID(p.uid)
	var groups []int
	for _, gid := range account.Self().GroupIDs(user) {
		groups = append(groups, int(gid))
	}
	return append(groups, p.groups...)
}

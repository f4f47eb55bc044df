// Package access says who may use a folder, whether its mode, a POSIX ACL or an NFSv4 ACL
// decides that, and gives another file the same access. Where it cannot be exact, it allows less.
package access

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// Perm is a set of permissions, with the values that they have in a mode.
type Perm uint32

// The permissions.
const (
	Search Perm = 1 << iota
	Write
	Read
	All = Read | Write | Search
)

// Has reports whether p includes all of want.
func (p Perm) Has(want Perm) bool { return p&want == want }

// An Entry gives permissions to a user or a group.
type Entry struct {
	ID uint32
	// Name takes the place of ID where an NFSv4 server spells one out, as in ann@studio.
	Name string
	Perm Perm
}

func (e Entry) isFor(other Entry) bool { return e.ID == other.ID && e.Name == other.Name }

// A List is read as a POSIX ACL is. A user's own entry decides. Otherwise the
// entries of their groups do, of which one must allow it. Otherwise Others does.
type List struct {
	Users, Groups []Entry
	Others        Perm
	Sticky        bool
}

// Of returns who may use a folder. Its owner may do anything, since they can change its mode.
func Of(st fsys.Stat, acl fsys.ACL) List {
	var l List
	switch {
	case !st.IsDir():
		return l
	case len(acl.POSIX) > 0:
		l = fromPOSIX(st, acl.POSIX)
	case NamesAnyone(acl):
		l = fromNFS4(st, acl.NFS4)
	default:
		l = List{Groups: []Entry{{ID: st.GID, Perm: Perm(st.Mode>>3) & All}}, Others: Perm(st.Mode) & All}
	}
	owner := Entry{ID: st.UID, Perm: All}
	l.Users = append([]Entry{owner}, slices.DeleteFunc(l.Users, owner.isFor)...)
	l.Sticky = l.Sticky || st.Mode&unix.S_ISVTX != 0
	return l
}

// NamesAnyone reports whether the ACL says more than a mode can. An NFSv4 server gives one for every file.
func NamesAnyone(acl fsys.ACL) bool {
	return len(acl.POSIX) > 0 || slices.ContainsFunc(parseNFS4(acl.NFS4), func(e nfs4Entry) bool { return !e.isOfMode() })
}

// Allows reports whether a user with these groups has all the permissions in want.
func (l List) Allows(uid uint32, groups []uint32, want Perm) bool {
	for _, e := range l.Users {
		if id, known := e.resolve(lookupUser); known && id == uid {
			return e.Perm.Has(want)
		}
	}
	isMember := false
	for _, e := range l.Groups {
		if id, known := e.resolve(account.LookupGroup); known && slices.Contains(groups, id) {
			if isMember = true; e.Perm.Has(want) {
				return true
			}
		}
	}
	return !isMember && l.Others.Has(want)
}

// Map returns the list with each set of permissions changed. It is not sticky.
func (l List) Map(change func(Perm) Perm) List {
	mapped := List{Users: slices.Clone(l.Users), Groups: slices.Clone(l.Groups), Others: change(l.Others)}
	for _, entries := range [][]Entry{mapped.Users, mapped.Groups} {
		for i := range entries {
			entries[i].Perm = change(entries[i].Perm)
		}
	}
	return mapped
}

// For returns the shortest list that says the same for a file of owner's. Lists that mean the same then mostly are the same.
func (l List) For(owner uint32) List {
	asOthers := func(e Entry) bool { return e.Perm == l.Others }
	l.Groups = slices.Clone(l.Groups)
	if leastOf(l.Others, l.Groups) == l.Others {
		l.Groups = slices.DeleteFunc(l.Groups, asOthers)
	}
	l.Users = slices.DeleteFunc(slices.Clone(l.Users), func(e Entry) bool {
		needsNone := e.isFor(Entry{ID: owner}) || e.isFor(Entry{ID: 0})
		return needsNone || (len(l.Groups) == 0 && asOthers(e))
	})
	return l
}

// leastOf returns those permissions of p that every entry has too.
func leastOf(p Perm, entries []Entry) Perm {
	for _, e := range entries {
		p &= e.Perm
	}
	return p
}

// Least returns the permissions that everyone has.
func (l List) Least() Perm { return leastOf(leastOf(l.Others, l.Groups), l.Users) }

// Most returns the permissions that anyone has.
func (l List) Most() Perm {
	most := l.Others
	for _, e := range slices.Concat(l.Users, l.Groups) {
		most |= e.Perm
	}
	return most
}

// Covers reports whether everyone who may search by other may do so by l, whichever groups they are in.
func (l List) Covers(other List) bool {
	const stranger = ^uint32(0) - 1
	users, groups := []uint32{stranger}, []uint32{stranger}
	for _, e := range slices.Concat(l.Users, other.Users) {
		id, _ := e.resolve(lookupUser)
		users = append(users, id)
	}
	for _, e := range slices.Concat(l.Groups, other.Groups) {
		id, _ := e.resolve(account.LookupGroup)
		groups = append(groups, id)
	}
	// One group can let a person into other, and a second keep them out of l. A third adds nothing.
	for _, uid := range users {
		for _, first := range groups {
			for _, second := range groups {
				if both := []uint32{first, second}; other.Allows(uid, both, Search) && !l.Allows(uid, both, Search) {
					return false
				}
			}
		}
	}
	return true
}

// Intersect returns a list that allows what both allow, where each entry of both gives one
// and the same permission or none. That takes lists which differ only in their users.
func (l List) Intersect(other List) (both List, ok bool) {
	if l.Others != other.Others || !slices.Equal(l.Groups, other.Groups) {
		return List{}, false
	}
	both = List{Groups: l.Groups, Others: l.Others}
	for _, e := range slices.Concat(l.Users, other.Users) {
		inBoth := slices.Contains(l.Users, e) && slices.Contains(other.Users, e)
		// For a user whom only one list lets in, the other goes by their groups.
		if (inBoth || e.Perm == 0) && !slices.Contains(both.Users, e) {
			both.Users = append(both.Users, e)
		}
	}
	return both, true
}

// ApplyTo gives the list to an open file or folder of the caller's, who gets the permissions own.
// Where the file system takes no ACL, or the caller is not in a group, fewer people get access.
func (l List) ApplyTo(fd int, own Perm) error {
	st, err := fsys.Fstat(fd)
	if err != nil {
		return err
	}
	l = l.For(st.UID)
	inherited := fsys.ACLOfOpen(fd)
	if len(inherited.POSIX) > 0 {
		if err := fsys.RemovePOSIXACLs(fd); err != nil {
			return err
		}
	}
	// A member of the file's group may be in any of the list's groups, or in none.
	group := Entry{ID: st.GID, Perm: leastOf(l.Others, l.Groups)}
	named := l
	if i := slices.IndexFunc(l.Groups, func(e Entry) bool { return giveToGroup(fd, st, e) }); i >= 0 {
		group, named.Groups = l.Groups[i], slices.Delete(slices.Clone(l.Groups), i, i+1)
	}
	mode := uint32(own<<6 | leastOf(group.Perm, named.Users)<<3 | leastOf(leastOf(l.Others, named.Groups), named.Users))
	if l.Sticky {
		mode |= unix.S_ISVTX
	}
	if err := unix.Fchmod(fd, mode); err != nil {
		return err
	}
	switch needsACL := len(named.Users)+len(named.Groups) > 0; {
	case len(inherited.NFS4) > 0 && NamesAnyone(inherited):
		return fsys.ACL{NFS4: encodeNFS4(named, own, group.Perm, st.IsDir())}.SetOn(fd) // a mode need not override it
	case !needsACL:
	case len(inherited.NFS4) > 0:
		_ = fsys.ACL{NFS4: encodeNFS4(named, own, group.Perm, st.IsDir())}.SetOn(fd)
	case !slices.ContainsFunc(slices.Concat(named.Users, named.Groups), func(e Entry) bool { return e.Name != "" }):
		_ = fsys.ACL{POSIX: encodePOSIX(named, own, group.Perm)}.SetOn(fd)
	}
	return nil
}

// giveToGroup makes the entry's group the file's, if the caller may.
func giveToGroup(fd int, st fsys.Stat, e Entry) bool {
	return e.Name == "" && (e.ID == st.GID || unix.Fchown(fd, -1, int(e.ID)) == nil)
}

// withGroup adds an entry for a group. A group may have two, which add up.
func withGroup(groups []Entry, e Entry) []Entry {
	if i := slices.IndexFunc(groups, e.isFor); i >= 0 {
		groups[i].Perm |= e.Perm
		return groups
	}
	return append(groups, e)
}

func byID(a, b Entry) int { return cmp.Compare(a.ID, b.ID) }

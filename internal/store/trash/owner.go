package trash

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// asOwner runs do with the rights of the part's owner, if the caller is root and
// they are not. Whatever an edited record then says, root does nothing that its
// author could not. It also gets past NFS's root squash.
func (p *part) asOwner(do func() error) error {
	if p.caller.ActingUID() != 0 || p.uid == 0 {
		return do()
	}
	return store.RunAs(p.caller, credentials.Credentials{UID: p.uid, Groups: p.ownerGroups()}, do)
}

// retryAsOwner runs do, and again as the owner if the caller is a squashed root. It is for
// what root would do itself, so it also takes the groups that the way to the store needs.
func (p *part) retryAsOwner(do func() error) error {
	if !p.squashed {
		err := do()
		if !isDenial(err) || p.caller.ActingUID() != 0 || p.uid == 0 {
			return err
		}
		p.squashed = true
	}
	groups := append(store.IDsToReach(p.caller, p.store).Groups, p.groups...)
	return store.RunAs(p.caller, credentials.Credentials{UID: p.uid, Groups: groups}, do)
}

// asOwnerIfSquashed is retryAsOwner for work that reports no denial.
func (p *part) asOwnerIfSquashed(do func() error) error {
	if p.squashed {
		return p.asOwner(do)
	}
	return do()
}

func isDenial(err error) bool { return errors.Is(err, fs.ErrPermission) }

// tokenPrefix starts the name of an empty file that shows, by its group, that the
// part's owner was a member. Root's host may not know the account, and a record's word is not enough.
const tokenPrefix = "group-"

// maxTokens is as many groups as NFS passes on.
const maxTokens = 16

// leaveTokens does what it can: without them, the owner can still undo.
func (p *part) leaveTokens(groups []uint32) {
	for _, gid := range groups[:min(len(groups), maxTokens)] {
		if p.uid == 0 || gid == p.recordStat.GID {
			continue
		}
		if fd, err := fsys.OpenAt(p.dir, tokenPrefix+strconv.Itoa(int(gid)), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600); err == nil {
			_ = unix.Fchown(fd, -1, int(gid))
			fsys.Close(fd)
		}
	}
}

func (p *part) tokens() []string {
	names, _ := fsys.NamesAt(p.dir, ".")
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, tokenPrefix) })
}

// shareGroups tells each open part of another's operation which groups its owner has shown.
func (op *Operation) shareGroups() {
	if op.UID == op.search.Caller.ActingUID() {
		return
	}
	var groups []int
	for _, p := range op.parts {
		_ = p.retryAsOwner(func() error {
			shown, err := p.layout.shownGroups(p)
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

// readTokens returns the groups of the part's tokens and record. The store's
// counts too where only its members can have written there.
func (p *part) readTokens() (groups []int, err error) {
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
		provesGroup := !inherited || st.GID != top.GID
		if err == nil && st.UID == p.uid && provesGroup {
			groups = append(groups, int(st.GID))
		}
	}
	return groups, nil
}

// ownerGroups returns the groups to act with for the part's owner.
func (p *part) ownerGroups() []int {
	user, _ := account.ByID(p.uid)
	var groups []int
	for _, gid := range p.caller.GroupIDs(user) {
		groups = append(groups, int(gid))
	}
	return append(groups, p.groups...)
}

package trash

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// The bits that let a folder's group, and everyone else, list and enter it.
const groupReads, othersRead = 0o050, 0o005

// newReaders returns the bits of now's mode that let someone in whom was kept out.
func newReaders(was, now Identity) uint32 {
	allowed := was.Mode
	if now.GID != was.GID {
		allowed = allowed&^0o070 | allowed&0o007<<3 // its members were among the others
	}
	return now.Mode &^ allowed & (groupReads | othersRead)
}

// restrictedBy returns inner as far as it could be reached through outer.
func restrictedBy(outer, inner Identity) Identity {
	inner.Mode &^= newReaders(outer, inner)
	return inner
}

// folderAccess is who could enter a folder.
type folderAccess struct {
	Identity
	ACL fsys.ACL `json:"acl,omitzero"`
	// Tree marks the top of a protected tree, beside which the store lies.
	Tree bool `json:"tree,omitempty"`
	// guessed is set where the folder may have had an ACL of which nothing is known.
	guessed bool
}

func accessOfOpen(fd int) (folderAccess, error) {
	st, err := fsys.Fstat(fd)
	return folderAccess{Identity: identify(st), ACL: fsys.ACLOfOpen(fd)}, err
}

// applyAccess gives a folder that was made again the access of the one it stands for:
// all of it if it is empty, and otherwise enough that no new reader gets in.
func applyAccess(uid uint32, present int, was folderAccess, empty bool) error {
	if empty {
		_ = unix.Fchown(present, -1, int(was.GID))
		_ = unix.Fchown(present, int(was.UID), -1)
	}
	now, err := accessOfOpen(present)
	if err != nil {
		return err
	}
	// Under an ACL the group's bits are only a mask, and the others' may have exceptions.
	sameACL := was.guessed || bytes.Equal(was.ACL.POSIX, now.ACL.POSIX)
	aclFits := now.GID == was.GID || was.ACL.IsZero()
	if empty && !was.guessed && aclFits {
		sameACL = was.ACL.SetOn(present) == nil || (sameACL && len(was.ACL.NFS4) == 0)
		if now, err = accessOfOpen(present); err != nil {
			return err
		}
	}
	if !sameACL && was.Mode&othersRead != othersRead {
		was.Mode &^= 0o070
	} else if !sameACL && len(was.ACL.POSIX) > 0 && empty {
		was.Mode &^= 0o077
	}
	knownOwner := now.UID == was.UID || now.UID == 0 || now.UID == uid
	ownerCouldRead := was.Mode&othersRead == othersRead || (now.GID == was.GID && was.Mode&groupReads == groupReads)
	if !knownOwner && !ownerCouldRead {
		return errWider
	}
	wanted := now.Identity
	if empty {
		wanted.Mode = was.Mode | 0o700
	}
	if wanted = restrictedBy(was.Identity, wanted); wanted.Mode == now.Mode {
		return nil
	}
	if unix.Fchmod(present, wanted.Mode&0o7777) != nil && newReaders(was.Identity, now.Identity) != 0 {
		return errWider
	}
	return nil
}

// A nameConflict is a conflict that ends once something is moved aside.
type nameConflict string

func (o nameConflict) Error() string      { return string(o) }
func (nameConflict) Is(target error) bool { return target == errTaken }

const errWider nameConflict = "something else has this name now: a folder that more people can read"

// restrictFolder is applyAccess that tells the person when it closes a folder that is in use.
func (r *restorer) restrictFolder(present int, path string, was folderAccess, empty bool) error {
	if r.op.IsColleagues() {
		return r.checkSharedFolder(present, path, was)
	}
	before, _ := fsys.Fstat(present)
	err := applyAccess(r.uid(), present, was, empty)
	if after, _ := fsys.Fstat(present); !empty && after.Mode != before.Mode {
		r.Notes = append(r.Notes, fmt.Sprintf("changed the mode of %s from %o to %o, so that the old files in it stay as private as they were",
			text.Quote(path), before.Mode&0o7777, after.Mode&0o7777))
	}
	return err
}

// openOrMake opens a physical folder, and makes each missing folder on the way with the access that like gives it.
func openOrMake(uid uint32, dir string, like func(dir string) folderAccess) (int, error) {
	fd, err := fsys.OpenPhysical(dir)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return -1, nameConflict("a file or a link has taken the place of a folder in " + text.Quote(dir))
	}
	if !errors.Is(err, unix.ENOENT) || dir == "/" {
		return fd, err
	}
	above, name := fsys.Split(dir)
	parent, err := openOrMake(uid, above, like)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(parent)
	access := like(dir)
	mode := access.Mode&0o3777 | 0o700
	if !access.guessed && !isBornRight(parent, access) {
		mode &^= 0o077 // until it has its group and its ACL
	}
	if err := fsys.MkdirExact(parent, name, mode); errors.Is(err, unix.EEXIST) {
		fsys.RefreshAt(parent, ".")
		return fsys.OpenPathAt(parent, name)
	} else if err != nil {
		return -1, err
	}
	if fd, err = fsys.OpenDirAt(parent, name); err != nil {
		return -1, err
	}
	if empty, _ := fsys.IsEmptyAt(fd, "."); empty {
		_ = applyAccess(uid, fd, access, true) // a file system may have no owners or modes
	}
	return fd, nil
}

// isBornRight reports whether a new folder in parent gets the wanted group, and needs no ACL. It can then
// have its mode at once, so that a command which is killed leaves no folder that is closed to colleagues.
func isBornRight(parent int, wanted folderAccess) bool {
	st, err := fsys.Fstat(parent)
	return err == nil && st.Mode&unix.S_ISGID != 0 && st.GID == wanted.GID && !access.NamesAnyone(wanted.ACL)
}

// allLike gives every folder the mode and the owners of one.
func allLike(id Identity) func(string) folderAccess {
	return func(string) folderAccess { return folderAccess{Identity: id, guessed: true} }
}

// makeLikeParent makes a missing folder with the access of the nearest one above it.
func makeLikeParent(uid uint32, dir string) error {
	for at := dir; ; at, _ = fsys.Split(at) {
		st, err := fsys.Follow(at)
		if err == nil && at != dir {
			fd, err := openOrMake(uid, dir, allLike(identify(st)))
			fsys.Close(fd)
			return err
		}
		if !errors.Is(err, unix.ENOENT) || at == "/" {
			return err
		}
	}
}

// remake makes an empty directory as it was. Only root can give it another's name.
func remake(parent int, name string, was Identity) error {
	if err := fsys.MkdirExact(parent, name, was.Mode&0o7777); err != nil {
		return err
	}
	_ = unix.Fchownat(parent, name, -1, int(was.GID), unix.AT_SYMLINK_NOFOLLOW)
	setMtime(parent, name, was.Mtime)
	_ = unix.Fchownat(parent, name, int(was.UID), -1, unix.AT_SYMLINK_NOFOLLOW)
	return nil
}

// setMtime does what it can: only a file's owner may set its time.
func setMtime(fd int, name string, nanoseconds int64) {
	t := unix.NsecToTimespec(nanoseconds)
	_ = unix.UtimesNanoAt(fd, name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
}

// A file is private if any folder above it is. So a record notes the access of each folder
// on the way from the store's folder to an item, and an undo restores no file more openly.

// isTop reports whether the way to an item starts at this stored folder.
func isTop(stored string) bool {
	return stored == "." || stored == "/" || filepath.Base(stored) == ".."
}

// folderNotes describes the folders above the items that the record does not know yet.
func (p *part) folderNotes(placer store.Placer, known folderCache, items []*Item) (notes []note) {
	folders := placer.Folders
	for _, it := range items {
		dir, _ := fsys.Split(string(it.Path))
		if p.noted[dir] {
			continue
		}
		tree := placer.TreeBeside(p.store, dir)
		for stored := filepath.Dir(string(p.relative(folders, string(it.Path)))); stored != "." && !p.noted[dir]; stored = filepath.Dir(stored) {
			was := folderAccess{Identity: identify(folders.Stat(dir)), Tree: dir == tree}
			if acl := known.acl(dir); access.NamesAnyone(acl) {
				was.ACL = acl
			}
			was.Size, was.Mtime, p.noted[dir] = 0, 0, true
			notes = append(notes, note{Folder: text.Name(stored), Access: &was})
			if dir, _ = fsys.Split(dir); isTop(stored) {
				break
			}
		}
	}
	return notes
}

// An ancestor is a folder above a file, as it was.
type ancestor struct {
	path string
	folderAccess
}

// wouldShutOutOwner reports whether the folder is missing, and its owner could not write in one that uid makes.
func (w ancestor) wouldShutOutOwner(uid uint32) bool {
	shared := w.Mode&0o070 == 0o070 || w.Mode&0o007 == 0o007
	ownerKeepsIt := uid == 0 || w.UID == uid || w.UID == 0
	return !ownerKeepsIt && !shared && isAbsent(w.path)
}

// ancestors returns the known folders from the outermost down to dir, which held the item or
// lies in it. inner describes those that lie in it.
func (it *Item) ancestors(dir string, inner []ancestor) []ancestor {
	var chain []ancestor
	path, _ := fsys.Split(string(it.Path))
	for stored := filepath.Dir(it.stored); stored != "."; stored = filepath.Dir(stored) {
		if access, known := it.part.content.folders[stored]; known {
			chain = append(chain, ancestor{path, access})
		} else if filepath.Dir(it.stored) == stored {
			chain = append(chain, ancestor{path, folderAccess{Identity: it.Parent, guessed: true}})
		}
		if path, _ = fsys.Split(path); isTop(stored) {
			break
		}
	}
	if len(chain) == 0 && it.Parent.IsDir() {
		chain = append(chain, ancestor{it.part.base(), folderAccess{Identity: it.Parent, guessed: true}})
	}
	slices.Reverse(chain)
	return slices.DeleteFunc(append(chain, inner...), func(w ancestor) bool { return !fsys.Within(dir, w.path) })
}

// privateAccess is the access of a folder of which nothing is known.
func (r *restorer) privateAccess() Identity {
	uid, gid := r.op.search.Caller.Acting()
	return Identity{Mode: 0o700, UID: uid, GID: gid}
}

// effectiveAccess returns the last folder of a chain, as far as it could be reached through the others.
func (r *restorer) effectiveAccess(chain []ancestor) Identity {
	reached := r.privateAccess()
	for i, w := range chain {
		if len(w.ACL.POSIX) > 0 && w.Mode&othersRead != othersRead {
			w.Mode &^= 0o070 // a mask, which says nothing of the group
		}
		if i == 0 {
			reached = w.Identity
		} else {
			reached = restrictedBy(reached, w.Identity)
		}
	}
	return reached
}

// openParent opens dir, to put the item or a part of it back. It makes the missing folders
// as they were, and closes one that has been made again to anyone whom it would let in.
func (r *restorer) openParent(it *Item, dir string, inner []ancestor) (int, error) {
	if r.opened[dir] {
		return r.openIfAuthorCouldWrite(dir)
	}
	if err := r.checkAuthorCouldReach(dir); err != nil {
		return -1, err
	}
	chain := it.ancestors(dir, inner)
	if i := slices.IndexFunc(chain, func(w ancestor) bool { return w.wouldShutOutOwner(r.uid()) }); i >= 0 {
		owner, _ := account.ByID(chain[i].UID)
		return -1, fmt.Errorf("%s is gone, and only its owner %s can bring it back and still write in it. Have them do that first, or fetch this with 'rmguard trash restore %s --to DIR'",
			text.Quote(chain[i].path), text.Safe(owner.Name), r.op.ID)
	}
	if err := r.checkReplacedTree(it); err != nil {
		return -1, err
	}
	var takenOver []ancestor
	if r.uid() != 0 {
		takenOver = slices.DeleteFunc(slices.Clone(chain), func(w ancestor) bool { return w.UID == r.uid() || !isAbsent(w.path) })
	}
	goneTree := slices.IndexFunc(chain, func(w ancestor) bool { return w.Tree && isAbsent(w.path) })
	fd, err := openOrMake(r.uid(), dir, func(missing string) folderAccess {
		if i := slices.IndexFunc(chain, func(w ancestor) bool { return w.path == missing }); i >= 0 {
			return chain[i].folderAccess
		}
		return folderAccess{Identity: r.privateAccess()}
	})
	if errors.Is(err, unix.EACCES) && isAbsent(dir) {
		return -1, r.cannotRemake(dir)
	}
	if err != nil {
		return -1, err
	}
	fsys.Close(fd)
	if len(takenOver) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s was made again, and is now yours instead of %s's", text.Quote(takenOver[0].path), text.Safe(account.UserName(takenOver[0].UID))))
	}
	if goneTree >= 0 {
		r.Notes = append(r.Notes, text.Quote(chain[goneTree].path)+" had been moved away or deleted, so it was made again to hold these files")
	}
	if err := r.closeRemade(it.part.base(), chain); err != nil {
		return -1, err
	}
	r.opened[dir] = true
	return r.openIfAuthorCouldWrite(dir)
}

// cannotRemake names the outermost missing folder on the way to dir, and whose rights do not suffice: root restores with the owner's.
func (r *restorer) cannotRemake(dir string) error {
	way := store.WithAncestors([]string{dir})
	missing := way[max(0, slices.IndexFunc(way, isAbsent))]
	return fmt.Errorf("%s is gone, and %s may not make it again. Have it made so that they can write in it, or fetch this with 'rmguard trash restore %s --to DIR'",
		text.Quote(missing), text.Safe(account.UserName(r.uid())), r.op.ID)
}

// checkReplacedTree keeps what a moved store holds out of a more open tree that has taken its tree's name.
// Such a record says nothing of the tree's top, but the folders around the store are as closed as that was.
func (r *restorer) checkReplacedTree(it *Item) error {
	dir, _ := fsys.Split(string(it.Path))
	twins := store.TwinsAbove(it.part.store)
	if len(twins) == 0 || !fsys.Within(dir, it.part.base()) || it.Parent.isAt(dir) {
		return nil
	}
	var was, now []ancestor
	for _, twin := range twins {
		old, errOld := fsys.Lstat(twin)
		path := store.OriginalPath(twin)
		present, err := fsys.Lstat(path)
		if errOld != nil || err != nil {
			return nil // a missing folder is made no more open than it was
		}
		was = append(was, ancestor{path, folderAccess{Identity: identify(old), ACL: fsys.ACLOf(twin)}})
		now = append(now, ancestor{path, folderAccess{Identity: identify(present), ACL: fsys.ACLOf(path)}})
	}
	if newReaders(r.effectiveAccess(was), r.effectiveAccess(now)) != 0 {
		return errWider
	}
	return nil
}

// closeRemade narrows the folders of a chain that are no longer the same ones, if together they let in a new reader.
func (r *restorer) closeRemade(base string, chain []ancestor) error {
	var was, now, remade []ancestor
	beneathBase := len(chain) > 0 && chain[0].path != base && fsys.Within(chain[0].path, base)
	if st, err := fsys.Lstat(base); err == nil && beneathBase {
		top := ancestor{base, folderAccess{Identity: identify(st)}}
		was, now = append(was, top), append(now, top)
	}
	for _, w := range chain {
		st, err := fsys.Lstat(w.path)
		if err != nil {
			return err
		}
		present := w // a change to the same folder is someone's decision
		if !w.matches(st) && w.path != base {
			present.folderAccess, remade = folderAccess{Identity: identify(st), ACL: fsys.ACLOf(w.path)}, append(remade, w)
		}
		was, now = append(was, w), append(now, present)
	}
	if len(remade) == 0 || newReaders(r.effectiveAccess(was), r.effectiveAccess(now)) == 0 {
		return nil
	}
	for _, w := range remade {
		fd, err := openPhysicalDir(w.path)
		if err == nil {
			err = r.restrictFolder(fd, w.path, w.folderAccess, false)
			fsys.Close(fd)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openPhysicalDir opens a folder for reading, through no link.
func openPhysicalDir(path string) (int, error) {
	fd, err := fsys.OpenPhysical(path)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(fd)
	return fsys.OpenDirAt(fd, ".")
}

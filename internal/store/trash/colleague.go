package trash

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A person restores from a colleague's operation with their own rights, on the word of a record that the
// colleague may have written by hand. So they take only steps that its author could have taken too.

var (
	errNotYours = errors.New("only the person who ran it, or root, can purge it")
	errSwapped  = errors.New("someone has put another file in its place in the trash")
)

// isColleagues reports whether the part is someone else's, and the caller is not root.
func (p *part) isColleagues() bool { return p.caller.EUID != 0 && p.caller.EUID != p.uid }

// IsColleagues reports whether the operation is someone else's, and the caller is not root.
func (op *Operation) IsColleagues() bool { return op.parts[0].isColleagues() }

// leadsToClosedFolder reports whether one of the operation's folders has been closed to the caller since.
func (op *Operation) leadsToClosedFolder() bool {
	return slices.ContainsFunc(op.OnePathPerFolder(), func(path string) bool {
		dir, _ := fsys.Split(path)
		return errors.Is(fsys.At(dir, func(fd int, rest string) error { return fsys.Access(fd, rest, unix.R_OK|unix.X_OK) }), unix.EACCES)
	})
}

// authorMay reports whether the operation's author has these permissions in a folder.
func (r *restorer) authorMay(want access.Perm, folder fsys.Stat, acl fsys.ACL) bool {
	if r.authorGroups == nil {
		for _, gid := range r.op.parts[0].ownerGroups() {
			r.authorGroups = append(r.authorGroups, uint32(gid))
		}
	}
	return r.op.UID == 0 || access.Of(folder, acl).Allows(r.op.UID, r.authorGroups, want)
}

func (r *restorer) closedToAuthor(dir string) error {
	return fmt.Errorf("the record is %s's, who may not write in %s; fetch this with 'rmguard trash restore %s --to DIR'",
		text.Safe(account.UserName(r.op.UID)), text.Quote(dir), r.op.ID)
}

// checkAuthorCouldReach fails if a colleague could not get to dir, or could not make it where it is missing.
func (r *restorer) checkAuthorCouldReach(dir string) error {
	if !r.op.IsColleagues() {
		return nil
	}
	way := store.WithAncestors([]string{dir})
	for i, path := range way {
		st, err := fsys.Lstat(path)
		if err != nil || !st.IsDir() {
			return nil // opening it fails, or makes it
		}
		want := access.Search
		if i+1 == len(way) || isAbsent(way[i+1]) {
			want |= access.Write
		}
		if !r.authorMay(want, st, fsys.ACLOf(path)) {
			return r.closedToAuthor(path)
		}
	}
	return nil
}

// checkAuthorCouldWrite judges the folder that is open, which no rename can swap for another any more.
func (r *restorer) checkAuthorCouldWrite(fd int, dir string) error {
	if !r.op.IsColleagues() {
		return nil
	}
	readable, err := fsys.OpenDirAt(fd, ".")
	if err != nil {
		return err
	}
	defer fsys.Close(readable)
	st, err := fsys.Fstat(readable)
	if err == nil && !r.authorMay(access.Write|access.Search, st, fsys.ACLOfOpen(readable)) {
		return r.closedToAuthor(dir)
	}
	return err
}

func (r *restorer) openIfAuthorCouldWrite(dir string) (int, error) {
	fd, err := fsys.OpenPhysical(dir)
	if err == nil {
		err = r.checkAuthorCouldWrite(fd, dir)
	}
	if err != nil {
		fsys.Close(fd)
		return -1, err
	}
	return fd, nil
}

// checkAuthorCouldMove fails unless a colleague could take the entry name out of the open folder dir by a plain rename.
func (r *restorer) checkAuthorCouldMove(it *Item, fd int, dir, name string) error {
	if !r.op.IsColleagues() {
		return nil
	}
	if it.Kind != Moved {
		return fmt.Errorf("only %s or root can reverse an exchange, or a move to another disk", text.Safe(account.UserName(r.op.UID)))
	}
	folder, errFolder := fsys.Fstat(fd)
	entry, errEntry := fsys.LstatAt(fd, name)
	if err := errors.Join(errFolder, errEntry); err != nil {
		return err
	}
	stuck := folder.Mode&unix.S_ISVTX != 0 && !slices.Contains([]uint32{0, folder.UID, entry.UID}, r.op.UID)
	// A folder that changes its parent has to be written itself.
	oldParent, _ := fsys.Split(string(it.Path))
	needsWrite := entry.IsDir() && oldParent != dir
	if stuck || (needsWrite && !r.authorMay(access.Write, entry, fsys.ACLOf(string(it.To)))) {
		return r.closedToAuthor(dir)
	}
	if err := r.checkAuthorCouldReach(dir); err != nil {
		return err
	}
	return r.checkAuthorCouldWrite(fd, dir)
}

// checkSharedFolder is restrictFolder for a colleague's record, on whose word no folder's access is changed.
func (r *restorer) checkSharedFolder(present int, path string, was folderAccess) error {
	now, err := accessOfOpen(present)
	if err != nil {
		return err
	}
	if newReaders(r.effectiveAccess([]ancestor{{path, was}}), now.Identity) != 0 && !sameAccess(was, now) {
		return errWider
	}
	return r.checkAuthorCouldWrite(present, path)
}

func sameAccess(a, b folderAccess) bool {
	return a.Mode == b.Mode && a.GID == b.GID && slices.Equal(a.ACL.POSIX, b.ACL.POSIX)
}

// checkNotSwapped fails if st, which has the item's name in the trash, is of another type. One of the same type
// may be a version that was saved just before the rename, and whoever could swap it could also write at its path.
func (it *Item) checkNotSwapped(st fsys.Stat) error {
	isShared := it.part.binName() != "" && it.Was.Mode != 0
	if isShared && st.Type() != it.Was.Mode&unix.S_IFMT {
		return errSwapped
	}
	return nil
}

// A colleague cannot amend the record. They leave an empty file among the held ones, whose
// name says how much of an item they have restored: ID.N.taken-FILES-BYTES-RANDOM.
const takenInfix = ".taken-"

// noteTaken does what it can: without the file, the author's undo goes by the disk.
func (it *Item) noteTaken() {
	name := fmt.Sprintf("%s%s%d-%d-%x", it.part.heldName(it.N), takenInfix, it.recorded.Files-it.Files, it.recorded.Bytes-it.Bytes, rand.Uint32())
	if makeEmpty(it.part.files, name) == nil {
		it.recorded = effect.Amount{Files: it.Files, Bytes: it.Bytes}
	}
}

// deductTaken applies the colleagues' notes. They change counts, and never hide what is still held.
func (p *part) deductTaken(held []string) {
	for _, name := range held {
		var n int
		var taken effect.Amount
		if !strings.Contains(name, takenInfix) {
			continue
		}
		_, _ = fmt.Sscanf(name, "%d"+takenInfix+"%d-%d-", &n, &taken.Files, &taken.Bytes)
		if i, found := slices.BinarySearchFunc(p.content.items, &Item{N: n}, byNumber); found {
			it := p.content.items[i]
			it.Files, it.Bytes, it.takenBack = max(0, it.Files-max(0, taken.Files)), max(0, it.Bytes-max(0, taken.Bytes)), true
		}
	}
	for _, it := range p.content.items {
		it.recorded = effect.Amount{Files: it.Files, Bytes: it.Bytes}
	}
}

// isTakenBack reports whether colleagues have restored all that was left of the operation.
func (op *Operation) isTakenBack() bool {
	touched := slices.ContainsFunc(op.all, func(it *Item) bool { return it.takenBack })
	nothingLeft := !op.Withheld && !op.isUndoable()
	return touched && nothingLeft && !op.Purging
}

// checkMayTake fails if the caller could not rename an entry out of a colleague's trash, and says what to do.
func (r *restorer) checkMayTake(fd int, name string) error {
	if !r.op.IsColleagues() {
		return nil
	}
	folder, _ := fsys.Fstat(fd)
	st, err := fsys.LstatAt(fd, name)
	isSticky := folder.Mode&unix.S_ISVTX != 0 && folder.UID != r.uid() && st.UID != r.uid()
	switch {
	case err != nil:
		return nil // the rename says so
	case isSticky, fsys.Access(fd, ".", unix.W_OK) != nil:
		return fmt.Errorf("you could not have moved it where it was; ask %s, or copy it out with --to DIR", text.Safe(account.UserName(r.op.UID)))
	case st.IsDir() && fsys.Access(fd, name, unix.W_OK) != nil:
		return fmt.Errorf("a folder can be moved only by those who may write in it; ask %s, or copy it out with --to DIR", text.Safe(account.UserName(st.UID)))
	}
	return nil
}

// explainIfPinned words the denial of such a rename.
func (r *restorer) explainIfPinned(err error, fd int, name string) error {
	if !isDenial(err) {
		return err
	}
	return cmp.Or(r.checkMayTake(fd, name), err)
}

package trash

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A file is private if any folder above it is. So a record notes the access of each folder
// on the way from the store's folder to an item, and an undo restores no file more openly.

// isTop reports whether the way to an item starts at this stored folder.
func isTop(stored string) bool {
	return stored == "." || stored == "/" || filepath.Base(stored) == ".."
}

// folderNotes describes the folders above the items that the record does not know yet.
func (p *part) folderNotes(folders statCache, items []*Item) (notes []note) {
	if p.noted == nil {
		p.noted = map[string]bool{}
	}
	for _, it := range items {
		dir, _ := fsys.Split(string(it.Path))
		if p.noted[dir] {
			continue
		}
		for stored := filepath.Dir(string(p.relative(folders, string(it.Path)))); stored != "." && !p.noted[dir]; stored = filepath.Dir(stored) {
			access := folderAccess{Identity: identify(folders.stat(dir)), ACL: fsys.ACLOf(dir)}
			access.Size, access.Mtime, p.noted[dir] = 0, 0, true
			notes = append(notes, note{Folder: text.Name(stored), Access: &access})
			if dir, _ = fsys.Split(dir); isTop(stored) {
				break
			}
		}
	}
	return notes
}

// A ancestor is a folder above a file, as it was.
type ancestor struct {
	path string
	folderAccess
}

// wouldShutOutOwner reports whether the folder is missing, and its owner could not write in one that the caller makes.
func (w ancestor) wouldShutOutOwner() bool {
	me := uint32(os.Geteuid())
	shared := w.Mode&0o070 == 0o070 || w.Mode&0o007 == 0o007
	return me != 0 && w.UID != me && w.UID != 0 && !shared && isAbsent(w.path)
}

// ancestors returns the known folders from the outermost down to dir, which held the item or
// lies in it. inner describes those that lie in it.
func (it *Item) ancestors(dir string, inner []ancestor) []ancestor {
	var way []ancestor
	path, _ := fsys.Split(string(it.Path))
	for stored := filepath.Dir(it.stored); stored != "."; stored = filepath.Dir(stored) {
		if access, known := it.part.content.folders[stored]; known {
			way = append(way, ancestor{path, access})
		} else if filepath.Dir(it.stored) == stored {
			way = append(way, ancestor{path, folderAccess{Identity: it.Parent, guessed: true}})
		}
		if path, _ = fsys.Split(path); isTop(stored) {
			break
		}
	}
	if len(way) == 0 && it.Parent.IsDir() {
		way = append(way, ancestor{it.part.base(), folderAccess{Identity: it.Parent, guessed: true}})
	}
	slices.Reverse(way)
	return slices.DeleteFunc(append(way, inner...), func(w ancestor) bool { return !fsys.Within(dir, w.path) })
}

// privateAccess is the access of a folder of which nothing is known.
func privateAccess() Identity {
	return Identity{Mode: 0o700, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
}

// effectiveAccess returns the last folder of a way, as far as it could be reached through the others.
func effectiveAccess(way []ancestor) Identity {
	reached := privateAccess()
	for i, w := range way {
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
		return fsys.OpenPhysical(dir)
	}
	way := it.ancestors(dir, inner)
	if i := slices.IndexFunc(way, ancestor.wouldShutOutOwner); i >= 0 {
		owner, _ := account.ByID(way[i].UID)
		return -1, fmt.Errorf("%s is gone, and only its owner %s can bring it back and still write in it. Have them do that first, or fetch this with 'rmguard trash restore %s --to DIR'",
			text.Quote(way[i].path), text.Safe(owner.Name), r.op.ID)
	}
	fd, err := openOrMake(dir, func(missing string) folderAccess {
		if i := slices.IndexFunc(way, func(w ancestor) bool { return w.path == missing }); i >= 0 {
			return way[i].folderAccess
		}
		return folderAccess{Identity: privateAccess()}
	})
	if err != nil {
		return -1, err
	}
	if err := r.closeRemade(it.part.base(), way); err != nil {
		fsys.Close(fd)
		return -1, err
	}
	r.opened[dir] = true
	return fd, nil
}

// closeRemade narrows the folders of a way that are no longer the same ones, if together they let in a new reader.
func (r *restorer) closeRemade(base string, way []ancestor) error {
	var was, now, remade []ancestor
	if st, err := fsys.Lstat(base); err == nil && len(way) > 0 && way[0].path != base && fsys.Within(way[0].path, base) {
		top := ancestor{base, folderAccess{Identity: identify(st)}}
		was, now = append(was, top), append(now, top)
	}
	for _, w := range way {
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
	if len(remade) == 0 || newReaders(effectiveAccess(was), effectiveAccess(now)) == 0 {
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

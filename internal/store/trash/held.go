package trash

import (
	"context"
	"strings"

	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A heldFile is an item that is in the trash, or something inside one.
type heldFile struct {
	dir  int
	name string
	stat fsys.Stat
	// itemDir and itemName are the item's own place.
	itemDir  int
	itemName string
	// passed describes the folders from the item down to the file.
	passed []ancestor
	opened []int
}

// openHeld finds what was at path, which is the item or lies in it. It follows no link.
func (op *Operation) openHeld(it *Item, path string) (_ *heldFile, err error) {
	dir, _ := fsys.Split(op.keptPath(it))
	home := -1
	// The hidden file that a copy's record names outside the copy is the original's.
	if !it.part.isCopy || fsys.Within(dir, it.part.base()) {
		home, _ = fsys.OpenPhysical(dir)
	}
	h := &heldFile{opened: []int{home}}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	if h.itemDir, h.itemName, err = locate(op.ID, it, home); err != nil {
		return nil, err
	}
	h.dir, h.name = h.itemDir, h.itemName
	at := string(it.Path)
	for _, next := range strings.Split(path[len(at):], "/")[1:] {
		sub, err := fsys.OpenPathAt(h.dir, h.name)
		if err != nil {
			return nil, err
		}
		h.opened = append(h.opened, sub)
		st, err := fsys.Fstat(sub)
		if err != nil {
			return nil, err
		}
		access := folderAccess{Identity: identify(st)}
		if physical, err := fsys.PathOf(sub); err == nil {
			access.ACL = fsys.ACLOf(physical)
		}
		h.passed = append(h.passed, ancestor{at, access})
		h.dir, h.name, at = sub, next, fsys.Join(at, next)
	}
	if h.stat, err = fsys.LstatAt(h.dir, h.name); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *heldFile) close() {
	for _, fd := range h.opened {
		fsys.Close(fd)
	}
}

func (h *heldFile) count(ctx context.Context) survey.Tally {
	dir, err := fsys.PathOf(h.dir)
	if err != nil {
		return survey.Tally{}
	}
	return survey.Count(ctx, fsys.Join(dir, h.name), h.stat)
}

// deduct notes that so much has left the item.
func (h *heldFile) deduct(it *Item, size survey.Tally) {
	it.Files, it.Bytes = max(0, it.Files-size.Files), max(0, it.Bytes-size.Bytes)
	_, err := fsys.LstatAt(h.itemDir, h.itemName)
	it.Settled = isAbsence(err)
	it.update()
}

// update records the item's new state.
func (it *Item) update() {
	switch {
	case it.Settled && (it.Kept || it.pathError != nil):
		// Absence alone does not show that a hidden file or a damaged item has been dealt with.
		_ = it.part.writeItems(statCache{}, it)
	case it.stored != "":
		_ = it.part.write(it.part.encodeItems(statCache{}, it)) // it only informs
	}
}

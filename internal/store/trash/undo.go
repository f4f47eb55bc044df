package trash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// Conflict is something that could not be put back. It stays where it is.
type Conflict struct {
	Path   text.Name `json:"path"`
	Reason string    `json:"reason"`
	// Taken is set when the reason is that something else has the name.
	Taken bool `json:"-"`
	// isFinal is set when no second try can help.
	isFinal bool
}

// Result says what an undo or a restore did.
type Result struct {
	// Restored lists the paths that are back, or that had files merged into them.
	Restored  []text.Name `json:"restored"`
	Files     int64       `json:"files"`
	Bytes     int64       `json:"bytes"`
	Conflicts []Conflict  `json:"conflicts"`
	// Remains is set if the operation is not over.
	Remains bool `json:"-"`
	// Notes are what else the person should know.
	Notes []string `json:"-"`
}

// EmptyResult has lists that are empty rather than nil, as JSON has to show them.
func EmptyResult() Result { return Result{Restored: []text.Name{}, Conflicts: []Conflict{}} }

var (
	errTaken = errors.New("something else has this name now")
	// ErrReadOnly says that files can only be copied out of the operation.
	ErrReadOnly   = errors.New("its trash is read-only")
	errOutOfReach = errors.New("the trash that holds its files has been moved, purged or is out of reach; if it was moved, run this again from inside it")
	errVanished   = errors.New("another program has taken it out of the trash")
	errMovedOn    = errors.New("it is no longer at")
	errPurging    = errors.New("a purge of it has begun, so its files are no longer whole")
)

// A restorer puts back the files of one locked operation.
type restorer struct {
	Result
	op      *Operation
	trashes []string        // the policy's trash folders, physical
	folders store.StatCache // as they were before the first step
	// opened holds the folders that have been made fit to take files back.
	opened map[string]bool
	stages stages
	// authorGroups are those of the operation's owner, once they are needed.
	authorGroups []uint32
}

// uid is whose rights apply at this moment.
func (r *restorer) uid() uint32 { return r.op.search.Caller.ActingUID() }

// lockedRestorer reads op again under its locks. The caller closes r.op.
func lockedRestorer(op *Operation, inPlace bool) (*restorer, error) {
	op, err := op.locked()
	if err != nil {
		return nil, err
	}
	switch {
	case op.Purging:
		op.close()
		return nil, errPurging
	case inPlace && op.ReadOnly():
		op.close()
		return nil, ErrReadOnly
	}
	return newRestorer(op), nil
}

func newRestorer(op *Operation) *restorer {
	return &restorer{
		Result: EmptyResult(),
		op:     op, trashes: op.search.PhysicalRuleTrashes(), folders: store.StatCache{}, opened: map[string]bool{}, stages: stages{},
	}
}

// Undo reverses the whole operation as far as it can without overwriting. With no
// conflicts the operation is gone afterwards; otherwise Undo can be run again.
func (op *Operation) Undo(ctx context.Context) (Result, error) { return op.undo(ctx, false) }

// UndoIfPending is Undo that leaves an operation as it is if nothing of it can be undone just now.
// A move may seem to be undone only because a later command, which met a conflict, still stands.
func (op *Operation) UndoIfPending(ctx context.Context) (Result, error) { return op.undo(ctx, true) }

func (op *Operation) undo(ctx context.Context, onlyIfPending bool) (Result, error) {
	r, err := lockedRestorer(op, true)
	if err != nil {
		return Result{}, err
	}
	defer r.op.close()
	if onlyIfPending && !r.op.isUndoable() {
		return r.Result, nil
	}
	if r.op.isTakenBack() {
		r.Notes = append(r.Notes, "a colleague has restored it already; 'rmguard log' says who")
	}
	err = r.op.parts[0].asOwner(func() error {
		r.reportLosses()
		if !r.op.undoing {
			// Run again after a crash, a bare undo must finish this operation, not start on an older one.
			if errors.Is(r.op.parts[0].layout.markUndoing(r.op.parts[0]), unix.EROFS) {
				return ErrReadOnly // NFS remembers what it allowed a minute ago
			}
			r.op.undoing = true
		}
		r.prepareFolders()
		for _, it := range slices.Backward(r.op.all) {
			r.undo(it)
		}
		r.stages.remove()
		r.restoreFolderTimes()
		return nil
	})
	slices.Reverse(r.Restored)
	slices.Reverse(r.Conflicts)
	r.reportGaps()
	return r.finish(ctx, err, true)
}

// prepareFolders notes how the items' folders stand, and clears them of what a killed undo has left.
func (r *restorer) prepareFolders() {
	for _, it := range r.op.all {
		dir, _ := fsys.Split(string(it.Path))
		if _, seen := r.folders[dir]; seen {
			continue
		}
		r.folders.Stat(dir)
		if it.Kind == Copied {
			r.removeStage(dir, r.op.ID)
		}
	}
}

// reportLosses names the files that are probably gone for good. Only the
// first undo does, so that they do not hold the operation open for ever.
func (r *restorer) reportLosses() {
	for _, it := range slices.Backward(r.op.vanished()) {
		r.conflict(string(it.Path), errVanished)
	}
	for _, path := range r.op.MissingFree {
		// Deleting an unprotected folder is anyone's right, so this is no conflict.
		r.Notes = append(r.Notes, "its unprotected files did not come back: they went to "+text.Quote(path)+", which has been deleted or moved")
	}
}

// reportGaps counts as conflicts the steps that cannot even be tried.
func (r *restorer) reportGaps() {
	for _, path := range r.op.Missing {
		dir, _ := fsys.Split(path)
		r.conflict(dir, errOutOfReach)
	}
	if r.op.Withheld {
		reason := "the rest of the operation is closed to you; ask " + text.Safe(account.UserName(r.op.UID)) + ", or an admin"
		r.Conflicts = append(r.Conflicts, Conflict{Path: text.Name(r.op.commonFolder()), Reason: reason, isFinal: true})
	}
	for _, p := range r.op.parts {
		if p.content.lost > 0 {
			r.conflict(p.base(), fmt.Errorf("%s is damaged, and %s cannot be read", text.Quote(p.path()+"/"+recordName), text.Plural(int64(p.content.lost), "step")))
		}
	}
}

// finish removes the operation if nothing is left of it. With all, every step has been tried.
func (r *restorer) finish(ctx context.Context, err error, all bool) (Result, error) {
	r.op.updateOlderMoves(ctx)
	whole := len(r.op.Missing)+r.op.lostSteps() == 0 && (all || !slices.ContainsFunc(r.op.all, r.op.isPending))
	if whole = whole && !r.op.Withheld && len(r.Conflicts) == 0; err == nil && whole {
		r.Remains = r.op.Copy || len(r.op.MissingFree) > 0
		return r.Result, r.op.discard()
	}
	r.Remains = true
	return r.Result, err
}

func (r *restorer) undo(it *Item) {
	if !r.op.isPending(it) {
		return
	}
	before := len(r.Conflicts)
	err := r.checkDestination(it)
	if err == nil {
		err = r.step(it)
	}
	switch {
	case err != nil:
		r.conflict(string(it.Path), err)
	case len(r.Conflicts) == before:
		r.Restored, r.Files, r.Bytes = append(r.Restored, it.Path), r.Files+it.Files, r.Bytes+it.Bytes
		// While an undo runs, absence from the trash says enough.
		needsNote := it.KeptInPlace || !r.op.undoing
		if it.part.isColleagues() || (it.Holds() && needsNote && !r.op.isHeld(it)) {
			it.Settled = true
			it.update()
		}
	case it.Holds():
		r.countMerged(it)
	}
}

// countMerged counts the files that have come back from a folder of which others are still held.
func (r *restorer) countMerged(it *Item) {
	held, err := r.op.openHeld(it, string(it.Path))
	if err != nil {
		return
	}
	defer held.close()
	if left := held.count(context.Background()); !left.Partial && left.Files < it.Files {
		back := effect.Amount{Files: it.Files - left.Files, Bytes: max(0, it.Bytes-left.Bytes)}
		r.Restored, r.Files, r.Bytes = append(r.Restored, it.Path), r.Files+back.Files, r.Bytes+back.Bytes
		held.deduct(it, back)
	}
}

// lostError is the error for a file that has since been moved on, replaced or removed.
func (r *restorer) lostError(it *Item) error {
	return fmt.Errorf("%w %s", errMovedOn, text.Quote(r.op.Location(it)))
}

func (r *restorer) conflict(path string, err error) {
	if errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTEMPTY) {
		err = errTaken
	}
	r.Conflicts = append(r.Conflicts, Conflict{text.Name(path), text.Cause(err), errors.Is(err, errTaken), errors.Is(err, errVanished) || errors.Is(err, errMovedOn)})
}

// checkDestination refuses a place that the item cannot have come from. A person's own
// record needs no such check, since it can do only what they can.
func (r *restorer) checkDestination(it *Item) error {
	base := it.part.base()
	dir, _ := fsys.Split(string(it.Path))
	switch path := string(it.Path); {
	case path == "/" || reserved.InPath(path):
	case it.pathError != nil:
		// A folder that is closed to the caller would refuse the file under any name.
		if err := fsys.Access(unix.AT_FDCWD, dir, unix.W_OK); errors.Is(err, unix.EACCES) {
			return err
		}
		return fmt.Errorf("%w; fetch it with 'rmguard trash restore %s --to DIR'", it.pathError, r.op.ID)
	case it.part.caller.UID != 0 && !it.part.isColleagues(), fsys.Within(path, base), slices.Contains(r.trashes, base), store.IsFallback(it.part.caller, it.part.store), it.To != "":
		return nil
	case it.Parent.isAt(dir):
		return nil // the very folder that it left
	case it.Holds() && !fsys.Within(r.op.Location(it), it.part.path()):
		return nil // kept in its own folder, which it does not leave
	}
	return errors.New("the record names a place outside its tree; use 'rmguard trash restore --to DIR'")
}

func (r *restorer) step(it *Item) error {
	if it.To != "" {
		st, err := it.statDestination()
		if err != nil && !fsys.IsMissing(err) {
			return err
		}
		if err != nil || !it.isAtDestination(st) {
			return r.lostError(it)
		}
	}
	if it.KeptInPlace && isAbsent(r.op.keptPath(it)) {
		return fmt.Errorf("%w. If its folder has been moved, move that back, or fetch it with 'rmguard trash restore %s --to DIR'", r.lostError(it), r.op.ID)
	}
	dir, name := fsys.Split(string(it.Path))
	parent, err := r.openParent(it, dir, nil)
	if err != nil {
		return err
	}
	defer fsys.Close(parent)
	switch it.Kind {
	case Removed, Overwritten:
		fd, held, err := locate(r.op.ID, it, parent)
		if err != nil {
			return err
		}
		return r.explainIfPinned(r.merge(fd, held, parent, name, string(it.Path)), fd, held)
	case Folder:
		return remake(parent, name, it.Was)
	}
	return r.moveBack(it, parent, name)
}

// statDestination looks at To. Before it finds the file gone it asks an NFS server, since the move may have been another client's.
func (it *Item) statDestination() (fsys.Stat, error) {
	if st, err := fsys.Lstat(string(it.To)); err == nil && it.isAtDestination(st) {
		return st, nil
	}
	dir, _ := fsys.Split(string(it.To))
	fsys.Refresh(dir)
	return fsys.Lstat(string(it.To))
}

// isAtDestination reports whether st, which is at To, is what the move left there.
func (it *Item) isAtDestination(st fsys.Stat) bool {
	if it.Kind != Copied {
		return it.movedTo(st)
	}
	return it.Copy == Identity{} || it.Copy.resembles(st) // of an unfinished copy nothing is known
}

func (r *restorer) moveBack(it *Item, parent int, name string) error {
	dir, moved := fsys.Split(string(it.To))
	from, err := fsys.OpenPhysical(dir)
	if err != nil {
		return err
	}
	defer fsys.Close(from)
	if err := r.checkAuthorCouldMove(it, from, dir, moved); err != nil {
		return err
	}
	switch it.Kind {
	case Exchanged:
		return fsys.Exchange(from, moved, parent, name)
	case Copied:
		return r.copyBack(it, from, moved, parent, name)
	}
	return renameBack(from, moved, parent, name)
}

// restoreFolderTimes sets each folder's time back to before the operation,
// unless someone else has changed the folder since.
func (r *restorer) restoreFolderTimes() {
	if len(r.Conflicts) > 0 || r.op.IsColleagues() {
		return
	}
	done := map[string]bool{}
	for _, it := range r.op.all {
		dir, _ := fsys.Split(string(it.Path))
		was := r.folders.Stat(dir)
		if done[dir] || !it.Parent.matches(was) || was.Mtime.After(it.part.endTime()) {
			continue
		}
		done[dir] = true
		if fd, err := fsys.OpenPhysical(dir); err == nil {
			setMtime(fd, ".", it.Parent.Mtime)
			fsys.Close(fd)
		}
	}
}

// endTime returns when the part's command ended. A record that others have added to since is later than that.
func (p *part) endTime() time.Time {
	if ending := p.content.ending; ending != nil && ending.Ended != 0 && time.UnixMicro(ending.Ended).Before(p.recordStat.Mtime) {
		return time.UnixMicro(ending.Ended)
	}
	return p.recordStat.Mtime
}

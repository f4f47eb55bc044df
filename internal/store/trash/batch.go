package trash

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// BatchResult says what came of a Batch.
type BatchResult struct {
	Result
	// Copied is set if the trash has kept the original of anything that came back.
	Copied bool
	// LeftAlone is as in Plan.
	LeftAlone int64
	// Beside lists the paths that were given to what would have been a conflict.
	Beside []string
}

// A batchRestorer takes the steps of a batch, with its operation locked.
type batchRestorer struct {
	*restorer
	plan *Plan
	// mustCopy is set if the trash is to stay whole.
	mustCopy bool
	outcome  BatchResult
	// current is the step that is being taken, and later holds it and those after it.
	current *step
	later   []*step
	// arrivals counts the files and folders that have come back.
	arrivals int
	// taken is how much of the current item has left the trash, or nil if that is untouched.
	taken *effect.Amount
	// stagedFor is the pair of folders between which the last copy was made.
	stagedFor [2]string
}

// Restore carries out the batch as far as it can without overwriting, or in a dry run says what would come of that.
func (b *Batch) Restore(ctx context.Context) (BatchResult, error) {
	inPlace := b.plan.To == ""
	locked, err := lockedRestorer(b.Op, inPlace)
	if err != nil {
		return BatchResult{}, err
	}
	defer locked.op.close()
	r := &batchRestorer{restorer: locked, plan: b.plan}
	// Someone else's operation stays whole, so that they can still undo it.
	mayTake := r.op.UID == r.uid() && !r.op.ReadOnly()
	r.mustCopy = !inPlace && !mayTake
	all := func() error {
		defer r.stages.remove()
		r.removeOldStages(b.steps)
		r.takeSteps(ctx, b.steps)
		return nil
	}
	if inPlace {
		err = r.op.parts[0].asOwner(all)
	} else {
		err = all() // the caller chose the place, so the caller's rights apply
	}
	r.Remains = true
	if !r.mustCopy && !b.plan.DryRun {
		_, err = r.finish(ctx, err, false)
	}
	r.outcome.Result = r.Result
	return r.outcome, err
}

// Paths returns where the batch's entries are to go.
func (b *Batch) Paths() (paths []string) {
	for _, st := range b.steps {
		paths = append(paths, st.dest)
	}
	return paths
}

// removeOldStages clears the destinations of the copies that a killed restore has left.
func (r *batchRestorer) removeOldStages(steps []*step) {
	if r.plan.DryRun {
		return
	}
	cleared := map[string]bool{}
	for _, st := range steps {
		if dir := parentOf(st.dest); !cleared[dir] {
			cleared[dir] = true
			r.removeStage(dir, r.op.ID)
		}
	}
}

func (r *batchRestorer) takeSteps(ctx context.Context, steps []*step) {
	items := map[int]*Item{}
	for _, it := range r.op.Items {
		items[it.N] = it
	}
	for i, st := range steps {
		r.current, r.later = st, steps[i:]
		it, arrivals, conflicts := items[st.Item.N], r.arrivals, len(r.Conflicts)
		if it == nil || !fsys.Within(st.Path, string(it.Path)) {
			r.conflict(st.dest, errTakenMeanwhile)
			continue
		}
		if err := r.takeStep(ctx, it, st); err != nil {
			r.conflict(st.dest, err)
		}
		isWhole := !st.optional && len(r.Conflicts) == conflicts
		if isWhole || r.arrivals > arrivals {
			r.Restored = append(r.Restored, text.Name(st.dest))
			r.noteIfBeside(st)
		}
		if isLast := i+1 == len(steps) || !steps[i+1].sharesItem(st); isLast {
			r.settle(it)
		}
	}
}

var errTakenMeanwhile = errors.New("another command has just restored or purged it")

func (r *batchRestorer) noteIfBeside(st *step) {
	_, was := fsys.Split(st.Path)
	if _, name := fsys.Split(st.dest); name != was {
		r.outcome.Beside = append(r.outcome.Beside, st.dest)
	}
}

func (r *batchRestorer) noteTaken(size effect.Amount) {
	if r.taken != nil {
		size.Files, size.Bytes = size.Files+r.taken.Files, size.Bytes+r.taken.Bytes
	}
	r.taken = &size
}

// settle records what has left an item: once, however many steps that took.
func (r *batchRestorer) settle(it *Item) {
	if r.taken != nil {
		it.Files, it.Bytes, it.Settled = max(0, it.Files-r.taken.Files), max(0, it.Bytes-r.taken.Bytes), !r.op.isHeld(it)
		it.update()
	}
	r.taken = nil
}

func (r *batchRestorer) takeStep(ctx context.Context, it *Item, st *step) error {
	if reserved.InPath(st.dest) {
		return errInsideTrash
	}
	if err := r.checkDestination(it); err != nil && r.plan.To == "" {
		return err
	}
	if it.Kind == Folder {
		return r.remakeFolder(it, st)
	}
	if r.op.followHidden(ctx, it) != nil {
		return r.lostError(it)
	}
	held, err := r.op.openHeld(it, st.Path)
	if fsys.IsMissing(err) {
		return errTakenMeanwhile
	} else if err != nil {
		return err
	}
	defer held.close()
	parent, err := r.openDestination(it, st, held.passed)
	if err != nil {
		return err
	}
	defer fsys.Close(parent)
	_, name := fsys.Split(st.dest)
	return r.put(held.dir, held.name, parent, name, st.dest)
}

func (r *batchRestorer) remakeFolder(it *Item, st *step) error {
	if now, err := fsys.Lstat(st.dest); err == nil && now.IsDir() {
		return nil
	}
	parent, err := r.openDestination(it, st, nil)
	if err != nil {
		return err
	}
	defer fsys.Close(parent)
	was := it.Was
	if r.plan.To != "" {
		was.UID = r.uid() // the record may be someone else's, and must not hand out a folder here
	}
	if _, name := fsys.Split(st.dest); !r.plan.DryRun {
		if err := remake(parent, name, was); err != nil {
			return err
		}
	}
	r.arrivals++
	return nil
}

// openDestination opens the folder that a step's entry goes into. In a dry run it is -1 if it is yet to be made.
func (r *batchRestorer) openDestination(it *Item, st *step, passed []ancestor) (int, error) {
	dir := parentOf(st.dest)
	if r.plan.DryRun {
		return openIfWritable(dir)
	}
	if r.plan.To != "" {
		return r.openElsewhere(it, st.Path, dir, passed)
	}
	// openParent knows the folders above the item only by the paths that they had.
	var inner []ancestor
	for _, w := range it.ancestors(parentOf(st.Path), passed) {
		now := st.beside.apply(st.renames.apply(w.path))
		if now != w.path || fsys.Within(w.path, string(it.Path)) {
			inner = append(inner, ancestor{now, w.folderAccess})
		}
	}
	return r.openParent(it, dir, inner)
}

// openIfWritable opens dir, or returns -1 if it is missing. It fails if the caller could not add to it, or make it.
func openIfWritable(dir string) (int, error) {
	fd, err := fsys.OpenPhysical(dir)
	switch {
	case errors.Is(err, unix.ENOENT) && dir != "/":
		above, err := openIfWritable(parentOf(dir))
		fsys.Close(above)
		return -1, err
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		return -1, errTaken
	case err != nil:
		return -1, err
	}
	if err := fsys.Access(fd, ".", unix.W_OK); err != nil {
		fsys.Close(fd)
		return -1, err
	}
	return fd, nil
}

package trash

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// put is the mover for a step's entry, and for what is in it where its folder has been made again.
func (r *batchRestorer) put(fromFD int, from string, toFD int, to, path string) error {
	was, err := fsys.LstatAt(fromFD, from)
	if err != nil {
		return err
	}
	if newer := r.plan.byDest[path]; newer != nil && r.current.yieldsTo(newer) {
		return nil
	}
	now, err := lookAt(toFD, to)
	// A dry run has not made the folders that newer entries would be in by now.
	wouldExist := r.plan.DryRun && r.current.optional && r.plan.needed[path]
	switch vacant := errors.Is(err, unix.ENOENT); {
	case vacant && wouldExist && was.IsDir():
		return r.putEach(fromFD, from, toFD, to, path)
	case vacant && r.plan.promised[path] && !was.IsDir():
		return errTaken
	case vacant:
		if r.plan.DryRun {
			r.plan.promised[path] = true
		}
		return r.transfer(fromFD, from, toFD, to, was)
	case err != nil:
		return err
	case was.IsDir() && now.IsDir():
		return r.putInto(fromFD, from, toFD, to, path, was)
	case was.Same(now) && !r.mustCopy: // an interrupted step has left it under both names
		return r.transfer(fromFD, from, toFD, to, was)
	case r.plan.To != "" && isCopyOf(fromFD, from, toFD, to, was, now): // from an earlier run
		r.outcome.Copied = true
		r.count(effect.Amount{Files: 1, Bytes: was.Size})
		return nil
	case !was.IsDir() && r.isOwnRecord(path):
		return r.transfer(fromFD, from, toFD, to+"."+r.op.ID, was)
	case r.plan.KeepBoth:
		return r.putBeside(fromFD, from, toFD, path, was)
	case r.current.mayStay():
		r.outcome.LeftAlone++
		return nil
	}
	return errTaken
}

// yieldsTo reports whether another step has brought back a newer version of something in this one's folder.
func (st *step) yieldsTo(other *step) bool {
	return st.optional && other.whole && other.order < st.order
}

// lookAt is LstatAt that asks an NFS server before it finds a name taken. Nothing is in the folder -1.
func lookAt(fd int, name string) (fsys.Stat, error) {
	if fd < 0 {
		return fsys.Stat{}, unix.ENOENT
	}
	if st, err := fsys.LstatAt(fd, name); err != nil {
		return st, err
	}
	fsys.RefreshAt(fd, ".")
	return fsys.LstatAt(fd, name)
}

func isCopyOf(fromFD int, from string, toFD int, to string, was, now fsys.Stat) bool {
	return was.Type() == now.Type() && was.Size == now.Size && startsAlike(fromFD, from, toFD, to, was)
}

func (r *batchRestorer) putBeside(fromFD int, from string, toFD int, path string, was fsys.Stat) error {
	other := NameBeside(path, was.IsDir(), func(path string) bool { return r.plan.byDest[path] != nil })
	_, name := fsys.Split(other)
	err := r.transfer(fromFD, from, toFD, name, was)
	if err == nil {
		r.outcome.Beside = append(r.outcome.Beside, other)
	}
	return err
}

// putInto puts what a folder holds into the one that has its name now.
func (r *batchRestorer) putInto(fromFD int, from string, toFD int, to, path string, was fsys.Stat) error {
	if r.mustCopy || r.plan.DryRun || !r.mayTakeFrom(fromFD, from) {
		return r.putEach(fromFD, from, toFD, to, path)
	}
	err := r.mergeFolders(fromFD, from, toFD, to, path, was, r.put)
	if err == nil {
		r.noteTaken(effect.Amount{}) // the folder itself
	}
	if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) {
		return nil // it still has what was left alone or copied
	}
	return err
}

// mayTakeFrom reports false for a folder whose entries can only be copied elsewhere.
func (r *batchRestorer) mayTakeFrom(fd int, name string) bool {
	return r.plan.To == "" || errors.Join(fsys.Access(fd, ".", unix.W_OK), fsys.Access(fd, name, unix.W_OK)) == nil
}

// putEach is putInto that leaves both folders themselves as they are.
func (r *batchRestorer) putEach(fromFD int, from string, toFD int, to, path string) error {
	old, err := fsys.OpenDirAt(fromFD, from)
	if err != nil {
		return err
	}
	defer fsys.Close(old)
	present, err := fsys.OpenPathAt(toFD, to)
	if err != nil && !r.plan.DryRun {
		return err
	}
	defer fsys.Close(present)
	names, err := fsys.Names(old)
	slices.Sort(names)
	for _, name := range names {
		if err := r.put(old, name, present, name, fsys.Join(path, name)); err != nil {
			r.conflict(fsys.Join(path, name), err)
		}
	}
	return err
}

// transfer gives an entry a vacant name: by a rename, or where that is not wanted or not possible by a copy.
func (r *batchRestorer) transfer(fromFD int, from string, toFD int, to string, was fsys.Stat) error {
	size := effect.Amount{Files: 1, Bytes: was.Size}
	if was.IsDir() {
		size = countAt(fromFD, from)
	}
	if r.plan.DryRun {
		if err := r.checkMayTake(fromFD, from); err != nil && !r.mustCopy {
			return err
		}
		r.outcome.Copied = r.outcome.Copied || r.mustCopy
		r.count(size)
		return nil
	}
	if !r.mustCopy {
		err := renameBack(fromFD, from, toFD, to)
		if err == nil {
			r.noteTaken(size)
			r.count(size)
		}
		if r.plan.To == "" {
			err = r.explainIfPinned(err, fromFD, from)
		}
		stuck := r.plan.To != "" && (isDenial(err) || errors.Is(err, unix.EROFS))
		if !stuck && !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	source, err := fsys.PathOf(fromFD)
	if err != nil {
		return err
	}
	r.stageSiblings(toFD)
	if !r.stages.take(source, from, toFD, to) {
		err = copyOut(r.op.search.Caller, fsys.Join(source, from), toFD, to)
	}
	arrivedInPart := errors.Is(err, errUnreadable) && !isAbsentAt(toFD, to)
	if arrivedInPart {
		size = countAt(toFD, to)
	}
	if err == nil || arrivedInPart {
		r.outcome.Copied = true
		r.count(size)
	}
	return err
}

func countAt(fd int, name string) effect.Amount {
	st, err := fsys.LstatAt(fd, name)
	if err != nil {
		return effect.Amount{}
	}
	return (&heldFile{dir: fd, name: name, stat: st}).count(context.Background())
}

func isAbsentAt(fd int, name string) bool {
	_, err := fsys.LstatAt(fd, name)
	return fsys.IsMissing(err)
}

func (r *batchRestorer) count(size effect.Amount) {
	r.arrivals++
	r.Files, r.Bytes = r.Files+size.Files, r.Bytes+size.Bytes
}

// stageSiblings has one cp copy the entries of the coming steps that go between the same two folders as the current one's.
func (r *batchRestorer) stageSiblings(toFD int) {
	folders := func(st *step) [2]string { return [2]string{parentOf(st.Location()), parentOf(st.dest)} }
	pair := folders(r.current)
	if pair == r.stagedFor {
		return
	}
	r.stagedFor = pair
	r.stages.remove()
	if !isAbsent(r.current.dest) {
		return // toFD lies deeper, in a folder that is being filled
	}
	r.stage(pair[0], toFD, func() (names []string) {
		for _, st := range r.later {
			if !st.Item.Holds() || folders(st) != pair {
				break
			}
			if _, name := fsys.Split(st.Location()); isAbsent(st.dest) {
				names = append(names, name)
			}
		}
		return names
	})
}

package trash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// stages are hidden folders into which one cp has copied many entries, on their way back from another
// file system. That keeps the hard links between them, and spares a process and a sync for each.
// A stage is nil if it could not be made.
type stages map[stageKey]*stage

// A stageKey is a physical folder, and the mount to which its entries go.
type stageKey struct {
	source     string
	dev, mount uint64
}

type stage struct {
	caller      *account.Caller
	parent, dir int
	name        string
}

func keyFor(source string, toFD int) stageKey {
	st, _ := fsys.Fstat(toFD)
	return stageKey{source, st.Dev, st.Mount}
}

func stageName(id string) string { return reserved.KeptPrefix + id + ".copying" }

// stageMoved stages the items that were moved to the same folder as it, from the mount of toFD.
func (r *restorer) stageMoved(it *Item, toFD int) {
	source, _ := fsys.Split(string(it.To))
	r.stage(source, toFD, func() (names []string) {
		near, _ := fsys.Fstat(toFD)
		for _, other := range r.op.all {
			dir, name := fsys.Split(string(other.To))
			home, _ := fsys.Split(string(other.Path))
			if other.Kind != Copied || other.Settled || dir != source {
				continue
			}
			st := r.folders.Stat(home)
			sameMount := !st.IsDir() || st.SameMount(near)
			if sameMount && isAbsent(string(other.Path)) && !isAbsent(string(other.To)) {
				names = append(names, name)
			}
		}
		return names
	})
}

// stageHeld stages the part's items that were at path or beneath it.
func (r *restorer) stageHeld(p *part, path string, toFD int) {
	source, err := fsys.PathOf(p.files)
	if err != nil {
		return
	}
	r.stage(source, toFD, func() (names []string) {
		for _, it := range r.op.Items {
			inPart := it.part == p && it.Holds() && !it.KeptInPlace
			if inPart && fsys.Within(string(it.Path), path) {
				names = append(names, p.heldName(it.N))
			}
		}
		return names
	})
}

// stage copies entries of the folder source to a new stage in toFD, once. If that
// fails, each entry is copied by itself later, which reports the cause.
func (r *restorer) stage(source string, toFD int, entries func() []string) {
	key := keyFor(source, toFD)
	if _, tried := r.stages[key]; tried {
		return
	}
	r.stages[key] = nil
	names := slices.Compact(slices.Sorted(slices.Values(entries())))
	if len(names) < 2 {
		return
	}
	s, err := newStage(r.op.search.Caller, toFD, stageName(r.op.ID))
	if err != nil {
		return
	}
	if s.fill(source, names) != nil {
		s.remove()
		return
	}
	r.stages[key] = s
}

// newStage makes an empty stage in the folder parent.
func newStage(c *account.Caller, parent int, name string) (*stage, error) {
	parent, err := fsys.Dup(parent)
	if err != nil {
		return nil, err
	}
	s := &stage{caller: c, parent: parent, dir: -1, name: name}
	if err := fsys.MkdirExact(parent, name, 0o700); err != nil {
		fsys.Close(parent)
		return nil, err
	}
	if s.dir, err = fsys.OpenDirAt(parent, name); err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *stage) fill(source string, names []string) error {
	if err := s.copyInto(source, names); err != nil {
		return err
	}
	// Flushing a whole file system can take long on a busy one, which pays only for many entries.
	if len(names) > 100 {
		return fsys.SyncAll(s.dir)
	}
	return syncAll(s.parent, s.name)
}

func (s *stage) copyInto(source string, names []string) error {
	err := cpInto(s.caller, source, names, s.dir, "")
	if half := len(names) / 2; errors.Is(err, unix.E2BIG) && half > 0 {
		return errors.Join(s.copyInto(source, names[:half]), s.copyInto(source, names[half:]))
	}
	return err
}

func (s *stage) remove() {
	fsys.Close(s.dir)
	_ = removeAll(context.Background(), s.caller, s.parent, s.name, nil) // it holds only copies
	fsys.Close(s.parent)
}

// take gives a name to the staged copy of an entry of the folder source, and reports whether it has.
func (s stages) take(source, from string, toFD int, to string) bool {
	stage := s[keyFor(source, toFD)]
	return stage != nil && fsys.RenameNoReplace(stage.dir, from, toFD, to) == nil
}

func (s stages) remove() {
	for _, stage := range s {
		if stage != nil {
			stage.remove()
		}
	}
	clear(s)
}

// removeStage clears dir of the stage of an undo that was killed.
func (r *restorer) removeStage(dir, id string) {
	if fd, err := fsys.OpenPhysical(dir); err == nil {
		removeOldStage(r.op.search.Caller, fd, stageName(id))
		fsys.Close(fd)
	}
}

// removeOldStage removes a stage that the caller has left. A colleague could give that name to someone's work.
func removeOldStage(c *account.Caller, parent int, name string) {
	st, err := fsys.LstatAt(parent, name)
	uid := c.ActingUID()
	squashed := uid == 0 && st.UID == credentials.Nobody
	if err == nil && (st.UID == uid || squashed) {
		_ = removeAll(context.Background(), c, parent, name, nil) // if it stays, making a new one fails
	}
}

// copyAs copies an entry, or takes its copy from a stage. The copy gets its name only when it is on disk
// and whole. With allReadable it may lack what the caller cannot read, which is still an error.
func (r *restorer) copyAs(fromFD int, from string, toFD int, to, scratch string, allReadable bool) error {
	source, err := fsys.PathOf(fromFD)
	if err != nil {
		return err
	}
	if r.stages.take(source, from, toFD, to) {
		return nil
	}
	c := r.op.search.Caller
	clean := func() { _ = removeAll(context.Background(), c, toFD, scratch, nil) }
	clean()
	err = cpInto(c, "/", []string{fsys.Join(source, from)}, toFD, scratch)
	var partial error
	if allReadable && errors.Is(err, errUnreadable) && !isAbsentAt(toFD, scratch) {
		partial, err = fmt.Errorf("%w; the rest has been copied", err), nil
	}
	if err == nil {
		err = syncAll(toFD, scratch)
	}
	if err == nil {
		err = fsys.RenameNoReplace(toFD, scratch, toFD, to)
	}
	if err != nil {
		clean()
	}
	return cmp.Or(err, partial)
}

var errUnreadable = errors.New("some of it is closed to you")

// cpInto runs the system's cp in dir, to copy sources into the folder toFD: one of them as to, or with "" each
// under its own name. It keeps owners, times, links and attributes.
func cpInto(c *account.Caller, dir string, sources []string, toFD int, to string) error {
	path, err := fsys.PathOf(toFD)
	if err != nil {
		return err
	}
	fd, err := fsys.Dup(toFD)
	if err != nil {
		return err
	}
	folder := os.NewFile(uintptr(fd), path)
	defer folder.Close()
	// Whoever can write above the folder could make its path lead elsewhere meanwhile.
	dest := "/proc/self/fd/3"
	if !fsys.Exists("/proc/self/fd") {
		dest = path
	}
	program := "/bin/cp"
	if _, err := os.Stat(program); err != nil {
		program = "cp"
	}
	cmd := exec.Command(program, slices.Concat([]string{"-a", "--"}, sources, []string{dest + "/" + to})...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = dir, append(slices.Clip(c.Env), "LC_ALL=C"), []*os.File{folder}
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState != nil {
		first, _, _ := strings.Cut(strings.ReplaceAll(string(out), dest, path), "\n")
		if denials := strings.Count(string(out), "Permission denied\n"); denials > 0 && denials == strings.Count(string(out), "\n") {
			return fmt.Errorf("cannot copy it whole: %w (%s)", errUnreadable, text.Safe(first))
		}
		return fmt.Errorf("cannot copy it: %s", text.Safe(first+" ("+err.Error()+")"))
	}
	return err
}

// syncAll flushes every file beneath an entry, or the entry itself.
func syncAll(fd int, name string) error {
	if f, _, err := fsys.OpenFileAt(fd, name, unix.O_RDONLY, 0); err == nil {
		return errors.Join(f.Sync(), f.Close())
	}
	dir, err := fsys.OpenDirAt(fd, name)
	if err != nil {
		return nil // a link, a device, or something that cannot be read
	}
	defer fsys.Close(dir)
	names, err := fsys.Names(dir)
	for _, name := range names {
		err = errors.Join(err, syncAll(dir, name))
	}
	return err
}

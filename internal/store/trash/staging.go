package trash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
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
	s := &stage{caller: r.op.search.Caller, dir: -1, name: stageName(r.op.ID)}
	var err error
	if s.parent, err = fsys.Dup(toFD); err != nil {
		return
	}
	if s.fill(source, names) != nil {
		s.remove()
		return
	}
	r.stages[key] = s
}

func (s *stage) fill(source string, names []string) (err error) {
	if err := fsys.MkdirExact(s.parent, s.name, 0o700); err != nil {
		return err
	}
	if s.dir, err = fsys.OpenDirAt(s.parent, s.name); err != nil {
		return err
	}
	path, err := fsys.PathOf(s.dir)
	if err != nil {
		return err
	}
	if err := s.copyInto(source, names, path); err != nil {
		return err
	}
	// Flushing a whole file system can take long on a busy one, which pays only for many entries.
	if len(names) > 100 {
		return fsys.SyncAll(s.dir)
	}
	return syncAll(s.parent, s.name)
}

func (s *stage) copyInto(source string, names []string, dest string) error {
	err := cp(s.caller, source, append(slices.Clip(names), dest+"/"))
	if half := len(names) / 2; errors.Is(err, unix.E2BIG) && half > 0 {
		return errors.Join(s.copyInto(source, names[:half], dest), s.copyInto(source, names[half:], dest))
	}
	return err
}

func (s *stage) remove() {
	fsys.Close(s.dir)
	_ = removeAll(context.Background(), s.caller, s.parent, s.name, nil) // it holds only copies
	fsys.Close(s.parent)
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
		(&stage{caller: r.op.search.Caller, parent: fd, dir: -1, name: stageName(id)}).remove()
	}
}

// copyAs copies an entry, or takes its copy from a stage. The copy gets its name only when it is on disk
// and whole. With allReadable it may lack what the caller cannot read, which is still an error.
func (r *restorer) copyAs(fromFD int, from string, toFD int, to, scratch string, allReadable bool) error {
	source, err := fsys.PathOf(fromFD)
	if err != nil {
		return err
	}
	if s := r.stages[keyFor(source, toFD)]; s != nil && fsys.RenameNoReplace(s.dir, from, toFD, to) == nil {
		return nil
	}
	return copyWhole(r.op.search.Caller, fsys.Join(source, from), toFD, to, scratch, allReadable)
}

// copyWhole is copyAs for the entry at a path, with no stage.
func copyWhole(c *account.Caller, source string, toFD int, to, scratch string, allReadable bool) error {
	dir, err := fsys.PathOf(toFD)
	if err != nil {
		return err
	}
	clean := func() { _ = removeAll(context.Background(), c, toFD, scratch, nil) }
	clean()
	err = cp(c, "/", []string{source, fsys.Join(dir, scratch)})
	var partial error
	if allReadable && errors.Is(err, errUnreadable) && !isAbsent(fsys.Join(dir, scratch)) {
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

// scratchFor returns the hidden name under which uid makes a copy that is to be called name.
// It is the same each time, so that a second try clears away what a killed one has left.
func scratchFor(uid uint32, name string) string {
	return fmt.Sprintf("%s%d-%x.copying", reserved.KeptPrefix, uid, crc32.ChecksumIEEE([]byte(name)))
}

// CopyIn copies what is at source, such as a snapshot's file, to the vacant physical path dest, with the
// caller's rights. With mirror, a missing folder above dest is made like its twin above source; otherwise private.
func CopyIn(c *account.Caller, source, dest string, mirror bool) error {
	if reserved.InPath(dest) {
		return errInsideTrash
	}
	uid, gid := c.Acting()
	dir, name := fsys.Split(dest)
	parent, err := openOrMake(uid, dir, func(missing string) folderAccess {
		twin := source
		for range strings.Count(dest[len(missing):], "/") {
			twin = parentOf(twin)
		}
		if st, err := fsys.Lstat(twin); err == nil && mirror {
			return folderAccess{Identity: identify(st), ACL: fsys.ACLOf(twin)}
		}
		return folderAccess{Identity: Identity{Mode: 0o700, UID: uid, GID: gid}}
	})
	if err != nil {
		return err
	}
	defer fsys.Close(parent)
	return copyWhole(c, source, parent, name, scratchFor(uid, name), true)
}

// ConflictAt describes why nothing could be put at path.
func ConflictAt(path string, err error) Conflict {
	var r restorer
	r.conflict(path, err)
	return r.Conflicts[0]
}

var errUnreadable = errors.New("some of it is closed to you")

// cp runs the system's cp in dir. It keeps owners, times, links and attributes.
func cp(c *account.Caller, dir string, operands []string) error {
	program := "/bin/cp"
	if _, err := os.Stat(program); err != nil {
		program = "cp"
	}
	cmd := exec.Command(program, append([]string{"-a", "--"}, operands...)...)
	cmd.Dir, cmd.Env = dir, append(slices.Clip(c.Env), "LC_ALL=C")
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState != nil {
		first, _, _ := strings.Cut(string(out), "\n")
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

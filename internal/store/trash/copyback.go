package trash

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// copyBack reverses a move across file systems, finished or not. A file leaves
// the far side only once the near side is seen to hold the same bytes.
func (r *restorer) copyBack(it *Item, fromFD int, from string, toFD int, to string) error {
	near, err := fsys.LstatAt(toFD, to)
	c := copier{restorer: r, scratch: scratchName(r.op.ID, it), unfinished: it.Copy == Identity{} && err == nil && it.Was.matches(near)}
	if err != nil {
		r.stageMoved(it, toFD)
	}
	before := len(r.Conflicts)
	if err := c.moveBack(fromFD, from, toFD, to, string(it.Path)); err != nil || len(r.Conflicts) > before {
		return err
	}
	// What comes to To next, such as the file that this move replaced, is not the copy.
	it.Settled = true
	if len(r.op.replaced[it.To]) > 0 {
		return it.part.writeItems(r.folders, it)
	}
	return it.part.write(it.part.encodeItems(r.folders, it))
}

func scratchName(id string, it *Item) string {
	return reserved.KeptPrefix + id + "-" + strconv.Itoa(it.N) + ".copying"
}

type copier struct {
	*restorer
	scratch string
	// unfinished is set when mv never removed the original, so the far side may hold cut-off copies.
	unfinished bool
}

func (c copier) moveBack(fromFD int, from string, toFD int, to, path string) error {
	far, err := fsys.LstatAt(fromFD, from)
	if err != nil {
		return err
	}
	near, err := fsys.LstatAt(toFD, to)
	if errors.Is(err, unix.ENOENT) {
		if err = c.copyAs(fromFD, from, toFD, to, c.scratch, false); err == nil {
			near, err = fsys.LstatAt(toFD, to)
		}
	}
	switch {
	case err != nil:
		return err
	case far.Type() != near.Type() || (far.Dev == near.Dev && far.Ino == near.Ino):
		return errTaken
	case far.IsDir():
		// The near folder keeps its own mode: mv makes each new one private until it is full.
		return c.eachEntry(fromFD, from, toFD, to, path, c.moveBack, func(_, _ int) error { return nil })
	case far.Size > near.Size, far.Size < near.Size && !c.unfinished, !startsAlike(fromFD, from, toFD, to, far):
		return errTaken
	}
	return fsys.Unlink(fromFD, from)
}

// startsAlike reports whether all of the first file is at the start of the second.
func startsAlike(aFD int, a string, bFD int, b string, st fsys.Stat) bool {
	size := min(max(st.Size, 0)+512, 1<<16)
	bufA, bufB := make([]byte, size), make([]byte, size)
	if st.IsLink() {
		n, errA := unix.Readlinkat(aFD, a, bufA)
		m, errB := unix.Readlinkat(bFD, b, bufB)
		return errA == nil && errB == nil && bytes.Equal(bufA[:n], bufB[:m])
	}
	if !st.IsRegular() {
		return true
	}
	var files [2]*os.File
	for i, entry := range []struct {
		fd   int
		name string
	}{{aFD, a}, {bFD, b}} {
		f, _, err := fsys.OpenFileAt(entry.fd, entry.name, unix.O_RDONLY, 0)
		if err != nil {
			return false
		}
		defer func() { _ = f.Close() }()
		files[i] = f
	}
	for {
		n, err := files[0].Read(bufA)
		if _, errB := io.ReadFull(files[1], bufB[:n]); errB != nil || !bytes.Equal(bufA[:n], bufB[:n]) {
			return false
		}
		if err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

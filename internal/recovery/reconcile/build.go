package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// unfinished is the mode of a folder while it is being filled. It keeps the
// files private until their folder's own mode applies, and tells a second run
// the folders that it must finish from those that were there before.
const unfinished = unix.S_ISVTX | 0o700

// Built is what a run did in the new tree.
type Built struct {
	Into    text.Name `json:"into"`
	Written int64     `json:"written"`
	Bytes   int64     `json:"bytes"`
	// Present counts the files that were already there with the chosen content.
	Present int64 `json:"present"`
	// InTheWay lists what was already there and differs. It is left alone.
	InTheWay []Trouble `json:"in_the_way"`
	Failed   []Trouble `json:"failed"`
}

// errInTheWay says that a name in the new tree is taken by something else.
var errInTheWay = errors.New("something else is already there")

type builder struct {
	root string // physical
	fd   int    // holds the lock
	// sources are the trees. One may be mounted beneath root, and is then not entered.
	sources []fsys.Stat

	mu sync.Mutex
	Built
}

// newBuilder makes and locks the folder into, which must lie apart from all roots.
func newBuilder(into string, roots []string) (*builder, error) {
	b := &builder{Built: Built{Into: text.Name(into), InTheWay: []Trouble{}, Failed: []Trouble{}}}
	fail := func(err error) (*builder, error) {
		return nil, fmt.Errorf("cannot build in %s: %s", text.Quote(into), text.Cause(err))
	}
	var missing []string
	existing, err := fsys.Resolve(into)
	for path := into; errors.Is(err, unix.ENOENT); existing, err = fsys.Resolve(path) {
		var name string
		if path, name = fsys.Split(path); name == ".." || name == "." || name == "" {
			return fail(err)
		}
		missing = slices.Insert(missing, 0, name)
	}
	if err != nil {
		return fail(err)
	}
	for _, root := range roots {
		if holds(root, existing) {
			return fail(fmt.Errorf("it lies in the source %s, which must stay as it is", text.Quote(root)))
		}
		if len(missing) == 0 && holds(existing, root) {
			return fail(fmt.Errorf("it holds the source %s, which must stay as it is", text.Quote(root)))
		}
		if st, err := fsys.Lstat(root); err == nil {
			b.sources = append(b.sources, st)
		}
	}
	b.root = existing
	for i, name := range missing {
		b.root = fsys.Join(b.root, name)
		mode := uint32(0o777)
		if i == len(missing)-1 {
			mode = unfinished
		}
		if err := unix.Mkdir(b.root, mode); err != nil {
			return fail(err)
		}
	}
	if b.fd, err = fsys.OpenDir(b.root); err != nil {
		return fail(err)
	}
	// Where folders cannot be locked, two runs still cannot overwrite each other's files.
	if errors.Is(unix.Flock(b.fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		b.close()
		return fail(errors.New("another reconcile is at work there"))
	}
	return b, nil
}

// holds reports whether the folder outer is inner or above it, also through a bind mount.
func holds(outer, inner string) bool {
	want, err := fsys.Lstat(outer)
	for ; err == nil; inner, _ = fsys.Split(inner) {
		if st, err := fsys.Lstat(inner); err == nil && st.Same(want) {
			return true
		}
		if inner == "/" {
			break
		}
	}
	return false
}

func (b *builder) close() { fsys.Close(b.fd) }

func (b *builder) build(ctx context.Context, r *Report, progress *Progress) *Built {
	ready := map[string]bool{"": true}
	for _, p := range r.folders {
		if rel := string(p.Path); rel != "" && ready[parentOf(rel)] {
			ready[rel] = b.inParent(rel, b.makeFolder)
		}
	}
	each(ctx, r.Paths, func(p *Path, buf *buffers) {
		progress.built.Add(1)
		rel := string(p.Path)
		if c := p.chosen(); c != nil && c.Type != Folder && ready[parentOf(rel)] {
			b.inParent(rel, func(dir int, name string) error { return b.place(sources{ctx, r.roots, rel, buf}, c, dir, name) })
		}
	})
	// Folders stay unfinished, and so writable, for a second run that has files to add.
	if ctx.Err() == nil && len(b.Failed) == 0 {
		for _, p := range slices.Backward(r.folders) {
			if rel, c := string(p.Path), p.chosen(); ready[rel] {
				b.inParent(rel, func(dir int, name string) error { return finishFolder(dir, name, c, fsys.Join(r.roots[c.Tree-1], rel)) })
			}
		}
		if err := flush(b.fd); err != nil {
			b.Failed = append(b.Failed, Trouble{".", text.Cause(err)})
		}
	}
	sortTroubles(b.InTheWay)
	sortTroubles(b.Failed)
	return &b.Built
}

// inParent calls do in the folder that holds rel, reached without following a link, and notes a failure.
func (b *builder) inParent(rel string, do func(dir int, name string) error) bool {
	parent, name := fsys.Split(fsys.Join(b.root, rel))
	dir, err := fsys.OpenPhysical(parent)
	if err == nil {
		err = do(dir, name)
		fsys.Close(dir)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(err, errInTheWay) {
		b.InTheWay = append(b.InTheWay, Trouble{text.Name(rel), err.Error()})
	} else if err != nil {
		b.Failed = append(b.Failed, Trouble{text.Name(rel), text.Cause(err)})
	}
	return err == nil
}

func (b *builder) makeFolder(dir int, name string) error {
	err := unix.Mkdirat(dir, name, unfinished)
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	st, err := fsys.LstatAt(dir, name)
	if err == nil && (!st.IsDir() || slices.ContainsFunc(b.sources, st.Same)) {
		return errInTheWay
	}
	return err
}

func finishFolder(dir int, name string, like *Copy, source string) error {
	if st, err := fsys.LstatAt(dir, name); err != nil || st.Mode&(0o777|unix.S_ISVTX) != unfinished {
		return err
	}
	fd, err := fsys.OpenDirAt(dir, name)
	if err != nil {
		return err
	}
	defer fsys.Close(fd)
	from, _ := fsys.OpenDir(source)
	defer fsys.Close(from)
	return errors.Join(setTime(dir, name, like), dress(fd, from, like))
}

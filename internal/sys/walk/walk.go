// Package walk visits trees in parallel.
//
// It follows no links and works from open directories, so a tree may be of any
// depth and may change meanwhile. Descriptors are bounded whatever the depth, and
// the files of one folder arrive in batches however many there are.
package walk

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// Entry is a file that is not a directory.
type Entry struct {
	Name string
	Stat fsys.Stat
}

// Dir is a directory being visited. Data is the visitor's own.
type Dir[T any] struct {
	Parent *Dir[T]
	Name   string // for a root, the path that was given
	Stat   fsys.Stat
	FD     int // valid during Entries, and during Enter of a subdirectory
	Depth  int
	Data   T
}

// Path joins the names from the root down to d.
func (d *Dir[T]) Path() string {
	if d.Parent == nil {
		return d.Name
	}
	var names []string
	for ; d.Parent != nil; d = d.Parent {
		names = append(names, d.Name)
	}
	slices.Reverse(names)
	return fsys.Join(d.Name, strings.Join(names, "/"))
}

// Visitor receives a tree. Its functions are called from many goroutines, and any may be nil.
type Visitor[T any] struct {
	// Avoid is asked before a subdirectory of d is so much as looked at. True skips it.
	Avoid func(d *Dir[T], name string) bool
	// Enter is called before a directory is opened. False skips it, with no Leave.
	Enter func(*Dir[T]) bool
	// Entries receives the files of a directory. Batches of one directory may be
	// concurrent, and the slice is reused afterwards.
	Entries func(*Dir[T], []Entry)
	// Leave is called after all beneath d, also when d could not be read.
	// parentFD is -1 for a root of Walk, or when the parent has been moved away.
	Leave func(d *Dir[T], parentFD int)
	// Error reports an entry of d that could not be read, or d itself when name is
	// empty. What vanishes during the walk is not an error, except for a root.
	Error func(d *Dir[T], name string, err error)
	// NamesOnly saves a stat for each file: an Entry then holds only the type bits of its mode.
	NamesOnly bool
}

const batchSize = 256

type walker[T any] struct {
	Visitor[T]
	workerLimiter
	ctx context.Context
}

// Scratch space is reused: collecting it would cost a tenth of a walk from memory.
var (
	buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}
	batches = sync.Pool{New: func() any { return new([batchSize]Entry) }}
)

// Walk visits each root, which is a directory, and returns when all are done or
// ctx ends. The only error it returns is ctx's.
func Walk[T any](ctx context.Context, roots []string, v Visitor[T]) error {
	w := newWalker(ctx, v)
	g := workerGroup{workerLimiter: &w.workerLimiter}
	for i, root := range roots {
		if i == len(roots)-1 {
			w.walkRoot(root)
		} else {
			g.run(func() { w.walkRoot(root) })
		}
	}
	g.wait()
	return ctx.Err()
}

// At is Walk for the subdirectory name of fd, which is then the root's parentFD.
func At[T any](ctx context.Context, fd int, name string, v Visitor[T]) error {
	w := newWalker(ctx, v)
	d := &Dir[T]{Name: name, FD: -1}
	if w.begin(d, func() (fsys.Stat, error) { return fsys.LstatAt(fd, name) }) {
		w.openAndVisit(&dirStack{{fd: fd}}, d)
	}
	return ctx.Err()
}

func newWalker[T any](ctx context.Context, v Visitor[T]) *walker[T] {
	w := &walker[T]{Visitor: v, ctx: ctx}
	w.fitToDescriptors()
	return w
}

func (w *walker[T]) fail(d *Dir[T], name string, err error) {
	vanished := errors.Is(err, unix.ENOENT) && (name != "" || d.Parent != nil)
	if w.Error != nil && !vanished {
		w.Error(d, name, err)
	}
}

// begin describes a root and reports whether to enter it.
func (w *walker[T]) begin(d *Dir[T], stat func() (fsys.Stat, error)) bool {
	var err error
	if d.Stat, err = stat(); err != nil {
		w.fail(d, "", err)
		return false
	}
	return w.ctx.Err() == nil && (w.Enter == nil || w.Enter(d))
}

func (w *walker[T]) walkRoot(path string) {
	d := &Dir[T]{Name: path, FD: -1}
	if !w.begin(d, func() (fsys.Stat, error) { return fsys.Lstat(path) }) {
		return
	}
	err := fsys.At(path, func(fd int, rest string) (err error) {
		d.FD, err = fsys.OpenDirAt(fd, rest)
		return err
	})
	w.visit(&dirStack{}, d, err)
}

// visit walks d, whose opening ended in openErr, and then leaves it.
func (w *walker[T]) visit(s *dirStack, d *Dir[T], openErr error) {
	if openErr != nil {
		w.fail(d, "", openErr)
	} else {
		s.push(level{d.FD, d.Name, d.Stat}, w.openDirs)
		w.descend(s, d, w.read(d))
		s.pop()
	}
	d.FD = -1
	if w.Leave != nil && w.ctx.Err() == nil {
		w.Leave(d, s.top())
	}
}

// read hands d's files to the visitor and returns the names of its subdirectories.
func (w *walker[T]) read(d *Dir[T]) (subdirs []string) {
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	g := workerGroup{workerLimiter: &w.workerLimiter}
	var mu sync.Mutex
	for w.ctx.Err() == nil {
		start := time.Now()
		dirents, err := fsys.ReadBatch(d.FD, buf[:])
		w.observe(start, slowListing+time.Duration(len(dirents))*time.Microsecond)
		if err != nil {
			w.fail(d, "", err)
		}
		if len(dirents) == 0 {
			break
		}
		for batch := range slices.Chunk(dirents, batchSize) {
			job := func() {
				found := w.files(d, batch)
				mu.Lock()
				defer mu.Unlock()
				subdirs = append(subdirs, found...)
			}
			if len(batch) < batchSize {
				job()
			} else {
				g.run(job)
			}
		}
	}
	g.wait()
	return subdirs
}

func (w *walker[T]) files(d *Dir[T], batch []fsys.Dirent) (subdirs []string) {
	defer w.observe(time.Now(), slowListing+time.Duration(len(batch))*slowEntry)
	space := batches.Get().(*[batchSize]Entry)
	defer batches.Put(space)
	entries := space[:0]
	for _, e := range batch {
		st := fsys.Stat{Mode: e.Type}
		if e.Type == 0 || (!w.NamesOnly && !st.IsDir()) {
			var err error
			if st, err = fsys.LstatAt(d.FD, e.Name); err != nil {
				w.fail(d, e.Name, err)
				continue
			}
		}
		if st.IsDir() {
			subdirs = append(subdirs, strings.Clone(e.Name))
		} else {
			entries = append(entries, Entry{e.Name, st})
		}
	}
	if len(entries) > 0 && w.Entries != nil {
		w.Entries(d, entries)
	}
	return subdirs
}

func (w *walker[T]) descend(s *dirStack, d *Dir[T], subdirs []string) {
	g := workerGroup{workerLimiter: &w.workerLimiter}
	defer g.wait()
	for i, name := range subdirs {
		if w.ctx.Err() != nil {
			return
		}
		d.FD = s.top()
		if d.FD < 0 {
			w.fail(d, "", unix.ESTALE)
			return
		}
		if w.Avoid != nil && w.Avoid(d, name) {
			continue
		}
		sub := &Dir[T]{Parent: d, Name: name, Depth: d.Depth + 1, FD: -1}
		var err error
		if sub.Stat, err = fsys.LstatAt(d.FD, name); err != nil {
			w.fail(d, name, err)
			continue
		}
		if !sub.Stat.IsDir() {
			if w.Entries != nil {
				w.Entries(d, []Entry{{name, sub.Stat}})
			}
			continue
		}
		if w.Enter != nil && !w.Enter(sub) {
			continue
		}
		if i < len(subdirs)-1 && w.tryFork(&g, d, sub) {
			continue
		}
		w.openAndVisit(s, sub)
	}
}

// tryFork visits sub on a worker of its own, which gets its own descriptor for d.
func (w *walker[T]) tryFork(g *workerGroup, d, sub *Dir[T]) bool {
	if !w.tryAcquire() {
		return false
	}
	fd, err := fsys.Dup(d.FD)
	if err != nil {
		w.release()
		return false
	}
	g.start(func() {
		defer fsys.Close(fd)
		w.openAndVisit(&dirStack{{fd: fd}}, sub)
	})
	return true
}

func (w *walker[T]) openAndVisit(s *dirStack, d *Dir[T]) {
	var err error
	start := time.Now()
	d.FD, err = fsys.OpenDirAt(s.top(), d.Name)
	w.observe(start, slowListing/2)
	w.visit(s, d, err)
}

// A dirStack is one worker's chain of directories, outermost first. The outermost
// and the innermost few are open; the others are reopened on the way back up.
type dirStack []level

type level struct {
	fd   int // -1 while closed
	name string
	stat fsys.Stat
}

func (s *dirStack) push(l level, openDirs int) {
	*s = append(*s, l)
	if i := len(*s) - 1 - openDirs; i > 0 {
		fsys.Close((*s)[i].fd)
		(*s)[i].fd = -1
	}
}

// pop closes the innermost directory and makes sure that its parent is open,
// unless that can no longer be found.
func (s *dirStack) pop() {
	last := len(*s) - 1
	child := (*s)[last].fd
	defer fsys.Close(child)
	*s = (*s)[:last]
	if last == 0 || s.top() >= 0 {
		return
	}
	parent := &(*s)[last-1]
	parent.fd = parent.reopen(child, "..")
	if parent.fd >= 0 {
		return
	}
	// The child was moved or cannot be searched, so come down by name.
	fd := (*s)[0].fd
	for i, l := range (*s)[1:] {
		next := l.reopen(fd, l.name)
		if i > 0 {
			fsys.Close(fd)
		}
		fd = next
	}
	parent.fd = fd
}

// reopen opens name in dir, provided that it is still the directory l.
func (l level) reopen(dir int, name string) int {
	fd, err := fsys.OpenDirAt(dir, name)
	if err != nil {
		return -1
	}
	if st, err := fsys.Fstat(fd); err != nil || !st.Same(l.stat) {
		fsys.Close(fd)
		return -1
	}
	return fd
}

func (s *dirStack) top() int {
	if len(*s) == 0 {
		return -1
	}
	return (*s)[len(*s)-1].fd
}

package audit

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// maxOpenFiles bounds the log files that a reader keeps open. A farm has thousands for each month.
const maxOpenFiles = 200

// A source is a log file that is being read.
type source struct {
	store, name string
	// rank orders the files by store, then by name. Of two equal copies the first is shown.
	rank  int
	trees *treeFinder
	// stat is the file as it was first opened. Its size bounds a file that keeps growing.
	stat   fsys.Stat
	opened bool
}

func (f *source) path() string { return fsys.Join(f.store, logFolder+"/"+f.name) }

// isPrivate reports whether only its owner and root can read the file.
func (f *source) isPrivate() bool {
	return f.stat.Mode&0o044 == 0 && strings.Contains(f.name, privateFile().suffix)
}

// parseFileName returns the month and the account for which a writer makes a file of this name.
func parseFileName(name string) (month time.Time, uid uint32, ok bool) {
	monthPart, rest, _ := strings.Cut(name, ".")
	uidPart, _, _ := strings.Cut(rest, ".")
	month, monthErr := time.Parse(monthLayout, monthPart)
	number, uidErr := strconv.ParseUint(uidPart, 10, 32)
	return month, uint32(number), errors.Join(monthErr, uidErr) == nil && strings.Contains(rest, ".jsonl")
}

// reader reads the logs of stores, and keeps track of what it could not believe.
type reader struct {
	isRoot  bool
	open    map[*source]*os.File
	junk    map[uint32]int64
	names   map[Person]string
	skipped []string
	buf     []byte
}

func newReader(isRoot bool) *reader {
	return &reader{isRoot: isRoot, open: map[*source]*os.File{}, junk: map[uint32]int64{}, names: map[Person]string{}}
}

// withOwnLog adds the caller's state folder and the personal stores, and also returns the former.
func withOwnLog(c *account.Caller, stores []string) (all []string, state string) {
	all = withPersonalStores(c, stores)
	state, err := c.StatePath()
	if err == nil {
		all = append(all, state)
	}
	return all, state
}

// list returns the files of the stores, without those of the months before since.
func (r *reader) list(stores []string, since time.Time) (files []*source) {
	firstMonth := ""
	if !since.IsZero() {
		firstMonth = since.UTC().Format(monthLayout)
	}
	all := slices.Clone(stores)
	for _, path := range distinct(stores) {
		all = append(all, store.MovedInto(path)...)
	}
	for _, path := range distinct(all) {
		names, err := logNames(path)
		r.skip(fsys.Join(path, logFolder), err)
		if errors.Is(err, unix.EACCES) && r.isRoot && reserved.InPath(path) {
			r.skipped = append(r.skipped, text.Word(path)+": it is closed to root on this host")
		}
		trees := newTreeFinder(path)
		for _, name := range names {
			if strings.Contains(name, ".jsonl") && name >= firstMonth {
				files = append(files, &source{store: path, name: name, rank: len(files), trees: trees})
			}
		}
	}
	return files
}

// logNames returns the names in a store's log folder, in order.
func logNames(storePath string) ([]string, error) {
	dir, err := store.OpenFolder(storePath, logFolder)
	if err != nil {
		return nil, err
	}
	defer fsys.Close(dir)
	names, err := fsys.Names(dir)
	slices.Sort(names)
	return names, err
}

// skip notes a problem. What is missing or closed to the reader is none.
func (r *reader) skip(path string, err error) {
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) {
		r.skipped = append(r.skipped, text.Word(path)+": "+text.Cause(err))
	}
}

var errReplaced = errors.New("it was replaced or removed while it was being read")

// handle returns the open file, which stays open until the next call at least.
func (r *reader) handle(f *source) (*os.File, error) {
	if file := r.open[f]; file != nil {
		return file, nil
	}
	if len(r.open) >= maxOpenFiles {
		r.close()
	}
	file, st, err := openLog(f.store, f.name)
	if f.opened && errors.Is(err, unix.ENOENT) {
		return nil, errReplaced
	} else if err != nil {
		return nil, err
	}
	if !f.opened {
		f.stat, f.opened = st, true
	}
	sameWriters := st.UID == f.stat.UID && st.Mode&0o022 == f.stat.Mode&0o022
	if !st.Same(f.stat) || !sameWriters {
		file.Close()
		return nil, errReplaced
	}
	r.open[f] = file
	return file, nil
}

func openLog(storePath, name string) (*os.File, fsys.Stat, error) {
	dir, err := store.OpenFolder(storePath, logFolder)
	if err != nil {
		return nil, fsys.Stat{}, err
	}
	defer fsys.Close(dir)
	file, st, err := fsys.OpenFileAt(dir, name, unix.O_RDONLY, 0)
	if errors.Is(err, unix.ELOOP) {
		err = errors.New("a link")
	}
	return file, st, err
}

// close closes the files. The reader can still be used.
func (r *reader) close() {
	for _, file := range r.open {
		file.Close()
	}
	clear(r.open)
}

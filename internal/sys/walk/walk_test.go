package walk_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

type dir = walk.Dir[*atomic.Int64]

// count walks root and returns the number of files, as added up from the leaves.
func count(t *testing.T, root string, each func(*dir)) (total int64) {
	t.Helper()
	testenv.Must(t, walk.Walk(t.Context(), []string{root}, walk.Visitor[*atomic.Int64]{
		Enter:   func(d *dir) bool { d.Data = new(atomic.Int64); return true },
		Entries: func(d *dir, entries []walk.Entry) { d.Data.Add(int64(len(entries))); each(d) },
		Error:   func(d *dir, name string, err error) { t.Errorf("%.80s/%s: %v", d.Path(), name, err) },
		Leave: func(d *dir, parent int) {
			if d.Parent == nil {
				total = d.Data.Load()
			} else if d.Parent.Data.Add(d.Data.Load()); parent < 0 {
				t.Errorf("no parent at depth %d", d.Depth)
			}
		},
	}))
	return total
}

// comb makes a chain of folders with a side folder and a file at each level, and returns its deepest path.
func comb(t *testing.T, root string, depth int) string {
	name := strings.Repeat("d", 40)
	fd, err := fsys.OpenDir(root)
	for range depth {
		testenv.Must(t, errors.Join(err, unix.Mkdirat(fd, "a", 0o755), unix.Mkdirat(fd, name, 0o755), unix.Mkdirat(fd, "z", 0o755), unix.Symlinkat("..", fd, "z/up")))
		parent := fd
		fd, err = fsys.OpenDirAt(parent, name)
		fsys.Close(parent)
	}
	fsys.Close(fd)
	return root + strings.Repeat("/"+name, depth)
}

func TestDeeperThanPathMaxWithFewDescriptors(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	deepest := comb(t, root, 300)
	var limit unix.Rlimit
	testenv.Must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	for _, few := range []uint64{limit.Cur, 200, 24} {
		testenv.Must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: few, Max: limit.Max}))
		got := count(t, root, func(*dir) {})
		testenv.Must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
		if got != 300 {
			t.Errorf("with %d descriptors it saw %d files", few, got)
		}
	}
	if path, err := fsys.Resolve(deepest + "/../z/up"); err != nil || path != filepath.Dir(deepest) {
		t.Errorf("resolved to %d bytes, want %d: %v", len(path), len(filepath.Dir(deepest)), err)
	}
}

func TestAWideFolderArrivesWholeAndOnce(t *testing.T) {
	root := t.TempDir()
	for i := range 3000 {
		testenv.Must(t, os.Symlink("/", fmt.Sprint(root, "/", i)))
	}
	if got := count(t, root, func(*dir) {}); got != 3000 {
		t.Errorf("saw %d files", got)
	}
}

func TestAFolderThatMovesAwayDoesNotTakeTheWalkAlong(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	testenv.Must(t, os.MkdirAll(root+strings.Repeat("/d", 30), 0o755))
	testenv.Must(t, os.WriteFile(root+strings.Repeat("/d", 30)+"/f", nil, 0o644))
	elsewhere, err := fsys.Lstat(outside)
	testenv.Must(t, err)
	var once sync.Once
	testenv.Must(t, walk.Walk(t.Context(), []string{root}, walk.Visitor[int]{
		Entries: func(*walk.Dir[int], []walk.Entry) {
			once.Do(func() { testenv.Must(t, os.Rename(root+"/d/d/d/d/d", outside+"/d")) })
		},
		Leave: func(d *walk.Dir[int], parent int) {
			if st, err := fsys.Fstat(parent); err == nil && (st.Same(elsewhere) || !st.Same(d.Parent.Stat)) {
				t.Errorf("at depth %d the parent is another folder", d.Depth)
			}
		},
	}))
}

func TestCancellingStopsTheWalk(t *testing.T) {
	root := t.TempDir()
	comb(t, root, 50)
	ctx, cancel := context.WithCancel(t.Context())
	var entered atomic.Int64
	err := walk.Walk(ctx, []string{root}, walk.Visitor[int]{Enter: func(*walk.Dir[int]) bool { entered.Add(1); cancel(); return true }})
	if !errors.Is(err, context.Canceled) || entered.Load() != 1 {
		t.Errorf("entered %d folders: %v", entered.Load(), err)
	}
}

package backup_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/recovery/cover"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// work does one thing that an artist might, in a small space of names so that they collide.
func work(r *rand.Rand, show string) {
	dir := func() string {
		path := show + "/work"
		for range 1 + r.IntN(2) {
			path += fmt.Sprint("/d", r.IntN(4))
		}
		return path
	}
	file := func() string { return fmt.Sprint(dir(), "/f", r.IntN(5)) }
	// Most picks fail, since the name is missing or taken; that is part of the mix.
	switch path := file(); r.IntN(12) {
	case 0:
		_ = os.Remove(path)
	case 1:
		_ = os.Rename(path, file())
	case 2:
		_ = os.Rename(dir(), dir())
	case 3:
		a, b := dir(), dir()
		if os.Rename(a, show+"/tmp/aside") == nil {
			_ = os.Rename(b, a)
			_ = os.Rename(show+"/tmp/aside", b)
			_ = os.RemoveAll(show + "/tmp/aside")
		}
	case 4:
		_ = os.Link(path, file())
	default:
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if os.WriteFile(path, fmt.Append(nil, r.Int64N(1e15)+1e15), 0o644) == nil {
			old := time.Unix(1e9+r.Int64N(1e8), r.Int64N(1e9))
			_ = os.Chtimes(path, old, old)
		}
	}
}

func TestSoundBackupPassesWhileArtistsWork(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		s := newStudio(t, filer)
		r := rand.New(rand.NewPCG(seed, 0))
		for range 200 {
			work(r, s.Path("show"))
		}
		s.snapshot()
		var stop atomic.Bool
		var artist sync.WaitGroup
		artist.Go(func() {
			for i := 0; i < 40<<seed && !stop.Load(); i++ {
				work(r, s.Path("show"))
				time.Sleep(200 * time.Microsecond)
			}
		})
		for range 8 {
			if res := s.drill(); !res.Passed {
				t.Errorf("seed %d: %+v", seed, res.Faults)
				break
			}
		}
		stop.Store(true)
		artist.Wait()
		wantHonestCover(t, s)
	}
}

// wantHonestCover checks that the snapshot really holds each file that is said to be covered.
func wantHonestCover(t *testing.T, s studio) {
	c := cover.Load(account.Self(), s.policy(), []string{s.Dir})
	<-c.Ready()
	covered := 0
	testenv.Must(t, filepath.WalkDir(s.Path("show"), func(path string, _ fs.DirEntry, err error) error {
		if st, _ := fsys.Lstat(path); st.IsRegular() && c.Covered(path, st) {
			covered++
			live, _ := os.ReadFile(path)
			if saved, err := os.ReadFile(s.Path("snaps/1") + path[len(s.Path("show")):]); err != nil || string(saved) != string(live) {
				t.Errorf("%q is said to be covered", path)
			}
		}
		return err
	}))
	if covered < 37 {
		t.Errorf("only %d files are covered", covered)
	}
}

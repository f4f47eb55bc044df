package cover

import (
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/policy"
)

// verified makes show/a/f and a passed record that covers it, and returns the folder that holds show.
func verified(t *testing.T) (dir string, b policy.Backup, st fsys.Stat) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dir, err := fsys.Resolve(t.TempDir())
	testenv.Must(t, err)
	testenv.Must(t, os.MkdirAll(dir+"/show/a", 0o755))
	testenv.Must(t, os.WriteFile(dir+"/show/a/f", []byte("x"), 0o644))
	testenv.Must(t, os.Symlink("show", dir+"/alias"))
	st, err = fsys.Lstat(dir + "/show/a/f")
	testenv.Must(t, err)
	b = policy.Backup{Name: "filer", Of: dir + "/alias", Snapshots: "/snaps/*"}
	key := record.KeyOf("a/f", st.Ino, st.Size, st.Mtime.UnixNano(), st.Ctime.UnixNano())
	testenv.Must(t, record.Save(account.Self(), b, record.Record{Time: time.Now(), Passed: true}, []record.Key{key}))
	return dir, b, st
}

func TestCoverFromAboveAndBelowThroughALink(t *testing.T) {
	dir, b, st := verified(t)
	never := policy.Backup{Name: "va\x1bult", Of: dir + "/show", Snapshots: "/vault/*"}
	elsewhere := policy.Backup{Name: "other", Of: dir + "-other", Snapshots: "/other/*"}
	for _, path := range []string{dir, dir + "/show", dir + "/show/a", dir + "/show/a/f"} {
		c := load(account.Self(), []policy.Backup{never, b, elsewhere}, []string{path}, record.Load)
		<-c.Ready()
		if !c.Applies() || !c.Covered(dir+"/show/a/f", st) || len(c.Warnings()) != 1 || c.Warnings()[0] == never.Name+": never verified" {
			t.Errorf("%s: applies %v, warnings %q", path, c.Applies(), c.Warnings())
		}
		rewritten, other := st, st
		rewritten.Ctime, other.Ino = st.Ctime.Add(time.Millisecond), st.Ino+1
		if c.Covered(dir+"/show/a/g", st) || c.Covered(dir+"/show2/a/f", st) || c.Covered(dir+"/show/a/f", rewritten) || c.Covered(dir+"/show/a/f", other) {
			t.Errorf("%s: cover that was not shown", path)
		}
	}
	c := load(account.Self(), []policy.Backup{b}, []string{dir + "/show2"}, record.Load)
	if <-c.Ready(); c.Applies() {
		t.Error("applies to an unrelated path")
	}
}

func TestHungRecordGivesAWarningAndNoCover(t *testing.T) {
	dir, b, st := verified(t)
	synctest.Test(t, func(t *testing.T) {
		mount := make(chan struct{})
		defer close(mount)
		start := time.Now()
		c := load(account.Self(), []policy.Backup{b}, []string{dir}, func(*account.Caller, policy.Backup, []string, time.Time) (record.Found, error) {
			<-mount
			return record.Found{}, nil
		})
		if !c.Applies() || c.Covered(dir+"/show/a/f", st) || c.Warnings() != nil || time.Since(start) != 0 {
			t.Error("a call waited, or answered too early")
		}
		<-c.Ready()
		if time.Since(start) > 3*time.Second || c.Covered(dir+"/show/a/f", st) || !slices.Equal(c.Warnings(), []string{"filer: its record did not answer in time"}) {
			t.Errorf("after %v: %q", time.Since(start), c.Warnings())
		}
	})
}

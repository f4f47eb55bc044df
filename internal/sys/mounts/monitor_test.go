package mounts

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMonitorFindsThePathsToDeadShares(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, errors.Join(err, os.Mkdir(dir+"/live", 0o755),
		os.Symlink("dead/x", dir+"/link"), os.Symlink("../link", dir+"/live/out"), os.Symlink("loop", dir+"/loop")))
	synctest.Test(t, func(t *testing.T) {
		back := make(chan struct{})
		defer close(back)
		m, reports, start := NewMonitor(), 0, time.Now()
		m.table = New([]Mount{
			{Point: "/"}, {Point: dir + "/live", Remote: true}, {Point: dir + "/dead", Remote: true},
			{Point: dir + "/dead2", Remote: true}, {Point: dir + "/dead-needed", Remote: true},
		})
		m.awaited[dir+"/dead-needed"] = true
		m.report = func(error) { reports++ }
		m.statfs = func(point string) error {
			if strings.HasPrefix(point, dir+"/dead") {
				<-back
			}
			return nil
		}
		for _, c := range []struct {
			path         string
			follow, dead bool
		}{
			{"live/x", true, false}, {"dead", false, true}, {"dead/../live", true, true}, {"dead2/x", true, true},
			{"link", false, false}, {"link", true, true}, {"link", false, false}, {"link/", false, true}, {"link/.", false, true},
			{"live/out/x", false, true}, {"loop/x", true, false}, {"dead-needed/x", true, false},
		} {
			err := m.Check(dir+"/"+c.path, c.follow)
			if _, dead := errors.AsType[*DeadError](err); dead != c.dead || (err != nil) != c.dead {
				t.Errorf("%+v: got %v", c, err)
			}
		}
		if waited := time.Since(start); reports != 2 || waited != deadAfter+slowAfter {
			t.Errorf("two dead shares took %v and were reported %d times", waited, reports)
		}
	})
}

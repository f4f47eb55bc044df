package guard

import (
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/store/jobrecord"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

func TestCreatedSince(t *testing.T) {
	now := time.Now()
	start, old, ahead := now.Add(-time.Minute), now.Add(-time.Hour), now.Add(time.Hour)
	for name, c := range map[string]struct {
		st   fsys.Stat
		want bool
	}{
		"new":                     {fsys.Stat{Btime: now, Mtime: now, Ctime: now, Atime: now}, true},
		"unpacked with old dates": {fsys.Stat{Btime: now, Mtime: old, Ctime: now, Atime: old}, true},
		"touched":                 {fsys.Stat{Btime: old, Mtime: now, Ctime: now, Atime: now}, false},
		"made by a wrong clock":   {fsys.Stat{Btime: ahead, Mtime: ahead, Ctime: ahead, Atime: ahead}, false},
		"new, on NFS":             {fsys.Stat{Mtime: now, Ctime: now, Atime: now}, true},
		"renamed, on NFS":         {fsys.Stat{Mtime: old, Ctime: now, Atime: now}, false},
		"edited, on NFS":          {fsys.Stat{Mtime: now, Ctime: now, Atime: old}, false},
	} {
		if got := createdSince(c.st, start); got != c.want || createdSince(c.st, time.Time{}) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestAGrantLapsesAfterTenIdleMinutes(t *testing.T) {
	now := time.Now()
	for idle, want := range map[time.Duration]bool{0: false, 599 * time.Second: false, 600 * time.Second: true, -time.Hour: true} {
		if got := hasLapsed(jobrecord.Grant{Used: now.Add(-idle)}, now); got != want {
			t.Errorf("after %s: %v", idle, got)
		}
	}
}

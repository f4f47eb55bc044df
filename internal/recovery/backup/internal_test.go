package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
)

func TestDateFolder(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(dir+"/info.xml", []byte("<snapshot><num>7</num><date>2024-03-09 04:00:01</date></snapshot>"), 0o644))
	west := time.FixedZone("west", -8*3600)
	st := fsys.Stat{Mtime: time.Date(2024, 5, 6, 20, 0, 0, 0, time.UTC)}
	for _, c := range []struct{ glob, path, time, began string }{
		{"/s/.snapshot/*", "/s/.snapshot/daily.2024-03-09_0010", "03-09 08:10:00", "03-09 00:10:00"},
		{"/s/*", "/s/autosnap_2024-03-09_09:00:13_hourly", "03-09 17:00:13", "03-09 09:00:13"},
		{"/s/*", "/s/zfs-auto-snap_hourly-2024-03-09-0917", "03-09 09:17:00", "03-09 09:17:00"},
		{"/s/*", "/s/@GMT-2024.03.09-09.17.05", "03-09 09:17:05", "03-09 09:17:05"},
		{"/s/*/show", "/s/20240309T091705Z/show", "03-09 09:17:05", "03-09 09:17:05"},
		{"/s/*", "/s/2024-03-09", "03-09 08:00:00", "03-09 00:00:00"},
		{"/s/*", "/s/2024-05-06", "05-06 20:00:00", "05-06 19:00:00"},
		{"/s/*", "/s/alpha.0", "05-06 20:00:00", "05-06 19:00:00"},
		{"/s/*", "/s/20249999", "05-06 20:00:00", "05-06 19:00:00"},
		{"/since-2020-01-01/*", "/since-2020-01-01/a", "05-06 20:00:00", "05-06 19:00:00"},
		{"/*/snapshot/show", dir + "/snapshot/show", "03-09 04:00:01", "03-09 04:00:01"},
	} {
		got := dateFolder(c.glob, c.path, st, west)
		if got.time.UTC().Format(time.DateTime) != "2024-"+c.time || got.began.UTC().Format(time.DateTime) != "2024-"+c.began {
			t.Errorf("%s: made %v, began %v", c.path, got.time.UTC(), got.began.UTC())
		}
	}
}

func TestEqualTimes(t *testing.T) {
	const live = 1_700_000_000_123_456_789
	for saved, want := range map[int64]bool{live: true, live - 89: true, live - 123_456_789: true, live + 1: true, live + 2: false, live - 1e9: false, live - 1_123_456_789: false} {
		if equalTimes(live, saved) != want {
			t.Errorf("%d: want %v", saved, want)
		}
	}
}

func TestListingOfOldAndNewRestic(t *testing.T) {
	for _, key := range []string{"struct_type", "message_type"} {
		lines := strings.ReplaceAll(`{"paths":["/a/b"],"KEY":"snapshot"}
{"type":"dir","path":"/a/b","KEY":"node"}
{"type":"dir","path":"/a/b/c","KEY":"node"}
{"type":"file","path":"/a/b/c/f","size":3,"KEY":"node"}
{"type":"symlink","path":"/a/b/l","KEY":"node"}`, "KEY", key)
		top := &node{kind: folder}
		testenv.Must(t, parseListing(strings.NewReader(lines), top, new(Progress)))
		if b := descend(top, "/a/b"); len(b.children) != 2 || b.child("c").child("f").size != 3 || b.child("l").kind != link {
			t.Errorf("%s: got %+v", key, b)
		}
	}
}

func TestNewestOf(t *testing.T) {
	now := time.Now()
	all := []resticSnapshot{
		{ID: "parent", Time: now.Add(-5 * time.Hour), Paths: []string{"/etc", "/mnt"}},
		{ID: "part", Time: now.Add(-time.Hour), Paths: []string{"/mnt/show/a"}},
		{ID: "other", Time: now, Paths: []string{"/mnt/show2"}},
	}
	for maxAge, want := range map[time.Duration]string{0: "parent", 6 * time.Hour: "parent", 2 * time.Hour: "part"} {
		if got, _ := newestOf(all, []string{"/show", "/mnt/show"}, maxAge, now); got.ID != want || got.name != "/mnt/show" {
			t.Errorf("max_age %v: got %+v", maxAge, got)
		}
	}
}

func TestResticsComplaintHoldsNoSecret(t *testing.T) {
	for _, stderr := range []string{
		"Fatal: unable to open config file: Head \"https://me:s3cr@t@host/config\": refused\nIs there a repository?",
		`{"message_type":"exit_error","code":10,"message":"Fatal: unable to open config file: rest:https://me:s3cr@t@host/\u001b"}`,
	} {
		if got := resticError(1, stderr).Error(); strings.Contains(got, "s3cr") || strings.Contains(got, "\x1b") || !strings.HasPrefix(got, "no repository") {
			t.Error(got)
		}
	}
}

func TestLocation(t *testing.T) {
	for repository, want := range map[string][2]string{
		"/mnt/a:b": {"/mnt/a:b", ""}, "local:/mnt/v": {"/mnt/v", ""}, "sftp:me@host:/v": {"", "host"},
		"rest:https://me:pw@host:8000/v": {"", "host"}, "s3:host/bucket": {"", "host"},
	} {
		if path, remote := location(repository); [2]string{path, remote} != want {
			t.Errorf("%s: got %q, %q", repository, path, remote)
		}
	}
}

func TestDevicesThatFailTogether(t *testing.T) {
	sys := t.TempDir()
	for _, dir := range []string{"all/sdy/sdy1/partition", "all/sdy/sdy2/partition", "dm-9/slaves/sdy2"} {
		testenv.Must(t, os.MkdirAll(filepath.Join(sys, dir), 0o755))
	}
	for _, part := range []string{"sdy1", "sdy2"} {
		testenv.Must(t, os.Symlink("all/sdy/"+part, filepath.Join(sys, part)))
	}
	for _, c := range []struct {
		a, b, kind string
		same       bool
	}{
		{"filer:/show", "filer:/backup", "nfs", true}, {"filer:/show", "//filer/backup", "nfs", true}, {"filer:/show", "other:/show", "nfs", false},
		{"tank/show", "tank@nightly", "zfs", true}, {"tank/show", "pond/show", "zfs", false},
		{"/dev/sdy1", "/dev/dm-9", "xfs", true}, {"/dev/sdy1", "/dev/sdz", "xfs", false}, {"/dev/disk3s1", "/dev/disk3s5", "apfs", true},
	} {
		a := deviceName("here", mounts.Mount{Source: c.a, Type: c.kind, Remote: c.kind == "nfs"}, 1, sys)
		b := deviceName("here", mounts.Mount{Source: c.b, Type: c.kind, Remote: c.kind == "nfs"}, 2, sys)
		if (a == b) != c.same {
			t.Errorf("%s is %q and %s is %q", c.a, a, c.b, b)
		}
	}
}

func TestTreeStatusCountsOnlyWhatIsIndependent(t *testing.T) {
	on := func(device string, remote bool) BackupStatus {
		return BackupStatus{Of: "/show", State: record.Verified, Offsite: true, last: record.Record{LiveDevice: "live", Device: device, Remote: remote}}
	}
	got := treeStatusOf("/show/a", []BackupStatus{on("live", false), on("x", false), on("x", false), on("y", true), {Of: "/show", State: record.Failed}})
	if !got.Met || got.Copies.Measured != 5 || got.Devices != (Requirement{2, 1, 2}) || got.Offsite.Declared != 3 || len(got.Notes) != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestResticIsFoundOnTheCallersPath(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	testenv.Must(t, os.WriteFile("restic", nil, 0o755))
	for searchPath, want := range map[string]string{
		dir + "/none:" + dir: dir + "/restic", "": "not on PATH", dir + "/none": "not on PATH", ":" + dir: "relative to current directory",
	} {
		if program, err := findRestic(searchPath); !strings.Contains(fmt.Sprint(program, err), want) {
			t.Errorf("%q: got %q, %v", searchPath, program, err)
		}
	}
}

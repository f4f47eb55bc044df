package mounts

import (
	"slices"
	"testing"
)

// The root is listed after its children, as on a machine that moved it into place.
const sample = `26 32 0:24 / /proc rw,relatime - proc proc rw
32 2 254:0 / / rw shared:1 - ext4 /dev/vda rw
40 32 254:0 /vol/my\040show /mnt/a\040view rw shared:1 master:2 - ext4 /dev/vda rw
41 32 0:40 / /net rw - autofs /etc/auto.net rw
42 41 0:41 / /net/all rw - nfs4 filer:/export rw
43 41 0:41 / /net/ts2 rw - nfs4 filer:/export/ts2/ rw
44 42 0:42 / /net/all/fast rw - tmpfs none rw
50 32 0:50 / /old/inner rw - fuse.sshfs host: rw
51 32 0:51 / /old rw - tmpfs first rw
52 51 0:52 / /old rw - tmpfs second rw
53 32 0:53 / /win rw - cifs //server/share rw
60 32 0:60 / / rw - tmpfs over rw
garbage
`

func TestOf(t *testing.T) {
	table := Parse(sample)
	for path, want := range map[string]string{
		"/": "/dev/vda", "/procession": "/dev/vda", "/proc/1": "proc", "/old/inner/x": "second", "/net/all/fast": "none",
	} {
		if got := table.Of(path).Source; got != want {
			t.Errorf("Of(%s) = %s, want %s", path, got, want)
		}
	}
	if !table.Caseless("/win/a") || len(table.Beneath("/net")) != 3 || len(table.Beneath("/old")) != 0 || Parse("").Of("/a") != (Mount{}) {
		t.Errorf("table = %+v", table.all)
	}
}

func TestShare(t *testing.T) {
	for path, want := range map[string]string{
		"/etc": "", "/old/inner": "", "/net/new": "/net", "/net/ts2/a": "/net/ts2", "/net/all/fast/a": "/net/all", "/win": "/win",
	} {
		if got, _ := Parse(sample).Share(path); got.Point != want {
			t.Errorf("Share(%s) = %q, want %q", path, got.Point, want)
		}
	}
}

func TestOneServerUnderManyNames(t *testing.T) {
	table := Parse(`1 0 254:0 / / rw - ext4 /dev/vda rw
2 1 0:41 / /a rw - nfs filer:/export rw,mountaddr=10.0.0.9,addr=10.0.0.1
3 1 0:42 / /b rw - nfs4 filer.lan:/export/ts2 rw,nocto,clientaddr=10.0.0.9,addr=10.0.0.1
4 1 0:43 / /c rw - nfs4 FILER.lan:/export rw,addr=10.0.0.2
5 1 0:43 / /d rw - nfs4 [fd00::2]:/export rw,addr=fd00::2
6 1 0:44 / /other rw - nfs4 other:/export rw,clientaddr=10.0.0.9,addr=10.0.0.9
`)
	for path, same := range map[string]bool{"/b/x": true, "/c/ts2/x": true, "/d/ts2/x": true, "/other/ts2/x": false, "/c/x": false} {
		if got := table.Key(path) == table.Key("/a/ts2/x"); got != same {
			t.Errorf("%s is /a/ts2/x: %v, want %v", path, got, same)
		}
	}
	if table.Of("/a").NoCloseToOpen || !table.Of("/b").NoCloseToOpen {
		t.Errorf("table = %+v", table.all)
	}
}

func TestAliases(t *testing.T) {
	for path, want := range map[string][]Alias{
		"/mnt/a view/x":  {{"/mnt/a view", "/vol/my show"}},
		"/mnt":           {{"/mnt/a view", "/vol/my show"}},
		"/vol":           {{"/vol/my show", "/mnt/a view"}},
		"/net/ts2/x":     {{"/net/ts2", "/net/all/ts2"}},
		"/net/all/ts2/x": {{"/net/all/ts2", "/net/ts2"}},
		"/net/all/x":     nil,
		"/vol/other":     nil,
	} {
		if got := Parse(sample).Aliases(path); !slices.Equal(got, want) {
			t.Errorf("Aliases(%s) = %v, want %v", path, got, want)
		}
	}
}

package policy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/mounts"
)

// wantHits checks paths relative to dir, each with a new Disk and then all with one.
func wantHits(t *testing.T, dir string, newDisk func() *Disk, cases map[string]string) {
	t.Helper()
	shared := newDisk()
	for path, want := range cases {
		for _, d := range []*Disk{newDisk(), shared} {
			if got := strings.ReplaceAll(show(d.Hits(dir+"/"+path)), dir+"/", ""); got != want {
				t.Errorf("Hits(%s) = %q, want %q", path, got, want)
			}
		}
	}
}

func parseIn(t testing.TB, dir, rules string) *Policy {
	t.Helper()
	return parse(t, strings.ReplaceAll(rules, "$D", dir))
}

// withMounts returns Disks that see the given mounts, beside one for /.
func withMounts(p *Policy, all ...mounts.Mount) func() *Disk {
	return func() *Disk {
		d := p.OnDisk()
		d.loadMounts = func() mounts.Table { return tableOf(all) }
		return d
	}
}

func tableOf(all []mounts.Mount) mounts.Table {
	return mounts.New(append(slices.Clip(all), mounts.Mount{Point: "/", Volume: "root", Root: "/"}))
}

func TestAncestorsNeedARealMatch(t *testing.T) {
	dir := tree(t, "show/a/chars/", "show/b/sets/", "show/file", "show/.rmguard/chars/", "deep/a/b/c/keep", "deep/x/y/", "deep/x/l -> ../a", "gone/")
	p := parseIn(t, dir, "  - path: $D/show/*/chars\n  - path: $D/deep/**/c/keep\n  - path: $D/gone/never")
	wantHits(t, dir, p.OnDisk, map[string]string{
		"show": "ancestor show/a/chars", "show/a": "ancestor show/a/chars", "show/b": "", "show/file": "",
		"deep/a": "ancestor deep/a/b/c/keep", "deep/x": "", "deep/x/l": "", "gone": "",
	})
	if got := p.OnDisk().Roots(p.Rules()[0]); !slices.Equal(got, []string{dir + "/show/a/chars"}) {
		t.Errorf("Roots = %q", got)
	}
}

func TestLinksInTheRulesPath(t *testing.T) {
	dir := tree(t, "show -> hop/filer", "hop/filer -> ../vol/shows", "vol/shows/ts2/a", "vol/other", "vol/shows/ts3 -> $D/big/disk/ts3",
		"big/disk/ts3/tmp/x", "big/spare/", "shortcut -> show/ts2", "vol/shows/loop -> loop", "vol/shows/up -> ../../hop/filer/../up", "vol/up/")
	p := parseIn(t, dir, "  - {path: $D/show/*, scratch: tmp}")
	wantHits(t, dir, p.OnDisk, map[string]string{
		"vol/shows/ts2/a":    "inside vol/shows/ts2",
		"vol/shows/ts3":      "itself vol/shows/ts3",
		"big/disk/ts3":       "itself big/disk/ts3",
		"big/disk/ts3/b":     "inside big/disk/ts3",
		"big/disk/ts3/tmp/x": "",
		"big":                "ancestor big/disk/ts3",
		"vol/up":             "itself vol/up",
		"show":               "ancestor vol/shows/loop",
		"hop/filer":          "ancestor vol/shows/loop",
		"hop":                "ancestor vol/shows/loop",
		"shortcut":           "", "vol/other": "", "big/spare": "",
	})
	want := []string{dir + "/big/disk/ts3", dir + "/vol/shows/ts2", dir + "/vol/up"}
	if got := p.OnDisk().Roots(p.Rules()[0]); !slices.Equal(got, want) {
		t.Errorf("Roots = %q, want %q", got, want)
	}
}

func TestLinkBeforeADeepPattern(t *testing.T) {
	dir := tree(t, "show -> vol", "vol/a/chars/x", "empty -> none", "none/")
	p := parseIn(t, dir, "  - path: $D/show/**/chars\n  - path: $D/empty/**/chars")
	wantHits(t, dir, p.OnDisk, map[string]string{"vol/a/chars/x": "inside vol/a/chars", "show": "ancestor vol/a/chars", "empty": ""})
}

func TestScratchThatHoldsAMatch(t *testing.T) {
	dir := tree(t, "show/tmp/keep/x", "show/a/tmp/x", "nest/chars/tmp/a/chars/", "nest/chars/b/tmp/")
	p := parseIn(t, dir, "  - {path: $D/show, scratch: tmp}\n  - path: $D/show/tmp/keep\n  - {path: $D/nest/**/chars, scratch: tmp}")
	wantHits(t, dir, p.OnDisk, map[string]string{
		"show/tmp": "ancestor show/tmp/keep", "show/a/tmp": "", "nest/chars/tmp": "ancestor nest/chars/tmp/a/chars", "nest/chars/b/tmp": "",
	})
	d := p.OnDisk()
	var wg sync.WaitGroup
	for path, want := range map[string]bool{"show/a/tmp/x": true, "show/tmp": false, "show/tmp/keep/x": false, "show/a": false, "tmp": false} {
		wg.Go(func() {
			if got := d.Scratch(dir + "/" + path); got != want {
				t.Errorf("Scratch(%s) = %v", path, got)
			}
		})
	}
	wg.Wait()
}

func TestSweeps(t *testing.T) {
	dir := tree(t, "show/a/x", "show/a/tmp/", "show/b/tmp/", "show/b/x.bak", "show/b/.hidden", "show/a/c/x", "users/ann/x", "users/ann/src/")
	d := parseIn(t, dir, "  - {path: $D/show/*, scratch: [tmp, '*.bak']}\n  - {path: $D/users/*, scope: folder}").OnDisk()
	for path, want := range map[string]string{
		"show/a": "sweep show/a", "show/a/c": "inside show/a", "show/a/tmp": "", "show/b": "", "show": "", "users/ann": "sweep users/ann", "users/ann/src": "",
	} {
		if got := strings.ReplaceAll(show(d.SweepHits(dir+"/"+path)), dir+"/", ""); got != want {
			t.Errorf("SweepHits(%s) = %q, want %q", path, got, want)
		}
	}
}

func TestBindMounts(t *testing.T) {
	dir := tree(t, "show/ts2/chars/", "show/ts2/lib/", "show/ts2/tmp/", "data/lib/", "data/other/", "junk/view/", "junk2/tmp/", "part/", "all/ts2/")
	bind := func(from, to string) mounts.Mount {
		return mounts.Mount{Point: dir + "/" + to, Volume: "root", Root: dir + "/" + from}
	}
	p := parseIn(t, dir, "  - {path: $D/show/ts2, scratch: tmp}")
	wantHits(t, dir, withMounts(p,
		bind("show/ts2", "junk/view"), bind("show/ts2/chars", "part"), bind("show", "all"), bind("data/lib", "show/ts2/lib"), bind("show/ts2/tmp", "junk2/tmp"),
	), map[string]string{
		"junk/view/chars": "inside junk/view", "junk/view": "itself junk/view", "junk/view/tmp": "", "junk": "ancestor junk/view",
		"part/hero": "inside part", "all/ts2/chars": "inside all/ts2", "all": "ancestor all/ts2", "all/ts3": "",
		"data/lib/x": "inside data/lib", "data": "ancestor data/lib", "data/other": "", "junk2": "", "junk2/tmp/x": "",
	})
	// The rule names the mount, and the command its source.
	wantHits(t, dir, withMounts(parseIn(t, dir, "  - path: $D/all/ts2"), bind("show", "all")), map[string]string{
		"show/ts2/chars": "inside show/ts2", "show": "ancestor show/ts2", "show/ts3": "",
	})
}

func TestCaselessVolume(t *testing.T) {
	dir := tree(t, "Show/TS2/tmp/")
	p := parseIn(t, dir, "  - {path: $D/Show/TS*, scratch: tmp}")
	wantHits(t, dir, withMounts(p, mounts.Mount{Point: dir, Caseless: true}), map[string]string{"show/ts2/a": "inside show/ts2", "show/ts2/tmp": ""})
	wantHits(t, dir, withMounts(p), map[string]string{"show/ts2/a": ""})
}

func TestLinksOnSharesCountOnlyForSharedPaths(t *testing.T) {
	dir := tree(t, "net/a/ts2 -> ../b/ts2", "net/a/ts3 -> $D/local", "net/b/ts2/x", "local/x")
	share := func(point string) mounts.Mount {
		return mounts.Mount{Point: dir + "/" + point, Volume: point, Remote: true}
	}
	p := parseIn(t, dir, "  - path: $D/net/*/ts?")
	newDisk := withMounts(p, mounts.Mount{Point: dir + "/net", Automount: true}, share("net/a"), share("net/b"))
	wantHits(t, dir, newDisk, map[string]string{"net/b/ts2/x": "inside net/b/ts2", "local/x": "", "net": "ancestor net/a/ts2"})
	p = parseIn(t, dir, "  - path: $D/net/a/*")
	wantHits(t, dir, withMounts(p, share("net/a"), share("net/b")), map[string]string{"net/b/ts2/x": "inside net/b/ts2", "local/x": ""})
}

func TestUnreadableFolderMayHoldAMatch(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read every folder")
	}
	dir := tree(t, "show/a/")
	testenv.Must(t, os.Chmod(dir+"/show/a", 0))
	t.Cleanup(func() { _ = os.Chmod(dir+"/show/a", 0o755) })
	wantHits(t, dir, parseIn(t, dir, "  - path: $D/show/*/chars").OnDisk, map[string]string{"show": "ancestor show/a/chars"})
}

func TestBuiltinRulesGuardNoPlainFile(t *testing.T) {
	dir := tree(t, "home", "link -> real", "real/x")
	for home, want := range map[string][]string{"home": nil, "link": {"link", "real"}} {
		p := newPolicy(environment())
		p.homes.account = func() string { return dir + "/" + home }
		d := p.OnDisk()
		var got []string
		for _, path := range []string{"home", "link", "real", "real/x", "home"} {
			if len(d.Hits(dir+"/"+path)) > 0 {
				got = append(got, path)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with the home at %s, guarded = %q, want %q", home, got, want)
		}
	}
}

func TestSnapshots(t *testing.T) {
	dir := tree(t, "snap/1/snapshot/", "snap/2/snapshot", "snap/3/snapshot -> ../1/snapshot", "snap/4/")
	got := Builtin().OnDisk().Snapshots(Backup{Snapshots: dir + "/snap/[[:digit:]]/snapshot"})
	if want := []string{dir + "/snap/1/snapshot", dir + "/snap/3/snapshot"}; !slices.Equal(got, want) {
		t.Errorf("Snapshots = %q, want %q", got, want)
	}
}

func TestCheckWarnsOfAPatternTooWideToSearch(t *testing.T) {
	var entries []string
	for i := range maxLinkSearch {
		entries = append(entries, fmt.Sprintf("%d/", i))
	}
	dir := tree(t, append(entries, "0/chars/")...)
	problems := Check("p.yaml", []byte("version: 1\nprotect: "+dir+"/*/chars"), Accounts{})
	if len(problems) != 1 || !strings.Contains(problems[0].Message, "so many folders") {
		t.Errorf("problems = %v", problems)
	}
}

func TestAnExpiringDiskSeesWhatHasAppeared(t *testing.T) {
	dir := tree(t, "show/", "vol/ts3/", "view/", "film/")
	p := parseIn(t, dir, "  - path: $D/show/*\n  - path: $D/film")
	synctest.Test(t, func(t *testing.T) {
		var mounted []mounts.Mount
		expiring, lasting := p.OnDiskExpiring(time.Minute), p.OnDisk()
		expiring.loadMounts = func() mounts.Table { return tableOf(mounted) }
		lasting.loadMounts = expiring.loadMounts
		want := func(d *Disk, cases map[string]string) { wantHits(t, dir, func() *Disk { return d }, cases) }
		before := map[string]string{"show": "", "vol/ts3/x": "", "view/x": ""}
		want(expiring, before)
		want(lasting, before)

		testenv.Must(t, errors.Join(os.Mkdir(dir+"/show/ts2", 0o755), os.Symlink("../vol/ts3", dir+"/show/ts3")))
		mounted = []mounts.Mount{{Point: dir + "/view", Volume: "root", Root: dir + "/film"}}
		time.Sleep(59 * time.Second)
		want(expiring, before)
		time.Sleep(time.Second)
		want(expiring, map[string]string{"show": "ancestor show/ts2", "vol/ts3/x": "inside vol/ts3", "view/x": "inside view"})
		want(lasting, before)
	})
}

func TestAnExpiringDiskAsksAnNFSServerAgain(t *testing.T) {
	dir := tree(t, "net/show/", "net/tmp/")
	p := parseIn(t, dir, "  - path: $D/net/show")
	synctest.Test(t, func(t *testing.T) {
		d := p.OnDiskExpiring(time.Minute)
		d.loadMounts = func() mounts.Table {
			return tableOf([]mounts.Mount{{Point: dir + "/net", Type: "nfs", Volume: "filer", Root: "/", Remote: true}})
		}
		for i, want := range []bool{true, false, true, false} {
			if asked := d.Refresh(dir+"/net/tmp/x", true); asked != want {
				t.Errorf("call %d asked the server: %v", i, asked)
			}
			time.Sleep(30 * time.Second)
		}
	})
}

func TestAnExpiringDiskLeavesOneCallOnADeadShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Builtin().OnDiskExpiring(time.Minute)
		d.loadMounts = func() mounts.Table { return tableOf([]mounts.Mount{{Point: "/net", Volume: "filer", Remote: true}}) }
		var calls atomic.Int32
		back := make(chan struct{})
		answersLater := func() bool {
			time.Sleep(time.Minute)
			d.lock()
			defer d.mu.Unlock()
			d.loadReader().access = withShares
			_, ok := tryCall(d.reader, "/net/x", func([]byte) struct{} {
				calls.Add(1)
				return <-back
			})
			return ok
		}
		for range 3 {
			if answersLater() || calls.Load() != 1 {
				t.Errorf("the dead share answered, or got %d calls", calls.Load())
			}
		}
		close(back)
		if !answersLater() {
			t.Error("the share is back, and still counts as dead")
		}
	})
}

func TestAnExpiringDiskKeepsABoundedCache(t *testing.T) {
	dir := tree(t)
	d := parseIn(t, dir, "  - path: $D/*/chars").OnDiskExpiring(time.Hour)
	for i := range maxCachedPaths + 100 {
		d.Hits(fmt.Sprint(dir, "/", i))
	}
	if n := d.reader.cachedPaths(); n >= maxCachedPaths {
		t.Errorf("it remembers %d paths", n)
	}
}

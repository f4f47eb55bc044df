package backup_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestSoundSnapshotPassesAndIsOnlyRead(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.snapshot()
	before := testenv.Snapshot(t, s.Path("snaps"))
	if res := s.result(0); res.Files != 40 || res.Covered != 40 || res.Compared != 39 || res.Pending != 0 {
		t.Errorf("got %+v", res)
	}
	testenv.WantTree(t, s.Path("snaps"), before)
	s.verify("--sample", "20").Want(t, 0, "random sample", "under 13.92%", "--all")
	s.Run("rmguard", "log", "--json", "show").Want(t, 0, `"outcome":"verified"`)
	if out := s.Run("rmguard", "log", "show/chars").Stdout; strings.Contains(out, "verified") {
		t.Errorf("drills crowd the history of a folder:\n%s", out)
	}
}

func TestEachFaultIsNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, want string }{
		"truncated":              {"printf ch > snaps/1/chars/hero/f1", "'chars/hero/f1' is truncated in the backup: 2 of 19 bytes"},
		"truncated, time kept":   {": > snaps/1/chars/hero/f1; touch -r show/chars/hero/f1 snaps/1/chars/hero/f1", "is truncated"},
		"grown":                  {"echo more >> snaps/1/chars/hero/f1", "another size"},
		"same size and time":     {flip("snaps/1/chars/hero/f1"), "'chars/hero/f1' has the right size in the backup, but its content differs"},
		"corrupt, then chmod":    {flip("snaps/1/chars/hero/f1") + "; sleep 0.02; chmod 600 show/chars/hero/f1", "content differs"},
		"corrupt, folder undone": {flip("snaps/1/chars/hero/f1") + "; sleep 0.02; mv show/chars away; mv away show/chars", "content differs"},
		"edited, time kept":      {flip("show/chars/hero/f1"), "content differs"},
		"corrupt, then linked":   {flip("snaps/1/chars/hero/f1") + "; sleep 0.02; ln show/chars/hero/f1 also", "content differs"},
		"truncated, then linked": {": > snaps/1/chars/hero/f1; touch -r show/chars/hero/f1 snaps/1/chars/hero/f1; sleep 0.02; ln show/chars/hero/f1 also", "is truncated"},
		"missing subtree":        {"rm -r snaps/1/chars", "'chars/' is missing from the backup (10 files)"},
		"missing, parent busy":   {"rm -r snaps/1/chars; sleep 0.02; touch show/new show/chars/hero/new", "(10 files)"},
		"missing, backdated":     {"find show -type f -exec touch -t 202001010000 {} +; rm -r snaps/1; cp -a show snaps/1; rm -r snaps/1/chars; touch -t 202101010000 snaps/1", "'chars/' is missing"},
		"missing odd name":       {"rm snaps/1/odd/new*", `'odd/new'$'\n''line' is missing`},
		"file became a folder":   {"rm snaps/1/empty; mkdir snaps/1/empty", "is a file, but a folder in the backup"},
		"link retargeted":        {"rm snaps/1/dangling; ln -s else snaps/1/dangling", "link whose target differs"},
		"link back to live":      {"rm -r snaps/1/chars; ln -s $DIR/show/chars snaps/1/chars", "'chars/' is missing"},
		"job skips a file":       {"touch -t 202101010000 show/hard; sleep 0.02; echo old > snaps/1/hard; touch -t 202001010000 snaps/1/hard", "earlier version"},
		"stale":                  {"touch -t 202001010000 snaps/1", "stale"},
		"stale by name":          {"mv snaps/1 snaps/daily.2020-01-01_0010", "old, by its name"},
		"future":                 {"touch -t 209901010000 snaps/1", "in the future"},
		"no snapshot":            {"rm -r snaps", "no snapshot"},
		"empty":                  {"mkdir snaps/2", "the backup is empty"},
		"the live folder":        {"rm -r snaps/1; ln -s ../show snaps/1", "is the live folder itself"},
		"nothing to compare":     {"rm -r show/*; touch show/new", "nothing was compared"},
		"no live folder":         {"rm -r show", "cannot open the live folder"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStudio(t, filer)
			s.snapshot()
			s.do(c.script)
			s.verify().Want(t, 1, "FAILED", c.want)
			s.Run("rmguard", "backup", "status").Want(t, 1, "failed its check")
		})
	}
}

func TestLiveWorkIsNeitherFaultNorCover(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, after, changed string }{
		"edited":              {"", "echo more >> show/chars/hero/f1", "chars/hero/f1"},
		"older version back":  {"echo 'chars/hero, file X' > old; touch -t 202001010000 old", "cp -p old show/chars/hero/f1", "chars/hero/f1"},
		"frames renumbered":   {"touch -t 202001010000 show/shots/*/*", "cd show/shots/020; mv f4 f5; mv f3 f4; mv f2 f3", "shots/020/f3"},
		"created":             {"", "mkdir -p show/a/b; echo new > show/a/b/c", "a/b/c"},
		"renamed":             {"", "mv show/chars/hero/f1 show/chars/hero/g", "chars/hero/g"},
		"renamed over":        {"", "mv show/chars/hero/f1 show/chars/hero/f2", "chars/hero/f2"},
		"moved in, old":       {"echo old > old; touch -t 202001010000 old", "mv old show/chars/old", "chars/old"},
		"published from tmp":  {"mkdir -p show/tmp/v/w; echo x > show/tmp/v/w/f", "mv show/tmp/v show/shots/030", "shots/030/w/f"},
		"folder renamed":      {"", "mv show/chars show/cast; sleep 0.02; touch show/cast/new", "cast/hero/f1"},
		"folders swapped":     {"touch -t 202001010000 show/shots/020/*", "cd show/shots; mv 010 x; mv 020 010; mv x 020; sleep 0.02; touch 010/new", "shots/010/f1"},
		"lookalikes swapped":  {"touch -t 202001010000 show/shots/*/*", "cd show/shots; mv 010 x; mv 020 010; mv x 020", "shots/010/f1"},
		"folder replaced":     {"mkdir v2; echo two > v2/f1; echo two > v2/g", "rm -r show/chars/hero; mv v2 show/chars/hero", "chars/hero/f1"},
		"file became folder":  {"", "rm show/empty; mkdir show/empty; echo x > show/empty/f", "empty/f"},
		"arrived during copy": {"", "echo late > show/chars/late; sleep 0.02; touch snaps/1", "chars/late"},
		"edited during copy":  {"", "echo late >> show/chars/hero/f1; sleep 0.02; touch snaps/1", "chars/hero/f1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStudio(t, filer)
			s.do(c.before)
			s.snapshot()
			s.verify().Want(t, 0)
			s.do(c.after)
			for range 2 {
				if s.covered("show/"+c.changed) || !s.covered("show/odd/star*") {
					t.Error("cover is wrong")
				}
				s.verify().Want(t, 0, "not yet backed up")
			}
		})
	}
}

func TestRenamedAndBackIsCoveredAgainOnceRead(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.snapshot()
	s.do("mv show/chars/hero/f1 away; mv away show/chars/hero/f1")
	if res := s.result(0, "--sample", "1"); res.Pending != 0 || !s.covered("show/chars/hero/f1") {
		t.Errorf("got %+v", res)
	}
}

func TestCopyWithoutTimesPasses(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.do("mkdir snaps; cp -RP show snaps/1")
	if res := s.result(0); res.Covered != res.Files {
		t.Errorf("got %+v", res)
	}
}

func TestBusyMissingFolderIsExcusedOnlyOnce(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.snapshot()
	s.do("rm -r snaps/1/chars; sleep 0.02; touch show/a show/chars/a")
	s.verify().Want(t, 0, "12 files changed since")
	s.do("cp -a show snaps/2; rm -r snaps/2/chars; sleep 0.02; touch show/b show/chars/b")
	s.do("mv snaps/2 snaps/$(date -u -d '+1 second' +%Y%m%dT%H%M%SZ 2>/dev/null || date -u -v+1S +%Y%m%dT%H%M%SZ); sleep 1; touch show/c show/chars/c")
	s.verify().Want(t, 1, "'chars/' is missing")
}

func TestLuckySampleCannotClearKnownDamage(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.snapshot()
	s.do(flip("snaps/1/chars/hero/f1"))
	s.verify("--all").Want(t, 1)
	s.do("mv snaps away")
	s.verify().Want(t, 1, "no snapshot")
	s.do("mv away snaps")
	for range 3 {
		s.verify("--sample", "1").Want(t, 1, "chars/hero/f1")
	}
	if s.covered("show/empty") {
		t.Error("a failed drill gave cover")
	}
	s.do("cp -p show/chars/hero/f1 snaps/1/chars/hero/f1")
	s.verify("--sample", "1").Want(t, 0)
}

func TestSnapshotsInsideTheLiveFolder(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{".snapshot", "old/copies"} {
		s := newStudio(t, strings.Replace(filer, "/snaps", "/show/"+dir, 1))
		s.do(fmt.Sprintf("mkdir -p show/%[1]s; cp -a show 1; cp -a show 2; touch -t 202001010000 1; mv 1 2 show/%[1]s; touch show/%[1]s/2", dir))
		for range 2 {
			if res := s.result(0); res.Files != 40 || !strings.HasSuffix(string(res.Snapshot), "/2") {
				t.Errorf("got %+v", res)
			}
		}
	}
}

func TestUnreadableIsNoPass(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"show/chars":            "'chars' cannot be read in the live folder",
		"show/chars/hero/f1":    "the live file cannot be read",
		"snaps/1/chars":         "'chars/' cannot be read from the backup: Permission denied (10 files)",
		"snaps/1/chars/hero/f1": "'chars/hero/f1' cannot be read from the backup: Permission denied",
	} {
		s := newStudio(t, filer)
		s.Env = s.Unprivileged()
		s.snapshot()
		s.do("chmod 0 " + path)
		s.verify().Want(t, 1, want)
	}
}

func TestTooSlow(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "truncate")
	s := newStudio(t, strings.Replace(filer, "max_age: 24h", "max_restore: 1m", 1))
	s.snapshot()
	s.verify().Want(t, 0, "max_restore is 1 minute")
	s.do("truncate -s 8T snaps/1/since-deleted")
	s.verify().Want(t, 1, "too slow")
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.verify("vault").Want(t, 2, "no backup is called 'vault'", "filer")
	s.verify("--sample", "0").Want(t, 2, "--sample")
	s.Policy("version: 1\nprotect: [{path: $DIR/show}]\n")
	s.verify().Want(t, 2, "declares no backups")
	s.Run("rmguard", "backup", "status").Want(t, 1, "declares no backups")
	if _, err := os.Lstat(s.Path("show/.rmguard")); err == nil {
		t.Error("a refused command made a store")
	}
}

func TestRestampedTreeExcusesNothing(t *testing.T) {
	t.Parallel()
	for event, script := range map[string]string{
		"chmod -R":   "chmod -R g+w show",
		"back-dated": "find show -exec touch -h -t 202001010000 {} +",
		"new server": "mv show old; cp -a old show",
	} {
		for damage, want := range map[string]string{
			"true":                              "passed",
			"rm -r snaps/1/chars":               "'chars/' is missing",
			"rm snaps/1/chars/hero/f1":          "'chars/hero/f1' is missing",
			"printf ch > snaps/1/chars/hero/f1": "'chars/hero/f1' is truncated",
			flip("snaps/1/chars/hero/f1"):       "'chars/hero/f1' has the right size",
		} {
			t.Run(event+", "+want, func(t *testing.T) {
				t.Parallel()
				s := newStudio(t, filer)
				s.snapshot()
				s.do(damage + "; sleep 0.02; " + script + "; echo new > show/shots/new; echo edit >> show/shots/020/f1")
				code := 1
				if want == "passed" {
					code = 0
				}
				s.verify().Want(t, code, want, "2 files changed since")
			})
		}
	}
}

func TestReplicaWrittenAfterTheStateThatItShows(t *testing.T) {
	t.Parallel()
	for _, copying := range []string{"cp -a", "cp -RP"} {
		s := newStudio(t, strings.Replace(filer, ", max_age: 24h", "", 1))
		s.do("find show -exec touch -h -t 202001010000 {} +; cp -a show then; echo new > show/chars/new; echo edit >> show/shots/020/f1")
		s.do("mkdir snaps; " + copying + " then snaps/1; touch snaps/1/chars; touch -t 202101010000 snaps/1")
		s.verify().Want(t, 0, "2 files changed since")
		s.do("rm snaps/1/chars/hero/f1")
		s.verify().Want(t, 1, "1 file missing")
	}
}

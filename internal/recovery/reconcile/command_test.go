package reconcile

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func run(e *testenv.Env, args ...string) testenv.Result {
	return e.Run("rmguard", append([]string{"reconcile"}, args...)...)
}

func TestBuildsAnIdenticalTreeAndRepeats(t *testing.T) {
	e := testenv.New(t)
	for _, name := range []string{"a[1]", "new\nline", "bad\xff/f", strings.Repeat("n", 255), "closed/f"} {
		e.Write("a/"+name, name)
	}
	e.Write("a/sparse", strings.Repeat("\x00", 2*chunk)+"x"+strings.Repeat("\x00", 2*chunk-1))
	e.Sh("mkdir a/none b; ln -s /nowhere a/link; chmod 751 a/sparse; chmod 555 a/closed; cp -a a/closed b/").Want(t, 0)
	e = e.Unprivileged()
	want, source := testenv.Snapshot(t, e.Path("a")), testenv.Snapshot(t, e.Path("b"))
	run(e, "--into", "new/show", "a", "b").Want(t, 0, "Wrote 7 files")
	run(e, "--into", "new/show", "a", "b").Want(t, 0, "Wrote 0 files", "7 already there")
	testenv.WantTree(t, e.Path("new/show"), want)
	testenv.WantTree(t, e.Path("a"), want)
	testenv.WantTree(t, e.Path("b"), source)
}

func TestConflictsAreLeftOutAndListed(t *testing.T) {
	e := testenv.New(t)
	for path, content := range map[string]string{
		"a/rig/x": "1", "b/rig/y": "2", "a/\x1b[2J": "1", "b/\x1b[2J": "2", "a/clash": "file", "b/clash/f": "1", "a/cut": "wh", "b/cut": "whole", "a/.rmguard/log": "1",
	} {
		e.Write(path, content)
	}
	e.Sh("touch -t 202001010000 b/cut").Want(t, 0)
	out := run(e, "--into", "new", "a", "b").Want(t, 1, "Left out 3 conflicts", "'cut': [1] is later but truncated; took [2]", "'rig': 1 from [1], 1 from [2]")
	if got := e.Sh("cd new; find . -type f | sort").Stdout; got != "./cut\n./rig/x\n./rig/y\n" || strings.Contains(out.Stdout, "\x1b") {
		t.Errorf("built %q, and printed %q", got, out.Stdout)
	}
	var r Report
	testenv.Must(t, json.Unmarshal([]byte(run(e, "--json", "a", "b").Want(t, 1).Stdout), &r))
	if r.Counts[Conflict] != 3 || r.Counts[Some] != 2 || r.Counts[Intact] != 1 || len(r.Mixed) != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestNeverOverwritesOrFollowsALink(t *testing.T) {
	e := testenv.New(t)
	for _, path := range []string{"a/f", "a/dir/f", "a/link", "a/free", "b/f"} {
		e.Write(path, "source")
	}
	e.Write("new/f", "by hand")
	e.Sh("mkdir outside; ln -s ../outside new/dir; ln -s ../outside/f new/link").Want(t, 0)
	run(e, "--into", "new", "a", "b").Want(t, 1, "left as they were (3)", "Wrote 1 file")
	if got := e.Sh("cat new/f; ls outside").Stdout; got != "by hand" {
		t.Errorf("got %q", got)
	}
}

func TestRefusals(t *testing.T) {
	e := testenv.New(t)
	e.Write("top/a/sub/f", "1")
	e.Write("b/f", "1")
	e.Sh("ln -s top/a alias").Want(t, 0)
	before := testenv.Snapshot(t, e.Dir)
	for args, want := range map[string]string{
		"b":                               "two or more",
		"top/a alias":                     "same folder",
		"b b/":                            "same folder",
		"b nowhere":                       "No such file",
		"b b/f":                           "Not a directory",
		"--into b top/a b":                "lies in the source",
		"--into alias/sub/x/y top/a b":    "lies in the source",
		"--into top top/a b":              "holds the source",
		"--into gone/../b/x top/a b":      "No such file",
		"--into top/a/sub/f top/a/sub b ": "lies in the source",
		"--into= top/a b":                 "needs a folder",
	} {
		run(e, strings.Fields(args)...).Want(t, 2, want)
	}
	testenv.WantTree(t, e.Dir, before)
}

func TestSnapshotInsideAnotherTreeIsNotPartOfIt(t *testing.T) {
	e := testenv.New(t)
	for _, path := range []string{"show/f", "show/copy/f", "show/.snapshot/1/f"} {
		e.Write(path, "1")
	}
	run(e, "--into", "new", "show", "show/copy", "show/.snapshot/1").Want(t, 0, "1  all agree", "Wrote 1 file")
}

func TestUnreadableSourcesAreNotSettledAround(t *testing.T) {
	e := testenv.New(t)
	for _, path := range []string{"a/f", "b/f", "a/dir/f", "b/dir/f"} {
		e.Write(path, "1")
	}
	e = e.Unprivileged()
	e.Sh("chmod 0 a/f").Want(t, 0)
	run(e, "a", "b").Want(t, 1, "'f': a copy that could decide cannot be read", "Permission denied")
	e.Sh("chmod 644 a/f; chmod 0 a/dir").Want(t, 0)
	run(e, "a", "b").Want(t, 1, "Could not be listed", "a/dir")
}

func TestFinishesAfterAFullDisk(t *testing.T) {
	e := testenv.New(t)
	e.Write("a/dir/big", strings.Repeat("x", 1<<20))
	e.Write("b/dir/small", "x")
	e.Namespace(`mkdir disk; mount -t tmpfs -o size=64k none disk
		rmguard reconcile --into disk/new a b || echo "status $?"; ls -A disk/new/dir
		mount -o remount,size=2m disk; rmguard reconcile --into disk/new a b; cmp a/dir/big disk/new/dir/big; ls -ld disk/new/dir`).
		Want(t, 0, "No space left", "status 2\nsmall\n", "1 already there", "drwxr-xr-x")
}

func TestFinishesAfterBeingKilled(t *testing.T) {
	e := testenv.New(t)
	trees, want := generate(t, e.Dir, 1500, 2000)
	cmd := e.Command("rmguard", append([]string{"reconcile", "--into", "new"}, trees...)...)
	testenv.Must(t, cmd.Start())
	for start := time.Now(); !e.Exists("new/d0/f1") && time.Since(start) < time.Minute; {
		time.Sleep(time.Millisecond)
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	run(e, append([]string{"--into", "new"}, trees...)...).Want(t, 1, "Left out 30 conflicts")
	wantContents(t, e.Path("new"), want)
}

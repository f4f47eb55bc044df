package guard_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const watching = "require: none"

// advice returns the command that a message gives after a lead-in.
func advice(t *testing.T, r testenv.Result, leadIn string) string {
	t.Helper()
	m := regexp.MustCompile(regexp.QuoteMeta(leadIn) + `: (rmguard .*)`).FindStringSubmatch(r.Stderr)
	if m == nil {
		t.Fatalf("no advice after %q in %+v", leadIn, r)
	}
	return m[1]
}

func TestACopyOfATreeLeavesTheOriginalsTrashAlone(t *testing.T) {
	for _, copying := range []string{"cp -a", "cp -r", "cp -al"} {
		for _, place := range []string{"show/test", "show/zz", "a-copy"} {
			t.Run(copying+" "+place, func(t *testing.T) {
				eachRecordForm(t, func(t *testing.T, reduce string) {
					e := newShow(t, inside, watching).Unprivileged()
					before := testenv.Snapshot(t, e.Path("show/ts2"))
					wantSilent(t, e.Sh("rm -r show/ts2/chars; rm show/ts2/notes.txt; "+reduce+"; "+copying+" show/ts2 "+place))
					if ops := operations(t, e.In(place)); len(ops) != 2 {
						t.Fatalf("listed %+v", ops)
					}
					id, copied := operations(t, e)[0].ID, testenv.Snapshot(t, e.Path(place))
					e.In(place).Run("rmguard", "undo").Want(t, 0, "Restored 1 file")
					e.Run("rmguard", "trash", "list", place).Want(t, 0, "a copy")
					e.In(place).Run("rmguard", "undo", id).Want(t, 0, "Restored 2 files")
					e.In(place).Run("rmguard", "undo", id).Want(t, 0, "already been undone")
					e.In(place).Run("rmguard", "undo").Want(t, 1, "nothing to undo")
					e.In(place).Run("rmguard", "trash", "restore", id).Want(t, 1, "already been undone")
					testenv.WantTree(t, e.Path(place), copied)
					testenv.WantTree(t, e.Path("show/ts2"), before)
					if ops := operations(t, e.In(place)); len(ops) > 0 {
						t.Errorf("listed %+v", ops)
					}
				})
			})
		}
	}
}

func TestPurgingACopyFollowsTheRefusalsAdvice(t *testing.T) {
	eachRecordForm(t, func(t *testing.T, reduce string) {
		e := newShow(t, inside, watching).Unprivileged()
		wantSilent(t, e.Sh("rm -r show/ts2/chars show/ts2/shots free/file; "+reduce+"; cp -a show/ts2 test; cp -a show/ts2 show/test"))
		e.Sh(advice(t, e.Run("rm", "-rf", "test").Want(t, 1), "for good with")).Want(t, 0, "Purged 1 operation")
		wantSilent(t, e.Run("rm", "-rf", "test"))
		e.Run("rmguard", "trash", "purge", "--all", "show/test").Want(t, 0, "Purged 1 operation")
		wantTrashed(t, e, "show", "chars/hero/rig.ma", 1)
		e.Run("rmguard", "undo").Want(t, 0, "Restored 4 files")
		wantContent(t, e, "show/ts2/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
	})
}

func TestACopyNamesTheOtherPartsOfTheOriginalInVain(t *testing.T) {
	for name, c := range map[string]struct{ key, original string }{"one of two shows": {inside, "show/ts2"}, "a rule's trash": {"trash: $DIR/show/.bin", "show/.bin"}} {
		t.Run(name, func(t *testing.T) {
			eachRecordForm(t, func(t *testing.T, reduce string) {
				e := newShow(t, watching, c.key)
				e.Write("show/ts3/f", "")
				before := testenv.Snapshot(t, e.Path("show/ts2"))
				wantSilent(t, e.Sh("rm -r show/ts2/chars show/ts3/f; "+reduce+"; cp -a "+c.original+" show/test"))
				e.Run("rmguard", "trash", "purge", "--all", "show/test").Want(t, 0, "Purged 1 operation")
				e.Run("rmguard", "undo").Want(t, 0, "Restored 3 files")
				testenv.WantTree(t, e.Path("show/ts2"), before)
			})
		})
	}
}

func TestACopyServesWhenTheOriginalIsLost(t *testing.T) {
	e := newShow(t, inside, watching)
	wantSilent(t, e.Sh("rm -r show/ts2/chars; cp -a show/ts2 show/spare; cp -a show/ts2 backup; /bin/rm -r show/ts2"))
	id := operations(t, e)[0].ID
	e.Run("rmguard", "undo").Want(t, 1)
	e.Sh(advice(t, e.Run("rmguard", "undo", id).Want(t, 1, "only a copy"), "tree with")).Want(t, 0, "Restored 2 files")
	wantContent(t, e, "show/spare/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
	// Put back in its place, it is the tree again.
	e.Sh("cp -a backup show/ts2; rmguard undo").Want(t, 0, "Restored 2 files")
	wantContent(t, e, "show/ts2/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
}

func TestAReadOnlySnapshotBlocksNothing(t *testing.T) {
	for name, snapshot := range map[string]string{
		"a copy": "cp -a show/ts2 show/snap; mount --bind show/snap show/snap",
		"a view": "mkdir show/snap; mount --bind show/ts2 show/snap",
	} {
		t.Run(name, func(t *testing.T) {
			eachRecordForm(t, func(t *testing.T, reduce string) {
				inNamespace(t, newShow(t, inside, watching, "keep: 1s"), `rm -r show/ts2/chars; rm show/ts2/notes.txt; `+reduce+"; "+snapshot+`
mount -o remount,bind,ro show/snap; cd show/snap
rmguard undo; [ -e ../ts2/notes.txt ]; sleep 1
rmguard trash purge; rmguard trash purge; rmguard doctor --skip shell,sudo,policy,tree; [ "$(rmguard trash list --json)" = "[]" ]`).
					Want(t, 0, "Purged 1 operation: 2 files", "Purged 0 operations")
			})
		})
	}
}

func TestFilesCanBeFetchedFromAReadOnlyTree(t *testing.T) {
	e := newShow(t, inside, watching)
	inNamespace(t, e, `ln show/ts2/notes.txt show/ts2/twin; rm -r show/ts2/chars show/ts2/notes.txt show/ts2/twin
mount --bind show show; mount -o remount,bind,ro show
if rmguard undo; then exit 8; fi
if rmguard trash purge --all; then exit 8; fi
rmguard trash restore --to saved "$(rmguard trash list | tail -n 1 | cut -d' ' -f1)"; [ saved/twin -ef saved/notes.txt ]; [ "$(ls -A saved | xargs)" = "chars notes.txt twin" ]`).
		Want(t, 0, "read-only", "Restored 4 files")
	wantContent(t, e, "saved/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
}

func TestNobodyComplainsOfACopyThatAnotherPersonMade(t *testing.T) {
	admin, first, second := newShare(t, inside, "keep: 1s")
	admin.Sh("chmod 777 show").Want(t, 0)
	wantSilent(t, first.Run("rm", "-r", "show/ts2/chars"))
	second.Sh("cp -a show/ts2 show/theirs 2>/dev/null || true; chmod -R g+w show/theirs/.rmguard/log").Want(t, 0)
	admin.Sh("cp -r show/ts2 show/roots").Want(t, 0)
	for _, e := range []*testenv.Env{admin, first, second} {
		if r := e.Run("rmguard", "log").Want(t, 0); r.Stderr != "" || strings.Count(r.Stdout, " done ") != 1 {
			t.Errorf("log gave %+v", r)
		}
	}
	time.Sleep(time.Second)
	if r := admin.Run("rmguard", "trash", "purge").Want(t, 0); r.Stderr != "" {
		t.Errorf("purge gave %+v", r)
	}
	wantTrashed(t, admin, "show", "chars/hero/rig.ma", 0)
}

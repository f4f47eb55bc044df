package guard_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// everythingVisible prints all that a person can learn from rmguard and from the store's own files.
const everythingVisible = `set +e; exec 2>&1; rmguard trash list; rmguard trash list --json; rmguard trash find '*'; rmguard log --json
for top in "$DIR"/show/.rmguard*/trash.*/*; do for in in in in/in in/in/in in/in/in/in; do
  ls -aR "$top/$in"; cat "$top/$in"/*; done; done 2>/dev/null; cat "$DIR"/show/.rmguard/log/* 2>/dev/null; true`

// newStudio makes a show of the crew's, with its trash beside it, and returns root and the person who removes.
func newStudio(t *testing.T, keys ...string) (admin, remover *testenv.Env) {
	t.Helper()
	admin, remover, _ = newShare(t, keys...)
	admin.Run("rmguard", "trash", "setup").Want(t, 0)
	return admin, remover
}

// The kernel says what each person could do with the file where it was. The trash must say the same.
func TestAccessFollowsTheFile(t *testing.T) {
	testenv.Need(t, "setfacl")
	for name, setUp := range map[string]string{
		"open to all":                    "true",
		"a closed show":                  "chmod o= .",
		"a private folder":               "chown 60001 a/b; chmod 700 a/b",
		"a private folder above":         "chown 60001 a; chmod 700 a",
		"a folder that cannot be listed": "chown 60001 a/b; chmod 711 a/b",
		"the remover's own folder":       "chown 60001 a/b; chmod 755 a/b",
		"two groups on the way":          "chmod o= .; chgrp 60101 a; chmod 770 a",
		"a group that is shut out":       "chown 60001:60101 a; chmod 705 a",
		"an owner outside the group":     "chown 60004 a/b; chmod 770 a/b",
		"a sticky folder":                "chmod 1777 a/b; chown 60001 a/b a/b/secret",
		"a private file":                 "chmod 600 a/b/secret",
		"an ACL that lets one in":        "chown 60001 a/b; chmod 700 a/b; setfacl -m u:60004:rwx a/b",
		"an ACL that lets one read":      "chown 60001 a/b; chmod 700 a/b; setfacl -m g:60101:rx a/b",
		"an ACL that shuts one out":      "setfacl -m u:60002:- a",
		"an ACL with a mask":             "chown 60001 a/b; setfacl -m u:60004:rwx,m:rx,o:- a/b",
		"a default ACL on the store":     "chmod o= a; setfacl -dm u:60004:rwx ../.rmguard",
	} {
		t.Run(name, func(t *testing.T) {
			admin, _ := newStudio(t)
			remover := admin.AsUser(60001, 60001, crew, 60101).In("show/ts2")
			admin.In("show/ts2").Sh("mkdir -m 2775 a a/b; echo content > a/b/secret; chmod 644 a/b/secret; "+setUp).Want(t, 0)
			path := admin.Path("show/ts2/a/b/secret")
			for _, groups := range [][]uint32{{60002, crew}, {60003, crew, 60101}, {60004}, {60005, 60101}} {
				person := admin.AsUser(groups[0], groups...)
				may := func(script string) bool { return person.Sh("cd show/ts2; "+script).Code == 0 }
				couldSee, couldRead := may("ls . a a/b"), may("ls . a a/b; cat a/b/secret")
				couldWrite := couldSee && may("/bin/mv a/b/secret a/b/s; /bin/mv a/b/s a/b/secret")

				wantSilent(t, remover.Run("rm", "-f", "a/b/secret"))
				learnt := person.Sh(everythingVisible).Stdout
				if finds := person.Run("rmguard", "trash", "find", "secret").Stdout; strings.Contains(finds, path) != couldSee {
					t.Errorf("%v could see it: %v; find prints %q", groups, couldSee, finds)
				}
				if !couldSee && (strings.Contains(learnt, "secret") || !strings.Contains(learnt, "closed to you; ask 60001")) {
					t.Errorf("%v learns:\n%s", groups, learnt)
				}
				if copied := person.Sh(`rmguard restore --to ~/out ` + path + `; cat ~/out/secret`); strings.HasSuffix(copied.Stdout, "content\n") != couldRead {
					t.Errorf("%v could read it: %v; got %+v", groups, couldRead, copied)
				}
				if r := person.Run("rmguard", "restore", path); (r.Code == 0) != couldWrite || admin.Exists(path) != couldWrite {
					t.Fatalf("%v could write there: %v; got %+v", groups, couldWrite, r)
				}
				remover.Run("rmguard", "undo").Want(t, 0)
				wantContent(t, admin, path, "content\n")
			}
		})
	}
}

func TestTheOwnerGetsBackWhatAColleagueRemoved(t *testing.T) {
	admin, bob := newStudio(t)
	ann, bob := admin.AsUser(60002, 60002, crew).In("show/ts2"), bob.In("show/ts2")
	ann.Sh("umask 002; mkdir -p props/chair; echo 1 > props/chair/model.ma; echo 2 > props/lamp.ma").Want(t, 0)
	before := testenv.Snapshot(t, admin.Path("show/ts2"))
	wantSilent(t, bob.Sh("rm notes.txt; rm -rf props"))
	id := operations(t, ann)[1].ID

	ann.Run("rmguard", "trash", "find", "model").Want(t, 0, "props/chair/model.ma", "60001")
	ann.Run("rmguard", "restore", "props/chair/model.ma").Want(t, 0, "Restored 1 file")
	if left := operations(t, bob)[1]; left.Files != 1 {
		t.Errorf("the remover sees %+v", left)
	}
	ann.Run("rmguard", "undo").Want(t, 1, "nothing to undo")
	ann.Run("rmguard", "undo", id).Want(t, 0, "Restored 1 file")
	ann.Run("rmguard", "undo", id).Want(t, 0, "already been undone, by 60002")
	bob.Run("rmguard", "log", "props").Want(t, 0, "60002", "restored")

	// The remover, who has not heard of that, must not reverse an older command by it.
	bob.Run("rmguard", "undo").Want(t, 0, "a colleague has restored it already")
	wantGone(t, admin, "show/ts2/notes.txt")
	bob.Run("rmguard", "undo").Want(t, 0, "rm notes.txt")
	if diff := testenv.Diff(contents(before), contents(testenv.Snapshot(t, admin.Path("show/ts2")))); strings.Contains(diff, ".ma") {
		t.Error(diff)
	}
	wantSilent(t, admin.Sh("find show -name 'trash.*'"))
}

func TestAColleagueReversesAMoveAndWhatItOverwrote(t *testing.T) {
	admin, bob := newStudio(t)
	ann := admin.AsUser(60002, 60002, crew)
	wantSilent(t, bob.Run("mv", "show/ts2/notes.txt", "show/ts2/chars/hero/rig.ma"))
	ann.Run("rmguard", "undo", operations(t, ann)[0].ID).Want(t, 0, "Restored 2 files")
	wantContent(t, admin, "show/ts2/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
	wantSilent(t, ann.Run("rm", "show/ts2/notes.txt"))
	if ops := operations(t, bob); len(ops) != 1 {
		t.Errorf("the move is listed again: %+v", ops)
	}
}

func TestAColleagueSeesOnlyTheOpenPartOfACommand(t *testing.T) {
	admin, bob := newStudio(t)
	ann := admin.AsUser(60002, 60002, crew)
	wantSilent(t, bob.Sh("cd show/ts2; mkdir -m 700 mine; mkdir mine/secret-place; touch mine/secret; cd mine/secret-place; rm ../secret ../../notes.txt"))
	if learnt := ann.Sh(everythingVisible).Stdout; strings.Contains(learnt, "secret") || !strings.Contains(learnt, "notes.txt") {
		t.Errorf("the colleague learns:\n%s", learnt)
	}
	bob.Run("rmguard", "trash", "list").Want(t, 0, "rm ../secret ../../notes.txt", "mine/secret-place")
	ann.Run("rmguard", "undo", operations(t, ann)[0].ID).Want(t, 1, "Restored only 1 file", "closed to you; ask 60001")
	bob.Run("rmguard", "undo").Want(t, 0, "Restored 1 file")
}

func TestAFolderThatIsClosedLaterIsLeftOutOfListings(t *testing.T) {
	admin, bob := newStudio(t)
	ann := admin.AsUser(60002, 60002, crew)
	wantSilent(t, bob.Run("rm", "show/ts2/chars/hero/rig.ma"))
	admin.Sh("chown 60001 show/ts2/chars; chmod 700 show/ts2/chars").Want(t, 0)
	if r := ann.Sh("rmguard trash list; rmguard trash find '*' || true").Want(t, 0, "closed to you"); strings.Contains(r.Stdout, "rig") {
		t.Errorf("got %+v", r)
	}
}

func TestABinThatChmodHasOpenedTakesNothingMore(t *testing.T) {
	admin, bob := newStudio(t)
	wantSilent(t, bob.Sh("cd show/ts2; mkdir -m 700 mine; touch mine/old mine/secret; rm mine/old"))
	admin.Sh("chmod -R a+rX show/.rmguard/trash.*").Want(t, 0)
	wantSilent(t, bob.Run("rm", "show/ts2/mine/secret"))
	if learnt := admin.AsUser(60002, 60002, crew).Sh(everythingVisible).Stdout; strings.Contains(learnt, "secret") {
		t.Errorf("the colleague learns:\n%s", learnt)
	}
}

func TestAColleaguesUnguardedRmDoesNotReachTheTrash(t *testing.T) {
	admin, bob := newStudio(t)
	wantSilent(t, bob.Run("rm", "-r", "show/ts2/chars"))
	admin.AsUser(60002, 60002, crew).Sh("/bin/rm -rf show/.rmguard || find show/.rmguard -delete").Want(t, 1)
	bob.Run("rmguard", "undo").Want(t, 0, "Restored 2 files")
}

func TestAnEditedRecordCannotSteerAColleague(t *testing.T) {
	const bin = `cd show/.rmguard/trash.60001/*/in; ` + dropSums + "; "
	redirect := func(to string) string {
		return bin + `sed -i "s|\"path\":\"ts2/chars\"|\"path\":\"` + to + `\"|" record.jsonl`
	}
	step := func(line string) string {
		return bin + `echo "` + strings.ReplaceAll(line, `"`, `\"`) + `" >> record.jsonl`
	}
	const plan = `"was":{"inode":$(stat -c %i $DIR/show/ts2/anns/plan),"mode":33188}`
	for name, edit := range map[string]string{
		"into her folder":        redirect("ts2/anns/planted"),
		"into a new one in that": redirect("ts2/anns/new/planted"),
		"beyond a closed one":    redirect("ts2/anns/closed/open/planted"),
		"merged with her folder": redirect("ts2/anns"),
		"through a link":         `ln -s anns show/ts2/way; ` + redirect("ts2/way/planted"),
		"a move out of it":       step(`{"n":9,"kind":"move","path":"ts2/loot","to":"ts2/anns/plan",` + plan + `}`),
		"a copy out of it":       step(`{"n":9,"kind":"copy","path":"ts2/loot","to":"ts2/anns/plan"}`),
		"an exchange with it":    step(`{"n":9,"kind":"exchange","path":"ts2/notes.txt","to":"ts2/anns/plan",` + plan + `}`),
		"a folder in it":         step(`{"n":9,"kind":"folder","path":"ts2/anns/planted","was":{"mode":16895}}`),
		"a mode for it":          redirect("ts2/anns/planted") + `; echo '{"folder":"ts2/anns","access":{"inode":1,"mode":16832,"uid":60002,"gid":60100}}' >> record.jsonl`,
	} {
		t.Run(name, func(t *testing.T) {
			admin, bob := newStudio(t)
			ann := admin.AsUser(60002, 60002, crew)
			ann.Sh("cd show/ts2; umask 022; mkdir -p anns/closed/open; echo plan > anns/plan; chmod 777 anns/closed/open; chmod 700 anns/closed").Want(t, 0)
			before := testenv.Snapshot(t, admin.Path("show/ts2/anns"))
			wantSilent(t, bob.Run("rm", "-r", "show/ts2/chars"))
			id := operations(t, ann)[0].ID
			bob.Sh(edit).Want(t, 0)
			ann.Run("rmguard", "undo", id).Want(t, 1, "cannot restore")
			ann.Sh("rmguard restore show/ts2 || rmguard trash restore " + id + " || rmguard undo --since 1h show")
			testenv.WantTree(t, admin.Path("show/ts2/anns"), before)
			wantGone(t, admin, "show/ts2/loot")
		})
	}
}

func TestAColleagueCannotSteerAnUndoOrAPurgeThroughTheHeldFiles(t *testing.T) {
	const files = `cd "$(echo show/.rmguard/trash.60001/*)/in/files"; held=$(echo *.1); `
	for name, c := range map[string]struct {
		edit string
		undo int
	}{
		"a link for the item":    {files + `/bin/rm -r $held; ln -s "$DIR/show/ts2/carls" $held`, 1},
		"a link in the item":     {files + `ln -s "$DIR/show/ts2/carls" $held/link`, 0},
		"a note that it is back": {files + `touch $held.taken-2-99-0`, 0},
	} {
		for _, then := range []string{"undo", "purge"} {
			t.Run(name+", "+then, func(t *testing.T) {
				admin, bob := newStudio(t, "keep: 1s")
				admin.Sh("cd show/ts2; mkdir carls; touch carls/work; chown -R 60003 carls").Want(t, 0)
				wantSilent(t, bob.Run("rm", "-r", "show/ts2/chars"))
				admin.AsUser(60002, 60002, crew).Sh(c.edit).Want(t, 0)
				if then == "undo" {
					bob.Run("rmguard", "undo").Want(t, c.undo)
					if admin.Exists("show/ts2/chars") != (c.undo == 0) {
						t.Error("the wrong file came back, or the right one did not")
					}
				} else {
					time.Sleep(time.Second)
					admin.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 1")
				}
				wantContent(t, admin, "show/ts2/carls/work", "")
			})
		}
	}
}

func TestRootsPurgeDeletesNothingThatWasMovedIntoTheTrashPastItsOwner(t *testing.T) {
	for _, into := range []string{"$held", "$held/.rmguard", "$held/.rmguard/log"} {
		t.Run(into, func(t *testing.T) {
			admin, bob := newStudio(t, "keep: 1s")
			admin.Sh("cd show/ts2; mkdir -p carls/private; touch carls/private/work; chown -R 60003 carls; chmod 775 carls; chmod 700 carls/private").Want(t, 0)
			wantSilent(t, bob.Run("rm", "-r", "show/ts2/chars"))
			bob.Sh(fmt.Sprintf(`held=$(echo show/.rmguard/trash.60001/*/in/files/*.1); mkdir -p %s; chmod +t %[1]s || true; /bin/mv show/ts2/carls %[1]s`, into)).Want(t, 0)
			time.Sleep(time.Second)
			refusal := admin.Run("rmguard", "trash", "purge").Want(t, 1, "owner could not delete")
			admin.Sh("find show -name work | grep .").Want(t, 0)
			admin.Sh(advice(t, refusal, "finish with")).Want(t, 0, "Purged 1")
		})
	}
}

func TestAFaultInAColleaguesRestoreLosesNothing(t *testing.T) {
	testenv.NeedRoot(t)
	for _, command := range []string{"undo", "restore"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			atEachStep(t, func(t *testing.T, admin, faulty *testenv.Env) {
				admin.Sh("chgrp -R 60100 show; chmod -R g+w show; find show -type d -exec chmod g+s {} +").Want(t, 0)
				bob := admin.AsUser(60001, 60001, crew)
				wantSilent(t, bob.Run("rm", "-r", "show/ts2/chars", "show/ts2/notes.txt"))
				args := []string{"restore", "show/ts2/chars/hero/rig.ma", "show/ts2/notes.txt"}
				if command == "undo" {
					args = []string{"undo", operations(t, bob)[0].ID}
				}
				faulty.AsUser(60002, 60002, crew).Run("rmguard", args...)
				undoAll(t, bob)
				for _, rel := range []string{"chars/hero/rig.ma", "chars/hero/skin.tx", "notes.txt"} {
					wantContent(t, admin, "show/ts2/"+rel, "the content of "+rel)
				}
			})
		})
	}
}

func TestAPurgeClaimsNothingThatAColleagueHasRestored(t *testing.T) {
	admin, bob := newStudio(t)
	wantSilent(t, bob.Run("rm", "show/ts2/notes.txt"))
	id := operations(t, bob)[0].ID
	admin.AsUser(60002, 60002, crew).Run("rmguard", "restore", "show/ts2/notes.txt").Want(t, 0)
	admin.Run("rmguard", "trash", "purge", "--all").Want(t, 0, "Purged 0")
	bob.Run("rmguard", "undo", id).Want(t, 0, "already been undone, by 60002")
	wantSilent(t, admin.Sh("find show -name 'trash.*'"))
}

func TestOperandsThatWereNotRemovedStayPrivate(t *testing.T) {
	for _, command := range []string{"rm b mine/secret || true", "rm -f b mine/no/secret", "rm -f b ~/secret", "cd mine; rm -f ../b secret-too", "ln -s mine l; rm -f b l/secret-too"} {
		t.Run(command, func(t *testing.T) {
			admin, bob := newStudio(t)
			bob.Sh("chmod 700 ~; cd show/ts2; mkdir -m 700 mine; mkdir mine/secret; touch b; "+command).Want(t, 0)
			if learnt := admin.AsUser(60002, 60002, crew).Sh(everythingVisible).Stdout; strings.Contains(learnt, "secret") || !strings.Contains(learnt, "ts2/b") {
				t.Errorf("the colleague learns:\n%s", learnt)
			}
			bob.Run("rmguard", "trash", "list").Want(t, 0, "secret")
		})
	}
}

func TestSetupClosesWhatCameFromAFolderThatWasClosedLater(t *testing.T) {
	testenv.Need(t, "setfacl")
	for closing, shutOut := range map[string][]uint32{"chmod o= show/ts2": {60004}, "setfacl -m u:60003:- show/ts2/chars": {60003, crew}} {
		t.Run(closing, func(t *testing.T) {
			admin, bob := newStudio(t)
			const read, check = "cat show/.rmguard/trash.60001/$(ls show/.rmguard/trash.60001)/in/files/*", "rmguard doctor --skip shell,sudo,policy"
			wantSilent(t, bob.Run("rm", "show/ts2/chars/hero/rig.ma"))
			outsider := admin.AsUser(shutOut[0], shutOut...)
			admin.Sh(closing+"; "+check).Want(t, 0, "since been shut out", "rmguard trash setup")
			outsider.Sh(read).Want(t, 0)
			admin.Run("rmguard", "trash", "setup").Want(t, 0, "closed what")
			outsider.Sh(read).Want(t, 1)
			if r := admin.Sh(check); strings.Contains(r.Stdout, "shut out") {
				t.Errorf("got %+v", r)
			}
			admin.AsUser(60002, 60002, crew).Run("rmguard", "restore", "show/ts2/chars/hero/rig.ma").Want(t, 0)
		})
	}
}

func TestADryRunForeseesWhatOnlyTheOwnerCanMove(t *testing.T) {
	for want, script := range map[string]string{
		"those who may write in it": "mkdir -m 755 d d/props; chmod 775 d; touch d/props/a; rm -r d/props",
		"could not have moved it":   "mkdir -m 1777 d; touch d/props; rm d/props",
	} {
		t.Run(want, func(t *testing.T) {
			admin, bob := newStudio(t)
			ann := admin.AsUser(60002, 60002, crew).In("show/ts2")
			wantSilent(t, bob.In("show/ts2").Sh(script))
			id := operations(t, ann)[0].ID
			for _, args := range []string{"restore -n d/props", "restore d/props", "undo -n " + id, "undo " + id} {
				ann.Sh("rmguard "+args).Want(t, 1, want, "ask 60001")
			}
			ann.Sh("rmguard restore --to ~/out d/props").Want(t, 0, "Restored 1 file")
		})
	}
}

func TestOnAFullDiskTheOwnerIsPointedToTheHiddenFile(t *testing.T) {
	admin, _ := newStudio(t)
	admin.Write("show/ts2/.rmguard-kept-261229-150000-aaaaaa-1-props/lamp.ma", "lamp")
	admin.AsUser(60002, 60002, crew).Run("rmguard", "restore", "show/ts2/props/lamp.ma").Want(t, 1, "full disk", "aaaaaa-1-props")
}

func TestAFaultInAFirstRemovalDoesNotCloseTheLaterOnes(t *testing.T) {
	testenv.NeedRoot(t)
	atEachStep(t, func(t *testing.T, admin, faulty *testenv.Env) {
		admin.Sh("chgrp -R 60100 show; chmod -R g+w show; find show -type d -exec chmod g+s {} +").Want(t, 0)
		faulty.AsUser(60001, 60001, crew).Run("rm", "show/ts2/chars/hero/rig.ma")
		wantSilent(t, admin.AsUser(60001, 60001, crew).Run("rm", "show/ts2/notes.txt"))
		admin.AsUser(60002, 60002, crew).Run("rmguard", "trash", "find", "notes").Want(t, 0, "ts2/notes.txt")
	})
}

package guard_test

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const crew = 60100

// newShare makes a show that a group shares, and returns root and two of its members.
func newShare(t *testing.T, keys ...string) (admin, first, second *testenv.Env) {
	t.Helper()
	testenv.NeedRoot(t)
	e := newShow(t, append(keys, unattended)...)
	e.Sh("chgrp -R 60100 show/ts2; chmod -R g+w show/ts2; find show/ts2 -type d -exec chmod g+s {} +").Want(t, 0)
	return e, e.AsUser(60001, 60001, crew), e.AsUser(60002, 60002, crew)
}

func TestAnAdminUndoesAColleaguesOperationFromAnotherMachine(t *testing.T) {
	admin, first, second := newShare(t)
	before := testenv.Snapshot(t, admin.Path("show"))
	wantSilent(t, first.Sh("cd show/ts2; rm -rf *"))
	id := operations(t, admin)[0].ID
	second.Run("rmguard", "trash", "purge", id).Want(t, 1, "only they or root")

	// Another machine mounts the share elsewhere, and has no memory of the command.
	admin.Sh("/bin/mv show mounted").Want(t, 0)
	admin.Policy("version: 1\nprotect:\n  - path: $DIR/mounted/*\n")
	admin.Run("rmguard", "undo", id).Want(t, 0)
	testenv.WantTree(t, admin.Path("mounted"), before)
}

func TestAClosedTopSendsFilesToTheNearestStore(t *testing.T) {
	admin, first, _ := newShare(t)
	admin.Sh("chmod 755 show/ts2").Want(t, 0)
	before := testenv.Snapshot(t, admin.Dir)
	first.Run("rm", "-rf", "show/ts2").Want(t, 1, "cannot remove 'show/ts2/notes.txt': Permission denied")
	wantGone(t, admin, "show/ts2/chars/hero", "show/ts2/shots/010")
	admin.Run("rmguard", "undo", operations(t, admin)[0].ID).Want(t, 0)
	testenv.WantTree(t, admin.Dir, before)
}

func TestItTakesOnlyWhatRmCould(t *testing.T) {
	admin, first, second := newShare(t)
	second.Sh(`cd show/ts2/chars; umask 022; mkdir theirs hollow; touch theirs/f; mkdir -m 1777 sticky; touch sticky/f`).Want(t, 0)
	before := testenv.Snapshot(t, admin.Dir)
	first.Run("rm", "-rf", "show/ts2/chars").Want(t, 1,
		"cannot remove 'show/ts2/chars/theirs/f': Permission denied", "cannot remove 'show/ts2/chars/sticky/f': Operation not permitted")
	wantGone(t, admin, "show/ts2/chars/hero", "show/ts2/chars/hollow")
	wantContent(t, admin, "show/ts2/chars/theirs/f", "")
	first.Run("rmguard", "undo").Want(t, 0)
	testenv.WantTree(t, admin.Dir, before)
}

func TestAColleaguesFileIsKeptWhenOverwritten(t *testing.T) {
	admin, first, second := newShare(t)
	second.Sh("umask 077; echo private > show/ts2/theirs").Want(t, 0)
	before := testenv.Snapshot(t, admin.Dir)
	wantSilent(t, first.Run("mv", "show/ts2/notes.txt", "show/ts2/theirs"))
	first.Run("rmguard", "undo").Want(t, 0)
	testenv.WantTree(t, admin.Dir, before)
}

func TestAnEditedStoreCannotSteerRoot(t *testing.T) {
	const op = `cd show/ts2/.rmguard/trash.60001/*/in; ` + dropSums + "; "
	for name, edit := range map[string]string{
		"a path that climbs out": op + `sed -i 's|"path":"chars"|"path":"../../outside/planted"|' record.jsonl`,
		"an absolute path":       op + `sed -i "s|\"path\":\"chars\"|\"path\":\"$DIR/outside/planted\"|" record.jsonl`,
		"a link on the way":      `ln -s "$DIR/outside" show/ts2/way; ` + op + `sed -i 's|"path":"chars"|"path":"way/planted"|' record.jsonl`,
		"a link where it was":    `ln -s "$DIR/outside" show/ts2/chars`,
		"a move from outside":    op + `echo "{\"n\":9,\"kind\":\"copy\",\"path\":\"loot\",\"to\":\"$DIR/outside/1\"}" >> record.jsonl`,
		"files is a link":        op + `/bin/rm -r files; ln -s "$DIR/outside" files`,
		"the item is a link":     op + `held=$(echo files/*.1); /bin/rm -r $held; ln -s "$DIR/outside" $held`,
		"the bin is a link":      `cd show/ts2/.rmguard/trash.60001; bin=$(ls); /bin/rm -r $bin; ln -s "$DIR/outside" $bin`,
		"the record is a fifo":   op + `unlink record.jsonl; mkfifo record.jsonl`,
		"it claims to be root's": op + `sed -i 's|"uid":60001|"uid":0|; s|"path":"chars"|"path":"../../outside/planted"|' record.jsonl`,
	} {
		t.Run(name, func(t *testing.T) {
			admin, first, _ := newShare(t, "keep: 1s")
			admin.Write("outside/1", "root's")
			admin.Write("outside/in/files/1", "root's")
			admin.Sh("chmod 600 outside/1").Want(t, 0)
			before := testenv.Snapshot(t, admin.Path("outside"))
			wantSilent(t, first.Run("rm", "-r", "show/ts2/chars"))
			id := operations(t, admin)[0].ID
			first.Sh(edit).Want(t, 0)
			admin.Run("rmguard", "undo", id)
			time.Sleep(time.Second)
			admin.Run("rmguard", "trash", "purge")
			testenv.WantTree(t, admin.Path("outside"), before)
			wantGone(t, admin, "show/ts2/loot")
		})
	}
}

func TestASquattedStoreIsPassedOver(t *testing.T) {
	for _, squat := range []string{`ln -s "$DIR/open" .rmguard`, "touch .rmguard", "mkdir -m 700 .rmguard", "mkdir -m 777 .rmguard .rmguard/trash.60001"} {
		t.Run(squat, func(t *testing.T) {
			admin, first, second := newShare(t)
			admin.Sh("mkdir -m 777 open").Want(t, 0)
			second.In("show/ts2").Sh(squat).Want(t, 0)
			before := testenv.Snapshot(t, admin.Dir)
			wantSilent(t, first.Run("rm", "-r", "show/ts2/chars"))
			if found := second.Sh("find . -name rig.ma 2>/dev/null || true").Stdout; found != "" {
				t.Errorf("the squatter can reach %s", found)
			}
			first.Run("rmguard", "undo").Want(t, 0)
			testenv.WantTree(t, admin.Dir, before)
		})
	}
}

func TestTwoPeopleAtOnce(t *testing.T) {
	admin, first, second := newShare(t)
	before := testenv.Snapshot(t, admin.Dir)
	together := func(script string) {
		var group sync.WaitGroup
		for _, e := range []*testenv.Env{first, second} {
			group.Go(func() {
				if r := e.Sh(script); r.Code != 0 && !strings.Contains(r.Stderr, "nothing to undo") {
					t.Errorf("%s: %+v", script, r)
				}
			})
		}
		group.Wait()
	}
	for range 10 {
		together("cd show/ts2; rm -rf chars shots notes.txt tmp")
		wantGone(t, admin, "show/ts2/chars", "show/ts2/shots", "show/ts2/notes.txt")
		together("rmguard undo")
		testenv.WantTree(t, admin.Dir, before)
	}
}

// inNamespace runs script with the functions save and same, which compare the show before and after.
func inNamespace(t *testing.T, e *testenv.Env, script string) testenv.Result {
	t.Helper()
	return e.Namespace(`list() { find show -name '.rmguard*' -prune -o -type d -printf '%p %m %U\n' -o -printf '%p %m %U %n %s %T@\n' | sort; }
save() { before=$(list); }
same() { [ "$before" = "$(list)" ] || { echo "$before"; echo differs from; list; exit 9; }; }
`+script).Want(t, 0)
}

func TestAFullFileSystem(t *testing.T) {
	for name, fill := range map[string]string{
		"no blocks": "cat /dev/zero > show/filler || true",
		"no inodes": "i=0; while touch show/ts2/tmp/$i; do i=$((i+1)); done",
	} {
		t.Run(name, func(t *testing.T) {
			inNamespace(t, newShow(t, unattended), `/bin/mv show disk; mkdir show; mount -t tmpfs -o size=256k,nr_inodes=64 none show; cp -a disk/. show
`+fill+`
save; rm -r show/ts2/chars; [ ! -e show/ts2/chars ]; rmguard undo; same
mv show/ts2/notes.txt show/ts2/chars/hero/rig.ma; rmguard undo; same
rm -r show/ts2/chars; rmguard trash purge --all; [ -z "$(find show -name rig.ma)" ]; touch show/room; echo some > show/room`)
		})
	}
}

func TestMountsInsideTheTree(t *testing.T) {
	inNamespace(t, newShow(t, unattended), `mkdir -p show/ts2/chars/bound show/ts2/shots/cache elsewhere; touch elsewhere/f
mount --bind elsewhere show/ts2/chars/bound; mount -t tmpfs none show/ts2/shots/cache; touch show/ts2/shots/cache/f
save; if rm -rf show/ts2; then exit 8; fi
[ ! -e elsewhere/f ] && [ ! -e show/ts2/shots/cache/f ] && [ ! -e show/ts2/chars/hero ] && mountpoint -q show/ts2/shots/cache
rmguard undo; same
if rm -rf --one-file-system show/ts2/shots; then exit 8; fi
[ -e show/ts2/shots/cache/f ]; rmguard undo; same`).Want(t, 0, "Device or resource busy", "on a different device")
}

func TestPurgeCrossesNoMount(t *testing.T) {
	e := newShow(t, inside, unattended)
	inNamespace(t, e, `rm -r show/ts2/chars; mount --bind free show/ts2/.rmguard/trash.0/*/in/files/*.1/hero
if rmguard trash purge --all; then exit 8; fi
umount show/ts2/.rmguard/trash.0/*/in/files/*.1/hero; rmguard trash purge`).Want(t, 0, "another file system is mounted", "Purged 1")
	wantContent(t, e, "free/file", "free")
}

func TestMovesAcrossFileSystems(t *testing.T) {
	inNamespace(t, newShow(t, unattended), `mkdir far; mount -t tmpfs -o size=64k none far; echo old > far/notes.txt; ln show/ts2/chars/hero/rig.ma show/ts2/chars/twin
save; mv show/ts2/chars show/ts2/notes.txt far; [ ! -e show/ts2/chars ]; rmguard undo; same
[ "$(ls far)" = notes.txt ] && [ "$(cat far/notes.txt)" = old ]
head -c 200000 /dev/urandom > show/ts2/big; save
if mv show/ts2/big far/notes.txt; then exit 8; fi
rmguard undo; same; [ "$(cat far/notes.txt)" = old ]
mv far/notes.txt show/ts2/notes.txt; rmguard undo; same; [ "$(cat far/notes.txt)" = old ]
rm -r show/ts2/chars; rmguard trash restore --to far/copy "$(rmguard trash list | sed -n '2s/ .*//p')"
[ -e far/copy/chars/hero/rig.ma ]; rmguard undo; same`).Want(t, 0, "No space left")
}

func TestFileSystemsWithLesserRenames(t *testing.T) {
	for name, mount := range map[string]string{
		"fuse":    "bindfs -o attr_timeout=0 disk show; trap 'umount -l show' EXIT",
		"overlay": "mkdir layers; mount -t tmpfs none layers; mkdir layers/up layers/work; mount -t overlay -o lowerdir=disk,upperdir=layers/up,workdir=layers/work,redirect_dir=off none show",
	} {
		t.Run(name, func(t *testing.T) {
			if testenv.NeedRoot(t); name == "fuse" {
				testenv.Need(t, "bindfs")
				if _, err := os.Stat("/dev/fuse"); err != nil {
					testenv.Unavailable(t, "no FUSE device")
				}
			}
			inNamespace(t, newShow(t, unattended), "/bin/mv show disk; mkdir show; "+mount+`
save; rm -r show/ts2/*; [ -z "$(ls show/ts2)" ]; rmguard undo; same
mv show/ts2/notes.txt show/ts2/chars/hero/rig.ma; rmguard undo; same`)
		})
	}
}

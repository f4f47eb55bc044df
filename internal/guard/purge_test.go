package guard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestAPurgeTakesOnlyWhatIsNamed(t *testing.T) {
	for path, c := range map[string]struct {
		purged string
		gone   []string
	}{
		"show/ts2/chars":             {"part of 1 operation: 2 files", []string{"chars", "chars/hero", "chars/hero/rig.ma", "chars/hero/skin.tx"}},
		"show/ts2/chars/hero/":       {"part of 1 operation: 2 files", []string{"chars/hero", "chars/hero/rig.ma", "chars/hero/skin.tx"}},
		"show/ts2/chars/hero/rig.ma": {"part of 1 operation: 1 file", []string{"chars/hero/rig.ma"}},
		"show/ts2/chars/heor":        {"holds nothing from", nil},
		"show/ts2/notes.txt/x":       {"holds nothing from", nil},
		"show/ts2/char":              {"holds nothing from", nil},
		"show/ts3":                   {"part of 1 operation: 1 file", nil},
	} {
		t.Run(path, func(t *testing.T) {
			e := newShow(t, watching)
			e.Write("show/ts3/f", "")
			e = e.Unprivileged()
			want := testenv.Snapshot(t, e.Path("show/ts2"))
			wantSilent(t, e.Sh("rm -r show/ts2/* show/ts3/f"))
			e.Run("rmguard", "trash", "purge", "--all", path).Want(t, 0, c.purged)
			left := int64(len(want))
			for _, rel := range c.gone {
				delete(want, rel)
			}
			wantTrashed(t, e, "show", "chars/hero/rig.ma", 1-min(1, int(left)-len(want)))
			e.Run("rmguard", "undo").Want(t, 0)
			testenv.WantTree(t, e.Path("show/ts2"), want)
			wantSilent(t, e.Sh("find . -name record.jsonl"))
		})
	}
}

func TestAPurgeTakesABareNameAndFollowsNoLink(t *testing.T) {
	e := newShow(t, watching)
	wantSilent(t, e.Sh(`ln -s "$DIR/free" show/ts2/chars/out; rm -r show/ts2/chars show/ts2/shots`))
	e.In("show/ts2").Run("rmguard", "trash", "purge", "--all", "chars/out/file").Want(t, 0, "Purged 0")
	e.In("show/ts2").Run("rmguard", "trash", "purge", "--all", "--json", "shots").Want(t, 0, `"files": 1,`, `"remains": true`)
	wantContent(t, e, "free/file", "free")
	e.In("show/ts2").Run("rmguard", "trash", "purge", "--all", ".").Want(t, 0, "Purged 1 operation: 3 files")
}

func TestAPurgesPreviewShowsRealNames(t *testing.T) {
	e := newShow(t, unattended)
	wantSilent(t, e.Sh("rm -r show/ts2/chars show/ts2/notes.txt show/ts2/shots"))
	protect(e)
	out := e.Start("rmguard", "trash", "purge", "--all", "show/ts2/notes.txt", "show/ts2/chars/hero").Confirm("purge").Wait().
		Want(t, 0, "  chars/hero/ ", "  notes.txt ", "3 files").Stdout
	if strings.Contains(out, "shots") || strings.Contains(out, ".rmguard") {
		t.Errorf("the preview shows:\n%s", out)
	}
}

func TestAFaultInAPartialPurgeLeavesNoHalfFolder(t *testing.T) {
	atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
		wantSilent(t, e.Sh("rm -r show/ts2/chars show/ts2/notes.txt"))
		faulty.Run("rmguard", "trash", "purge", "--all", "show/ts2/chars/hero")
		e.Run("rmguard", "trash", "purge").Want(t, 0)
		held := e.Sh("find show -name rig.ma -o -name skin.tx").Stdout
		e.Run("rmguard", "undo").Want(t, 0)
		wantContent(t, e, "show/ts2/notes.txt", "the content of notes.txt")
		if back := e.Sh("find show/ts2/chars -type f").Stdout; strings.Count(back, "\n") != strings.Count(held, "\n") || strings.Count(back, "\n") == 1 {
			t.Errorf("held %q, and gave back %q", held, back)
		}
	})
}

func TestAPurgeThatComesTooLateClaimsNothing(t *testing.T) {
	for rival, want := range map[string]string{"undo": "Purged 0 operations: 0 files", "trash restore $ID show/ts2/chars": "Purged 1 operation: 1 file"} {
		t.Run(rival, func(t *testing.T) {
			e := newShow(t, unattended)
			wantSilent(t, e.Sh("rm -r show/ts2/chars show/ts2/notes.txt"))
			protect(e)
			e.Setenv("ID", operations(t, e)[0].ID)
			p := e.Start("rmguard", "trash", "purge", "--all")
			p.Expect("At stake")
			e.Sh("rmguard "+rival).Want(t, 0)
			p.Confirm("purge").Wait().Want(t, 0, want)
			for _, event := range events(t, e) {
				if event.Outcome == "purged" && (rival == "undo" || event.Files != 1) {
					t.Errorf("logged %+v", event)
				}
			}
		})
	}
}

func TestAPurgeFindsAHiddenFileWhoseFolderHasMoved(t *testing.T) {
	const full = `/bin/mv show disk; mkdir show; mount -t tmpfs -o size=256k none show; cp -a disk/. show; cd show/ts2; mkdir ../.attic
cat /dev/zero > shots/010/big.exr || true; rm shots/010/big.exr
`
	const freed = `; [ -z "$(find "$DIR/show" -name '.rmguard-kept-*')" ]; head -c 100000 /dev/zero > "$DIR/show/room"`
	for _, since := range []string{"mv shots/010 shots/v2", "mv shots takes; mv takes chars/hero", "/bin/mv shots chars/hero", "cd ..; /bin/mv ts2 .attic", "rm -r shots"} {
		t.Run(since, func(t *testing.T) {
			inNamespace(t, newShow(t, watching), full+since+"; rmguard trash purge --all"+freed).Want(t, 0, " kB\n")
		})
	}
	for _, what := range []string{"--all", "$(rmguard trash list | tail -n 1 | cut -d' ' -f1)"} {
		t.Run("out of reach", func(t *testing.T) {
			inNamespace(t, newShow(t, watching), full+`/bin/mv shots "$DIR/away"
if rmguard trash purge `+what+`; then exit 8; fi
/bin/mv "$DIR/away" shots; rmguard trash purge`+freed).Want(t, 0, "its space is not free", "Purged 0 operations: 0 files", "Purged 1 operation: 1 file")
		})
	}
}

// Whichever byte is wrong, undo gives all back or says that it did not, and loses nothing.
func TestOneBadByteInARecord(t *testing.T) {
	script := "rm -r show/ts2/chars show/ts2/shots/010; mv show/ts2/notes.txt show/ts2/tmp/junk"
	for _, command := range strings.Split(script, "; ") {
		for at := 5; at < 1700; at += 29 {
			t.Run(fmt.Sprint(command[:2], at), func(t *testing.T) {
				e := newShow(t, inside, watching)
				before := testenv.Snapshot(t, e.Dir)
				wantSilent(t, e.Sh(command))
				id := operations(t, e)[0].ID
				e.Sh(fmt.Sprintf(`cd show/ts2/.rmguard/*/*/in; [ %d -ge $(wc -c < record.jsonl) ] || printf '\%o' | dd of=record.jsonl bs=1 seek=%[1]d conv=notrunc status=none`,
					at, "x7\"\n\x00\xff"[at%6])).Want(t, 0)
				if e.Run("rmguard", "undo", id).Code == 0 {
					testenv.WantTree(t, e.Dir, before)
					return
				}
				e.Run("rmguard", "trash", "restore", "--to", "saved", id)
				if found := e.Sh("grep -r --exclude-dir=.rmguard -h ^the . | wc -l").Stdout; found != "5\n" {
					t.Errorf("%s files are left", found)
				}
			})
		}
	}
}

func TestADamagedNoteOnAFolderDoesNotCloseIt(t *testing.T) {
	e := newShow(t, inside, watching)
	before := testenv.Snapshot(t, e.Dir)
	e.Sh(`rm -r show/ts2/shots/010; sed -i '/^{"folder"/s/"mode"/"mxde"/' show/ts2/.rmguard/*/*/in/record.jsonl; rmguard undo`).Want(t, 0)
	testenv.WantTree(t, e.Dir, before)
}

func TestADamagedRecordIsReportedAndCanBePurged(t *testing.T) {
	for name, damage := range map[string]string{
		"a bad line": `sed -i '/"n":1,/s/"path":/"path"!/' record.jsonl`, "empty": ": > record.jsonl", "gone": "unlink record.jsonl",
		"no date": `sed -i 's/"expires"/"expirez"/' record.jsonl`,
	} {
		t.Run(name, func(t *testing.T) {
			eachRecordForm(t, func(t *testing.T, reduce string) {
				e := newShow(t, inside, watching).Unprivileged()
				wantSilent(t, e.Sh("rm -r show/ts2/chars; "+reduce))
				id := operations(t, e)[0].ID
				e.Sh("cd $(dirname $(find show -name record.jsonl)); "+damage).Want(t, 0)
				e.Run("rmguard", "doctor", "--skip", "shell,sudo,policy").Want(t, 1, "damaged", id)
				e.Run("rmguard", "trash", "purge").Want(t, 1, "damaged", "Purged 0")
				if name != "no date" {
					e.Run("rmguard", "undo", id).Want(t, 1, "damaged")
				}
				e.Run("rmguard", "trash", "purge", id).Want(t, 0, "Purged 1 operation: 2 files")
				e.Run("rmguard", "doctor", "--skip", "shell,sudo,policy").Want(t, 0)
			})
		})
	}
}

func TestADamagedRecordOfAMoveStopsABareUndo(t *testing.T) {
	eachRecordForm(t, func(t *testing.T, reduce string) {
		e := newShow(t, inside, watching)
		wantSilent(t, e.Sh("rm show/ts2/notes.txt; chmod 700 show/ts2/chars; mv show/ts2/chars/hero show/ts2/chars/star; "+reduce))
		e.Sh(`: > "$(grep -rl --include record.jsonl chars/star show)"; rmguard undo`).Want(t, 1, "damaged")
		wantGone(t, e, "show/ts2/notes.txt")
	})
}

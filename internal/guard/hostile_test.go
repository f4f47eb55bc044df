package guard_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// everyCommand takes show/ts2/chars through check, rm, mv, undo and purge. It can start from any folder.
const everyCommand = `chars=$DIR/show/ts2/chars
rmguard check --json "rm -rf $chars" | grep -q "\"${verdict:-guarded}\""
rm -rf "$chars"; [ ! -e "$chars" ]; rmguard undo; [ -e "$chars" ]
mv "$chars" "$DIR/free"; [ ! -e "$chars" ]; rmguard undo; [ -e "$chars" ]
mv "$DIR/show/ts2/notes.txt" "$chars/hero/rig.ma"; rmguard undo
cp -a "$DIR/show/ts2/shots" "$DIR/show/ts2/copy"; rm -r "$DIR/show/ts2/copy"; rmguard trash purge --all
[ "$(rmguard trash list --json)" = "[]" ]
`

// deepen leaves the shell in a folder whose path is longer than PATH_MAX.
const deepen = `long=$(printf %0200d 0); for i in $(seq 25); do mkdir $long; cd -P $long; done; echo deep > f
`

func TestHostileSurroundings(t *testing.T) {
	for name, setUp := range map[string]string{
		"few descriptors":             "ulimit -n 32",
		"a deleted working directory": "mkdir gone; cd gone; rmdir ../gone; verdict=unknown",
		"a closed working directory":  "mkdir closed; cd closed; chmod 0 .; trap 'chmod 700 $DIR/closed; rmdir $DIR/closed' EXIT",
		"no HOME":                     "unset HOME",
		"a read-only HOME":            "chmod 500 $HOME",
		"a HOME that is a file":       "HOME=/dev/null",
		"a strict umask":              "umask 777; cp() { (umask 22; command cp \"$@\"); }",
		"closed standard input":       "exec <&-",
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, unattended).Unprivileged() // for root, an account that is not in /etc/passwd
			before := testenv.Snapshot(t, e.Dir)
			e.Sh(setUp+"\n"+everyCommand).Want(t, 0)
			testenv.WantTree(t, e.Dir, before)

			protect(e)
			e.Sh(setUp+"\nrm -rf $DIR/show/ts2/chars").Want(t, 1, "no terminal")
			e.Start("sh", "-ec", setUp+"\nrm -rf $DIR/show/ts2/chars; rmguard undo").Confirm("chars").Wait().Want(t, 0, "2 files", "Restored 2")
			testenv.WantTree(t, e.Dir, before)
		})
	}
}

func TestAFullHome(t *testing.T) {
	e := newShow(t, "unattended: {users: [0], files: 1000}")
	inNamespace(t, e, `mount -t tmpfs -o size=4k,nr_inodes=2 none "$HOME"; cat /dev/zero > "$HOME/filler" || true
save; `+strings.Replace(everyCommand, "rmguard trash purge --all", "rmguard undo; /bin/rm -r show/ts2/copy", 1)+"same")
}

func TestClosedAndBrokenOutput(t *testing.T) {
	for _, output := range []string{">&- 2>&-", ">/dev/full", "| true"} {
		t.Run(output, func(t *testing.T) {
			if _, err := os.Stat("/dev/full"); err != nil && output == ">/dev/full" {
				testenv.Unavailable(t, "no /dev/full")
			}
			e := newShow(t, unattended)
			before := testenv.Snapshot(t, e.Dir)
			run := func(line string) { e.Sh("(sleep 0.05; " + line + ") " + output) }
			run("rm -rv show/ts2/chars")
			run("mv -v show/ts2/shots show/ts2/notes.txt free")
			wantGone(t, e, "show/ts2/chars", "show/ts2/notes.txt")
			run("rmguard undo")
			run("rmguard undo")
			testenv.WantTree(t, e.Dir, before)
			run("rm -r show/ts2/chars; rmguard trash purge --all")
			if log := events(t, e); len(log) != 6 || len(operations(t, e)) > 0 {
				t.Errorf("logged %+v", log)
			}
		})
	}
}

func TestDeeperThanPathMax(t *testing.T) {
	testenv.Need(t, "bash")
	t.Run("a tree", func(t *testing.T) {
		e := newShow(t, unattended)
		e.Run("bash", "-ec", "(cd show/ts2/chars; "+deepen+"); ulimit -n 32\n"+everyCommand).Want(t, 0, "Restored 3 files")
		e.Sh("yes | rm -ri show/ts2/chars 2>/dev/null; rmguard undo").Want(t, 0, "Restored 3 files")
		e.Sh("ulimit -n 32; rm -r show/ts2/chars; rmguard trash purge --all").Want(t, 0, "1 operation: 3 files")
	})
	t.Run("a working directory", func(t *testing.T) {
		e := newShow(t)
		enter := "cd show/ts2/chars; " + strings.Replace(deepen, "mkdir", "mkdir -p", 1)
		e.Run("bash", "-ec", enter+"rm f").Want(t, 1, "no terminal")
		e.Run("bash", "-ec", enter+"mv f g").Want(t, 1, "no terminal")
		e.Run("bash", "-ec", enter+"rmguard check --json 'rm *'").Want(t, 1, `"guarded"`)
		e.Start("bash", "-ec", enter+"rm f; rmguard undo; cat f").Confirm("f").Wait().Want(t, 0, "deep")
		protect(e, unattended)
		e.Run("bash", "-ec", enter+"echo old > g; mv f g; rmguard undo; cat f g; rm f g; rmguard trash purge --all").Want(t, 0, "deep\nold", "2 files")
	})
}

func TestAWideFolder(t *testing.T) {
	e := newShow(t, unattended)
	e.Sh("cd show/ts2/chars; seq 5000 | xargs touch").Want(t, 0)
	e.Run("rmguard", "check", "--json", "rm -r show/ts2/chars").Want(t, 1, "5002")
	e.Sh("rm -r show/ts2/chars/*; rmguard undo; rm -r show/ts2/chars; rmguard trash purge --all").Want(t, 0, "Restored 5,002 files", "1 operation: 5,002 files")
	e.Sh("cd show/ts2; (cd shots; seq 5000 | xargs touch); ln -s shots link; rm -rf link/; rmguard undo").Want(t, 0, "Restored 5,001 files")
}

func TestMoreTreesThanDescriptors(t *testing.T) {
	e := newShow(t, unattended)
	for i := range 60 {
		e.Write(fmt.Sprint("show/", i, "/f"), "")
	}
	before := testenv.Snapshot(t, e.Dir)
	e.Sh("ulimit -n 64; rm show/*/f; rmguard undo").Want(t, 0, "Restored 60 files")
	testenv.WantTree(t, e.Dir, before)
}

func TestUnreadableFolders(t *testing.T) {
	e := newShow(t, unattended).Unprivileged()
	e.Sh("cd show/ts2/chars; mkdir blind hollow; touch blind/f; chmod 0 blind hollow").Want(t, 0)
	e.Run("rmguard", "check", "--json", "rm -r show/ts2/chars").Want(t, 1, `"guarded"`)
	e.Sh("mv show/ts2/chars show/ts2/cast; rmguard undo").Want(t, 0)
	e.Run("rm", "-rf", "show/ts2/chars").Want(t, 1, "cannot remove 'show/ts2/chars/blind': Permission denied")
	wantGone(t, e, "show/ts2/chars/hero", "show/ts2/chars/hollow")
	e.Sh("rmguard undo; cd show/ts2/chars; chmod 700 blind hollow; ls blind/f hero/rig.ma").Want(t, 0)
}

func TestATreeThatChangesDuringTheScan(t *testing.T) {
	e := newShow(t, unattended)
	churn := e.Path("show/ts2/chars/churn")
	outside := testenv.Snapshot(t, e.Path("free"))
	testenv.Must(t, os.Mkdir(churn, 0o755))
	root, err := os.OpenRoot(churn) // which follows the folder into the trash and back
	testenv.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		for i := 0; ctx.Err() == nil; i++ {
			name := fmt.Sprint(i % 7)
			if _ = root.RemoveAll(name); i%2 == 0 {
				_ = root.Symlink(e.Path("free"), name)
			} else {
				_ = root.MkdirAll(name+"/a/b", 0o755)
			}
		}
		stopped <- root.Close()
	}()
	for range 5 {
		e.Run("rmguard", "check", "--json", "rm -r show/ts2/chars").Want(t, 1, `"guarded"`)
		e.Run("rm", "-rf", "show/ts2/chars")
		wantGone(t, e, "show/ts2/chars/hero")
		e.Run("rmguard", "undo")
		wantContent(t, e, "show/ts2/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
	}
	e.Sh("rm -rf show/ts2/chars; rmguard trash purge --all")
	stop()
	testenv.Must(t, <-stopped)
	e.Run("rmguard", "trash", "purge", "--all").Want(t, 0)
	testenv.WantTree(t, e.Path("free"), outside)
}

func TestABackgroundJobIsRefusedRatherThanStopped(t *testing.T) {
	testenv.Need(t, "bash")
	e := newShow(t)
	before := testenv.Snapshot(t, e.Dir)
	e.Start("bash", "-mc", "rm -rf show/ts2 & wait $!").Wait().Want(t, 1, "no terminal")
	testenv.WantTree(t, e.Dir, before)
	protect(e, unattended)
	e.Start("bash", "-mc", "stty tostop; rm -rf show/ts2 & wait $!").Wait().Want(t, 0)
	wantGone(t, e, "show/ts2")
}

func TestADroppedConnectionLeavesEveryFile(t *testing.T) {
	for name, script := range map[string]string{"plain": "exec rm -rf show/ts2", "under nohup": "trap '' HUP; exec rm -rf show/ts2"} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t)
			before := testenv.Snapshot(t, e.Dir)
			p := e.Start("sh", "-c", script)
			p.Expect("[y/N]")
			time.Sleep(400 * time.Millisecond)
			p.Send("y\r")
			p.Expect("to confirm")
			p.Send("ts2") // all but Enter
			testenv.Must(t, p.PTY.Close())
			if r := p.Wait(); r.Code == 0 {
				t.Errorf("it ended with %+v", r)
			}
			testenv.WantTree(t, e.Dir, before)
			if log := events(t, e); len(log) != 1 || log[0].Outcome != "cancelled" {
				t.Errorf("logged %+v", log)
			}
		})
	}
}

func TestFiftyCommandsAtOnce(t *testing.T) {
	e := newShow(t, unattended)
	for i := range 50 {
		e.Write(fmt.Sprint("show/ts2/many/", i, "/f"), fmt.Sprint(i))
	}
	before := testenv.Snapshot(t, e.Dir)
	const eachID = `rmguard trash list --each | tail -n +2 | cut -d' ' -f1 | xargs -P50 -n1 rmguard `
	wantSilent(t, e.Sh(`seq 0 49 | xargs -P50 -I{} sh -c 'case {} in *[05]) mv show/ts2/many/{} free ;; *) rm -r show/ts2/many/{} ;; esac'`))
	e.Sh(eachID+"undo").Want(t, 0)
	testenv.WantTree(t, e.Dir, before)
	if n := len(events(t, e)); n != 100 {
		t.Errorf("%d events were logged", n)
	}
	e.Sh("ls -d show/ts2/many/* | xargs -P50 -n1 rm -r; seq 5 | xargs -P5 -I{} rmguard trash purge --all").Want(t, 0)
	wantSilent(t, e.Sh("find show -name f"))
}

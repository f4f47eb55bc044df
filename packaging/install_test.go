package packaging_test

import (
	"debug/elf"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestInstalledFromACloneThatIsThenDeleted(t *testing.T) {
	e := builder(t)
	prefix := e.Home + "/" + awkward
	e.Setenv("PREFIX", prefix)
	e.Write(e.Home+"/.profile", "mine=1")
	before := contents(t, e.Home)

	e.Sh(`mkdir clone; cd "$SOURCE"; cp -R go.* install.sh cmd internal packaging parse policy prompt "$DIR/clone"`).Want(t, 0)
	e.Sh(`clone/install.sh --prefix "$PREFIX"`).Want(t, 0, "installed  "+prefix+"/bin/rmguard", "hooked     "+e.Home+"/.profile")
	installed := contents(t, e.Home)
	if again := e.Sh(`clone/install.sh --prefix="$PREFIX/"`).Want(t, 0, "unchanged"); strings.Contains(again.Stdout, "installed  ") {
		t.Errorf("a second run should change nothing:\n%s", again.Stdout)
	}
	wantContents(t, e.Home, installed)
	testenv.Must(t, os.RemoveAll(e.Path("clone")))

	wantGuarded(t, e, "bash", "-lc", "cd show && rm -r -f *")
	wantGuarded(t, e, "bash", "-lc", "mv show gone")
	if runtime.GOOS == "linux" {
		wantStaticAndStripped(t, prefix+"/bin/rmguard")
	}

	// A broken policy stops the guarded rm, and must not stop its removal.
	e.Policy("version: [")
	e.Setenv("PATH", prefix+"/libexec/rmguard:"+os.Getenv("PATH"))
	e.Sh(`"$PREFIX/share/rmguard/install.sh" --prefix "$PREFIX" --uninstall`).Want(t, 0, "removed")
	testenv.Must(t, os.RemoveAll(e.Home+"/.local")) // the log of the refusals
	wantContents(t, e.Home, before)
	e.Sh(`"$SOURCE/install.sh" --prefix "$PREFIX" --uninstall`).Want(t, 0, "installed nothing")
}

func wantStaticAndStripped(t *testing.T, path string) {
	t.Helper()
	binary, err := elf.Open(path)
	testenv.Must(t, err)
	for _, section := range []string{".interp", ".symtab"} {
		if binary.Section(section) != nil {
			t.Errorf("the binary has a %s section", section)
		}
	}
	testenv.Must(t, binary.Close())
}

func TestNoShellTouchesOnlyThePrefix(t *testing.T) {
	e := builder(t)
	e.Write("local/bin/other", "someone else's")
	e.Sh("mkdir local/share").Want(t, 0)
	home, prefix := contents(t, e.Home), contents(t, e.Path("local"))

	e.Sh(`umask 077; "$SOURCE/install.sh" --no-shell --prefix ./missing/../local`).Want(t, 0, e.Path("local/libexec/rmguard")+" first")
	wantContents(t, e.Home, home)
	if closed := e.Sh("find local ! -perm -004").Stdout; closed != "" {
		t.Errorf("others cannot read:\n%s", closed)
	}
	wantGuarded(t, e, e.Path("local/libexec/rmguard/rm"), "-rf", "show")
	e.Sh(`PATH=$DIR/local/libexec/rmguard; rmguard version`).Want(t, 0)

	e.Sh(`"$SOURCE/install.sh" --uninstall --prefix local`).Want(t, 0)
	wantContents(t, e.Path("local"), prefix)
}

func TestInstallRefusesBadUsage(t *testing.T) {
	e := bare(t)
	before := contents(t, e.Base)
	for args, message := range map[string]string{
		"--prefix":             "needs a folder",
		"--prefix=":            "needs a folder",
		"--prefix p --perfix":  "unknown argument: --perfix",
		"--prefix a:b":         "colon",
		"--prefix 'a\nb'":      "newline",
		"--prefix p uninstall": "unknown argument",
	} {
		e.Sh(`"$SOURCE/install.sh" `+args).Want(t, 2, message)
	}
	wantContents(t, e.Base, before)
}

func TestRootChangesEtcOnlyForASystemPrefix(t *testing.T) {
	testenv.Need(t, "zsh", "tcsh", "fish", "dpkg")
	e := builder(t)
	r := e.Namespace(overlays("/etc", "/opt", `"$GOCACHE"`)+everyShell+`
		etc() { (find /etc | sort; find /etc -type f -exec cksum {} + | sort) | cksum; }
		before=$(etc)

		"$SOURCE/install.sh" --prefix "$DIR/own"
		test "$(etc)" = "$before"
		every_shell own
		"$SOURCE/install.sh" --prefix "$DIR/own" --uninstall

		"$SOURCE/install.sh" --prefix /opt/rmguard-test
		test ! -e "$HOME/.bashrc"
		every_shell machine
		"$SOURCE/install.sh" --prefix /opt/rmguard-test --uninstall
		test "$(etc)" = "$before"
		test ! -e /opt/rmguard-test
	`).Want(t, 0, "hooked     /etc/profile.d/rmguard.sh")
	wantEveryShell(t, r, "own", e.Path("own/libexec/rmguard"))
	wantEveryShell(t, r, "machine", "/opt/rmguard-test/libexec/rmguard")
}

package policy

import (
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// say prints the verdict on each path, and what the first rule says of it.
const say = `say() { for p; do timeout -s KILL 20 rmguard policy explain "$p" | grep -E '^(free|guarded)|Because' | head -2 | sed "s|$DIR/||g; s/, for .*//; s/ (which.*//" | xargs; done; }
`

func wantLines(t *testing.T, r testenv.Result, lines ...string) {
	t.Helper()
	if want := strings.Join(lines, "\n") + "\n"; r.Want(t, 0).Stdout != want {
		t.Errorf("got:\n%s%s\nwant:\n%s", r.Stdout, r.Stderr, want)
	}
}

func TestRealBindMounts(t *testing.T) {
	e := testenv.New(t)
	e.Policy("version: 1\nprotect: [$DIR/show/ts2, $DIR/mounted]")
	wantLines(t, e.Namespace(say+`
		mkdir -p show/ts2/chars "junk/a view" part source mounted covered
		mount --bind show/ts2 "junk/a view"
		mount --bind show/ts2/chars part
		mount --bind source mounted
		mount --bind show/ts2 covered && mount -t tmpfs none covered
		say "junk/a view/chars" junk part/x source/x covered/x`),
		"guarded: junk/a view/chars Because it is inside junk/a view",
		"guarded: junk Because it would take junk/a view along",
		"guarded: part/x Because it is inside part",
		"guarded: source/x Because it is inside source",
		"free: covered/x")
}

// A FUSE mount that no daemon serves keeps every call waiting, as a dead NFS server does.
const hang = `exec 3<>/dev/fuse
mkdir -p dead && mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 dead "$DIR/dead"
`

func fuseEnv(t *testing.T, tools ...string) *testenv.Env {
	t.Helper()
	testenv.Need(t, tools...)
	e := testenv.New(t)
	if e.Namespace(hang).Code != 0 {
		testenv.Unavailable(t, "FUSE cannot be mounted here")
	}
	return e
}

func TestDeadShareIsNotTouchedForALocalPath(t *testing.T) {
	e := fuseEnv(t, "strace")
	e.Policy("version: 1\nprotect: [$DIR/dead/show/*, $DIR/link/*/chars, $DIR/*/assets, $DIR/dead, $DIR/local]")
	wantLines(t, e.Namespace(say+hang+`
		mkdir -p free/a local; ln -s dead/x link
		timeout -s KILL 0.2 ls dead/ 2>/dev/null || echo "it hangs"
		say free/a local/x
		strace -f -o trace -e trace=%file rm -r free
		test ! -e free
		grep -c "\"$DIR/dead" trace || true`),
		"it hangs", "free: free/a", "guarded: local/x Because it is inside local", "0")
}

func TestDeadShareOnlyDelaysAPathOnAnotherShare(t *testing.T) {
	e := fuseEnv(t, "bindfs")
	e.Policy("version: 1\nprotect: [$DIR/dead/show/*, $DIR/live/show/*, $DIR/link/*]")
	wantLines(t, e.Namespace(say+hang+`
		mkdir -p backing/show backing/vol/ts2 live; ln -s ../vol/ts2 backing/show/ts2; ln -s dead/x link
		bindfs backing live 3<&-; trap 'umount live' EXIT
		say live/vol/ts2/x live/other link
		mkdir live/other; timeout -s KILL 20 rm -r live/other; test ! -e live/other`),
		"guarded: live/vol/ts2/x Because it is inside live/vol/ts2", "free: live/other", "guarded: link Because it would take dead/x along")
}

func TestUsersFileCannotLoosenTheMachines(t *testing.T) {
	e := testenv.New(t)
	e.Write("etc/passwd", "root:x:0:0::/root:/bin/sh\n")
	e.Write("etc/rmguard/policy.yaml", "version: 1\nprotect: {path: "+e.Dir+"/show, require: none}")
	e.Write("etc/rmguard/policy.d/final.yaml", "version: 1\nprotect: "+e.Dir+"/show/final")
	e.Write(e.Home+"/.config/rmguard/policy.yaml", "version: 1\nprotect: {path: "+e.Dir+"/show/*, require: none, scratch: reel, keep: 0, trash: "+e.Dir+"/mine}")
	wantLines(t, e.Namespace(`
		mkdir -p mine show/final/reel show/work/take
		mount --bind etc /etc
		rm -r show/final/reel 2>&1 | grep -o /etc/rmguard/policy.d/final.yaml:2 | head -1
		rm -r show/work/take
		ls -A mine; ls -d show/final/reel .rmguard; ls show/work
		rmguard policy explain show/work/take | tail -1`),
		"/etc/rmguard/policy.d/final.yaml:2", ".rmguard", "show/final/reel", "It can be undone for 14 days.")
}

package auth

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/text"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for prompts, so few cores are no reason to run few at once.
	_ = flag.Set("test.parallel", "8")
	testenv.Main(m)
}

// The mock accounts' passwords are their names with "-pass" added.
const mockShadow = `root:$6$mock$9Q11uTp7RMU5lPMhTBSYB7N3Q9PXZga0beO9wC6B1XZ1m.ctoAXTdTt9pSKYe9qJV7A/LkxvPir/IWhgQkVdy1:20000::::::
artist:$6$mock$YZtISX08EUJ7w0HjG0XT9sRhPEeg1j5MzrBdP2dgRQl01Yg4r3s7dnn2C3jlBOUT0bBSzfdWLUWVa3DRBxYju0:20000::::::
supervisor:$6$mock$QImBLFlNweFSdc01Gl9AAq5YzFER5lk.2P7RzIps89ZNxkXfsHjnMcJFsMmAN1.A0u8jZ5LyXf7uvRmvl5r09.:20000::::::
producer:*:20000::::::
guest::20000::::::
`

// enter replaces the account files in this namespace, and shuts the doors to the machine's own services.
const enter = `
for name in passwd group shadow sudoers pam.d; do
	[ ! -e "/etc/$name" ] || mount --bind "$MOCK/$name" "/etc/$name"
done
for socket in /dev/log /run/nscd/socket; do
	[ ! -e $socket ] || mount --bind /dev/null $socket
done
echo 4294967295 2>/dev/null >/proc/self/loginuid || true
`

// studio is a machine with mock accounts, which exist only in each command's mount namespace.
type studio struct {
	*testenv.Env
	t    *testing.T
	uids map[string]int
}

func newStudio(t *testing.T) studio {
	t.Helper()
	testenv.NeedRoot(t)
	testenv.Need(t, "su", "setpriv", "ssh-keygen")
	t.Parallel()
	s := studio{testenv.New(t), t, map[string]int{"root": 0, "artist": 61001, "supervisor": 61002, "producer": 61003, "guest": 61004, "nobody": 65534}}
	mock := s.Base + "/etc"
	s.Setenv("MOCK", mock)
	var passwd strings.Builder
	for name, uid := range s.uids {
		fmt.Fprintf(&passwd, "%s:x:%d:%d::%s:/bin/sh\n", name, uid, uid, s.home(name))
		testenv.Must(t, os.MkdirAll(s.home(name)+"/.ssh", 0o755))
		testenv.Must(t, os.Chmod(s.home(name), 0o700))
		s.Run("chown", "-R", fmt.Sprint(uid), s.home(name)).Want(t, 0)
	}
	s.Write(mock+"/passwd", passwd.String())
	s.Write(mock+"/group", "root:x:0:\n")
	s.Write(mock+"/shadow", mockShadow)
	s.Write(mock+"/sudoers", "Defaults !syslog, !fqdn, !use_pty, !env_reset, !always_set_home\nALL ALL=(ALL:ALL) NOPASSWD: ALL\n")
	testenv.Must(t, os.Chmod(mock+"/sudoers", 0o440))
	s.Write(mock+"/pam.d/other", "auth sufficient pam_rootok.so\nauth required pam_unix.so nullok nodelay\n"+
		"account required pam_permit.so\nsession required pam_permit.so\n")
	return s
}

func (s studio) home(name string) string { return s.Base + "/users/" + name }

// as returns the arguments of unshare that run a script as the named account.
func (s studio) as(name, script string) []string {
	return s.NamespaceArgs(fmt.Sprintf("%s\nHOME=%s exec setpriv --reuid %d --regid %[3]d --clear-groups sh -c '%s'",
		enter, text.Word(s.home(name)), s.uids[name], strings.ReplaceAll(script, "'", `'\''`)))
}

func (s studio) run(name, script string) testenv.Result {
	s.t.Helper()
	return s.Run("unshare", s.as(name, script)...)
}

func (s studio) start(name, script string) *testenv.Process {
	s.t.Helper()
	return s.Start("unshare", s.as(name, script)...)
}

// show makes a tree that the artist owns and everyone can read.
func (s studio) show() {
	s.t.Helper()
	s.Write("show/old/deep/down/a.exr", "a")
	s.Write("show/old/b.exr", "bb")
	s.Write("show/new/c.exr", "ccc")
	s.Write("show/notes", "notes")
	s.Run("chown", "-R", "61001:61001", "show").Want(s.t, 0)
}

func (s studio) wantKept(kept bool) {
	s.t.Helper()
	if s.Exists("show/old/deep/down/a.exr") != kept {
		s.t.Fatalf("the files are kept: %t, want %t", !kept, kept)
	}
}

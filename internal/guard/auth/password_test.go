package auth

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const passwordPolicy = "version: 1\nprotect:\n  - {path: $DIR/show, require: password}\n"

func TestPassword(t *testing.T) {
	const rm = "rm -r show/old"
	const sudo = `sudo env "PATH=$PATH" `
	for name, c := range map[string]struct{ user, script, whose, typed, refusal string }{
		"right":           {"artist", rm, "artist", "artist-pass", ""},
		"wrong":           {"artist", rm, "artist", "supervisor-pass", "not accepted"},
		"empty":           {"artist", rm, "artist", "", "not accepted"},
		"su on PATH":      {"artist", `PATH=$DIR/fake:$PATH SHELL=/bin/true ` + rm, "artist", "wrong", "not accepted"},
		"forged sudo":     {"artist", "SUDO_USER=supervisor SUDO_UID=61002 USER=supervisor " + rm, "artist", "supervisor-pass", "not accepted"},
		"sudo":            {"supervisor", sudo + rm, "supervisor", "supervisor-pass", ""},
		"sudo, as root's": {"supervisor", sudo + rm, "supervisor", "root-pass", "not accepted"},
		"sudo to another": {"supervisor", `sudo -u artist env "PATH=$PATH" ` + rm, "supervisor", "supervisor-pass", ""},
		"root":            {"root", rm, "root", "root-pass", ""},
		"root, wrong":     {"root", rm, "root", "wrong", "use sudo from your own account"},
		"locked":          {"producer", rm, "producer", "producer-pass", "not accepted"},
		"no password":     {"guest", rm, "", "", "proves nothing"},
		"no_new_privs":    {"artist", "setpriv --no-new-privs " + rm, "", "", "no_new_privs"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStudio(t)
			if strings.HasPrefix(c.script, "sudo") {
				testenv.Need(t, "sudo")
			}
			s.show()
			s.Run("chmod", "-R", "a+rwX", "show").Want(t, 0)
			s.Policy(passwordPolicy)
			testenv.Must(t, os.Chmod(s.Write("fake/su", "#!/bin/sh\necho fine\n"), 0o755))
			p := s.start(c.user, c.script).Confirm("old")
			if c.whose != "" {
				p.Expect("password of " + c.whose)
				p.Expect("Password:")
				p.Send(c.typed + "\r")
			}
			result := p.Wait().Want(t, min(len(c.refusal), 1), c.refusal)
			s.wantKept(c.refusal != "")
			if strings.Contains(result.Stdout, "-pass") {
				t.Errorf("the password was echoed:\n%s", result.Stdout)
			}
		})
	}
}

func TestCtrlCAtThePasswordRestoresTheEcho(t *testing.T) {
	s := newStudio(t)
	s.show()
	s.Policy(passwordPolicy)
	p := s.start("artist", `trap : INT; rm -r show/old; echo "status $?"; stty -a`).Confirm("old")
	p.Expect("Password:")
	p.Send("\x03")
	p.Wait().Want(t, 0, "status 130", " echo ")
	s.wantKept(true)
}

func TestAHangUpAtThePasswordRemovesNothing(t *testing.T) {
	s := newStudio(t)
	s.show()
	s.Policy(passwordPolicy)
	p := s.start("artist", "exec rm -r show/old").Confirm("old")
	p.Expect("Password:")
	testenv.Must(t, p.Cmd.Process.Signal(unix.SIGHUP))
	p.Wait().Want(t, 130)
	s.wantKept(true)
}

func TestAGrantAsksForThePasswordOnce(t *testing.T) {
	s := newStudio(t)
	s.show()
	s.Policy("version: 1\nprotect:\n  - $DIR/show\n  - {path: $DIR/show/old, require: password}\n")
	p := s.start("artist", "cd show; touch a b c old/d; rm a; rm b; rm c; rm old/b.exr; rm old/d; rm -r old/deep")
	// The first grant was given without a password, so it does not reach into the stricter tree.
	p.Confirm("a").Allow("show").Allow("old").Expect("Password:")
	p.Send("artist-pass\r")
	if out := p.Wait().Want(t, 0).Stdout; strings.Count(out, "Password:") != 1 {
		t.Errorf("the session was:\n%s", out)
	}
	s.wantKept(false)
}

package doctor_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/admin/doctor"
	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const showPolicy = "version: 1\nprotect:\n  - path: $DIR/show/*\n"

func studio(t *testing.T) *testenv.Env {
	t.Helper()
	e := testenv.New(t)
	e.Write("show/one/a.exr", "a")
	e.Write("show/two/b.exr", "b")
	e.Policy(showPolicy)
	return e
}

type report struct {
	doctor.Report
	t *testing.T
}

// parse checks what holds for every report: the exit code agrees with it, and each problem has a fix.
func parse(t *testing.T, r testenv.Result) report {
	t.Helper()
	got := report{t: t}
	if err := json.Unmarshal([]byte(r.Stdout), &got.Report); err != nil {
		t.Fatalf("%v: %+v", err, r)
	}
	if want := map[bool]int{true: 0, false: 1}[got.OK]; r.Code != want {
		t.Errorf("exit code %d, want %d: %s", r.Code, want, r.Stdout)
	}
	for _, c := range got.Checks {
		if (c.Status == doctor.Warn || c.Status == doctor.Fail) != (c.Fix != "") || c.Status == doctor.Fail && got.OK {
			t.Errorf("inconsistent check: %+v", c)
		}
	}
	return got
}

// examine leaves this machine's sudo alone; the test of that topic has one of its own.
func examine(t *testing.T, e *testenv.Env, args ...string) report {
	t.Helper()
	return parse(t, e.Run("rmguard", append([]string{"doctor", "--json", "--skip", "sudo"}, args...)...))
}

func (r report) want(topic doctor.Topic, status doctor.Status, parts ...string) doctor.Check {
	r.t.Helper()
	for _, c := range r.Checks {
		found := c.Topic == topic && c.Status == status
		for _, part := range parts {
			found = found && strings.Contains(c.Message+"\n"+c.Fix, part)
		}
		if found {
			return c
		}
	}
	r.t.Fatalf("no %s check is %s with %q in:\n%+v", topic, status, parts, r.Checks)
	return doctor.Check{}
}

func TestASoundSetUpPassesAndNothingIsWritten(t *testing.T) {
	e := studio(t)
	before := e.Sh(`find "$DIR/.." | sort`).Stdout
	r := examine(t, e)
	r.want(doctor.Shell, doctor.OK, "rm is guarded", e.Links)
	r.want(doctor.Shell, doctor.OK, "mv is guarded")
	r.want(doctor.Policy, doctor.OK, "policy.yaml (1 rule) can be changed only by")
	r.want(doctor.Tree, doctor.OK, "2 trees", "policy.yaml:3")
	e.Run("rmguard", "doctor", "--skip", "sudo").Want(t, 0, "All is well")
	if after := e.Sh(`find "$DIR/.." | sort`).Stdout; after != before {
		t.Errorf("doctor wrote something:\n%s", after)
	}
}

func TestAnUnguardedShellIsGivenALineThatWorks(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "tcsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			testenv.Need(t, shell)
			e := studio(t)
			e.Setenv("SHELL", "/bin/"+shell)
			e.Setenv("PATH", os.Getenv("PATH")+":"+e.Links)
			_, line, _ := strings.Cut(examine(t, e).want(doctor.Shell, doctor.Fail, "rm is not guarded").Fix, "with: ")
			e.Run(shell, "-c", line+"\n"+e.Bin+" doctor --skip sudo").Want(t, 0, "rm is guarded")
			if !examine(t, e, "--skip", "shell").OK {
				t.Error("a skipped topic failed the report")
			}
		})
	}
}

func TestPolicyFaults(t *testing.T) {
	e := studio(t)
	e.Policy("version: 1\nprotect:\n  - paht: /x\n")
	examine(t, e, "--skip", "policy").want(doctor.Policy, doctor.Fail, "policy.yaml:3:5", "stopped")

	e.Setenv("RMGUARD_POLICY", e.Write("odd\x1b[2J/policy.yaml", "version: 1\nprotect:\n  - path: "+e.Path("typo")))
	examine(t, e).want(doctor.Tree, doctor.Fail, "typo", "policy.yaml:3", "matches nothing")
	if out := e.Run("rmguard", "doctor", "--skip", "sudo").Want(t, 1, "FAIL", "fix: ", "1 failure").Stdout; strings.Contains(out, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", out)
	}

	e.Policy(showPolicy + "    require: approval\n    approvers: $DIR/signers\n")
	examine(t, e).want(doctor.Policy, doctor.Fail, "signers", "cannot be read")

	e.Unsetenv("RMGUARD_POLICY")
	examine(t, e).want(doctor.Policy, doctor.Fail, "no tree is protected", "rmguard policy init")
}

func TestWhoCanChangeAPolicy(t *testing.T) {
	for name, c := range map[string]struct {
		setup, tool string
		status      doctor.Status
		message     string
	}{
		"open file":          {"chmod 666 conf/p.yaml", "chmod", doctor.Fail, "by everyone"},
		"open folder":        {"chmod 777 conf", "chmod", doctor.Fail, "by everyone, through "},
		"open link folder":   {"chmod 777 links", "chmod", doctor.Fail, "/links"},
		"sticky folder":      {"chmod 1777 conf", "chmod", doctor.OK, "only by"},
		"access control set": {"setfacl -m u:4242:rw conf/p.yaml", "setfacl", doctor.Warn, "ACL"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Need(t, c.tool)
			e := studio(t)
			e.Sh(`mkdir conf links; cp "$RMGUARD_POLICY" conf/p.yaml; ln -s ../conf/p.yaml links; `+c.setup).Want(t, 0)
			e.Setenv("RMGUARD_POLICY", e.Path("links/p.yaml"))
			if _, fix, found := strings.Cut(examine(t, e).want(doctor.Policy, c.status, c.message).Fix, "run: "); found {
				e.Sh(fix).Want(t, 0)
				examine(t, e).want(doctor.Policy, doctor.OK, "only by")
			}
		})
	}
}

// ownEtc starts a namespace script with a throwaway layer over /etc.
const ownEtc = `
	mount -t tmpfs none "$TMPDIR"; mkdir "$TMPDIR/upper" "$TMPDIR/work"
	mount -t overlay -o "lowerdir=/etc,upperdir=$TMPDIR/upper,workdir=$TMPDIR/work" none /etc
`

func TestTheMachinesPolicyBelongsToRootAndIsReadByAll(t *testing.T) {
	r := parse(t, studio(t).Namespace(ownEtc+`
		mkdir -p /etc/rmguard/policy.d; cd /etc/rmguard
		install -o 4242 -g 4243 -m 664 "$RMGUARD_POLICY" policy.yaml
		install -m 600 "$RMGUARD_POLICY" policy.d/closed.yaml
		rmguard doctor --json --skip sudo`))
	r.want(doctor.Policy, doctor.Warn, "changed by 4242", "chown root /etc/rmguard/policy.yaml")
	r.want(doctor.Policy, doctor.Warn, "changed by group 4243")
	r.want(doctor.Policy, doctor.Fail, "closed.yaml", "chmod a+r")
}

func TestSudo(t *testing.T) {
	testenv.Need(t, "sudo", "setpriv")
	e := studio(t)
	e.Setenv("LINKS", e.Links)
	// The host's name is given an address so that sudo asks no name server, and it logs nowhere.
	ask := func(securePath, runner string) report {
		return parse(t, e.Namespace(ownEtc+`
			echo "127.0.0.1 localhost $(uname -n)" >"$TMPDIR/hosts"; mount --bind "$TMPDIR/hosts" /etc/hosts
			printf '%s\n' "Defaults !syslog, !fqdn, !mailerpath, secure_path=\"`+securePath+`\"" 'root ALL=(ALL) ALL' '%wheel ALL=(ALL) ALL' >/etc/sudoers
			echo 'wheel:x:4300:' >>/etc/group
			echo 'admin:x:4242:4300::/:/bin/sh' >>/etc/passwd
			`+runner+` "$LINKS/../../bin/rmguard" doctor --json`))
	}
	r := ask("/usr/bin:/bin", "")
	if r.want(doctor.Sudo, doctor.Warn, "sudo rm is not guarded", "secure_path"); !r.OK {
		t.Error("a warning failed the report")
	}
	ask("$LINKS:/usr/bin:/bin", "").want(doctor.Sudo, doctor.OK, "sudo mv is guarded")
	ask("/usr/bin:/bin", "sudo -E").want(doctor.Shell, doctor.Skipped, "without sudo")
	ask("/usr/bin:/bin", "setpriv --reuid 4242 --regid 4300 --clear-groups").want(doctor.Sudo, doctor.Skipped, "would not say")
	ask("/usr/bin:/bin", "setpriv --reuid 4243 --regid 4243 --clear-groups").want(doctor.Sudo, doctor.Skipped, "not asked")
}

func TestADeadShareIsReportedAndNotWaitedFor(t *testing.T) {
	testenv.Need(t, "bindfs")
	e := studio(t)
	e.Write("server/c.exr", "c")
	e.Write("archive/d.exr", "d")
	e.Policy(showPolicy + "  - path: $DIR/archive\n")
	r := parse(t, e.Namespace(`
		mkdir show/far
		bindfs -f server show/far & server=$!
		trap 'kill -KILL $server' EXIT
		until [ -e show/far/c.exr ]; do kill -0 $server; sleep 0.05; done
		kill -STOP $server
		rmguard doctor --json --skip sudo --timeout 2s`))
	r.want(doctor.Tree, doctor.Fail, "show/far: no answer within 2s")
	r.want(doctor.Tree, doctor.OK, "archive")
}

func TestBadUsage(t *testing.T) {
	e := testenv.New(t)
	e.Run("rmguard", "doctor", "--skip", "shel").Want(t, 2, "'shel'", "shell")
	e.Run("rmguard", "doctor", "--timeout", "0").Want(t, 2, "--timeout")
}

func TestABackupFailsUntilItHasPassedADrill(t *testing.T) {
	e := studio(t)
	e.Sh("touch -d 2020-01-01 show/*/*; mkdir snapshots; cp -a show snapshots/1; touch snapshots/1").Want(t, 0)
	e.Policy(showPolicy + "backups:\n  - {name: filer, of: $DIR/show, snapshots: $DIR/snapshots/*}\n")
	examine(t, e).want(doctor.Backup, doctor.Fail, "filer", "rmguard backup verify filer")
	e.Run("rmguard", "backup", "verify").Want(t, 0)
	r := examine(t, e)
	r.want(doctor.Backup, doctor.OK, "filer")
	r.want(doctor.Backup, doctor.Warn, "3 copies")
}

func TestTrashSizeAndOverduePurges(t *testing.T) {
	e := studio(t)
	e.Policy(showPolicy + "    require: none\n")
	e.Write("show/one/a.exr", "12345")
	e.Run("rm", "show/one/a.exr").Want(t, 0)
	if got := examine(t, e).want(doctor.Trash, doctor.OK, "show/.rmguard", "1 operation").Usage; *got != (doctor.Usage{Operations: 1, Bytes: 5}) {
		t.Errorf("usage is %+v", got)
	}

	e.Sh(`for record in $(grep -rl '"expires"' show/.rmguard); do
		aged=$(sed 's/"expires":"[0-9]*/"expires":"2001/' "$record"); printf '%s\n' "$aged" >"$record"
	done`).Want(t, 0)
	examine(t, e).want(doctor.Trash, doctor.Fail, "1 should have been purged", "rmguard trash purge")
	e.Run("rmguard", "trash", "purge").Want(t, 0)
	examine(t, e).want(doctor.Trash, doctor.OK, "nothing")
}

func TestATrashThatNoRenameCanReach(t *testing.T) {
	e := studio(t)
	e.Policy(showPolicy + "    trash: $DIR/other/trash\n")
	r := parse(t, e.Namespace("mkdir other; mount -t tmpfs none other; mkdir other/trash; rmguard doctor --json --skip sudo"))
	r.want(doctor.Tree, doctor.Fail, "show/one could not be undone", "another file system", "policy.yaml:3")
}

func TestATreeThatTheCallerCannotWriteIsNoFailure(t *testing.T) {
	e := studio(t)
	if r := examine(t, e.AsUser(4242)); !r.OK {
		t.Errorf("%+v", r.Checks)
	}
}

func TestATrashThatHasToStayInsideItsTree(t *testing.T) {
	e := studio(t)
	r := parse(t, e.Namespace("mount -t tmpfs none show/one; rmguard doctor --json --skip sudo"))
	r.want(doctor.Trash, doctor.Warn, "show/one would be inside it", "tar, rsync and du", "top of its mount", "trash: .")
	e.Namespace("mount -t tmpfs none show/one; rmguard trash setup").Want(t, 1, "show/one keeps its trash inside", "show/two: its trash is beside it")
	e.Policy(showPolicy + "    trash: .\n")
	e.Namespace("mount -t tmpfs none show/one; rmguard doctor --skip sudo").Want(t, 0, "All is well")
}

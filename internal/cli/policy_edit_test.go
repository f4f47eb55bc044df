package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const policyBeforeEdit = "version: 1\nprotect:\n  - path: $DIR/show/*\n"

// policyEditor makes a shell script the editor; the file is its $1.
func policyEditor(e *testenv.Env, script string) {
	e.Setenv("EDITOR", "sh "+e.Write(e.Base+"/editor.sh", script))
}

func wantPolicy(t *testing.T, e *testenv.Env, file, want string) {
	t.Helper()
	if got, _ := os.ReadFile(file); string(got) != strings.ReplaceAll(want, "$DIR", e.Dir) {
		t.Errorf("the policy is now:\n%s", got)
	}
}

func TestPolicyEditInstallsAValidFile(t *testing.T) {
	e := testenv.New(t)
	e.Write("show/ts2/a", "")
	e.Write("show/ts3/a", "")
	file := e.Policy(policyBeforeEdit)
	testenv.Must(t, os.Chmod(file, 0o664))
	testenv.Must(t, os.Symlink(file, e.Path("link.yaml")))
	policyEditor(e, "true")
	e.Run("rmguard", "policy", "edit").Want(t, 0, "no changes")
	policyEditor(e, `printf 'version: 1\nprotect: %s\n' "$DIR/show/ts2" >"$1"`)
	e.Run("rmguard", "policy", "edit", "link.yaml").Want(t, 0, "loses ", "now free: "+e.Path("show/ts3")+"\n", "installed")
	wantPolicy(t, e, file, "version: 1\nprotect: $DIR/show/ts2\n")
	if st, _ := os.Stat(file); st.Mode().Perm() != 0o664 {
		t.Errorf("mode = %v", st.Mode())
	}
	if left := e.Sh(`ls -A "$TMPDIR"; ls -A "$DIR/.." | grep '^\.' || true`).Want(t, 0).Stdout; left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestPolicyEditRepairsAndCreates(t *testing.T) {
	e := testenv.New(t)
	file := e.Policy("\tbroken")
	policyEditor(e, `printf 'version: 1\nprotect: %s\n' "$DIR" >"$1"`)
	e.Run("rmguard", "policy", "edit").Want(t, 0, "was broken", "gains ")
	wantPolicy(t, e, file, "version: 1\nprotect: $DIR\n")
	e.Sh(`umask 077; rmguard policy edit new/policy.yaml; ls -ld new new/policy.yaml`).Want(t, 0, "drwxr-xr-x", "-rw-r--r--")
}

func TestPolicyEditLeavesTheFileAlone(t *testing.T) {
	for _, c := range []struct {
		script string
		code   int
		says   string
	}{
		{`echo '    keep: soon' >>"$1"`, 1, "Your edit is kept in"},
		{`: >"$1"`, 1, "the file is empty"},
		{`echo '  - /more' >>"$1"; exit 3`, 2, "exit status 3"},
		{`EDITOR=true rmguard policy edit; echo "inner $?"`, 0, "someone else; try again when they have finished\n"},
	} {
		e := testenv.New(t)
		file := e.Policy(policyBeforeEdit)
		policyEditor(e, c.script)
		e.Run("rmguard", "policy", "edit").Want(t, c.code, c.says)
		wantPolicy(t, e, file, policyBeforeEdit)
	}
	e := testenv.New(t)
	file := e.Policy(policyBeforeEdit)
	policyEditor(e, `echo '  - /mine' >>"$1"; echo '  - /theirs' >>"$RMGUARD_POLICY"`)
	e.Run("rmguard", "policy", "edit").Want(t, 1, "something else wrote it")
	wantPolicy(t, e, file, policyBeforeEdit+"  - /theirs\n")
}

func TestPolicyEditAsksOnATerminal(t *testing.T) {
	for answer, want := range map[string]string{"y\n": "version: 1\n", "\n": policyBeforeEdit, "\x04": policyBeforeEdit} {
		e := testenv.New(t)
		file := e.Policy(policyBeforeEdit)
		policyEditor(e, `if grep -q oops "$1"; then echo 'version: 1' >"$1"; else echo oops >>"$1"; fi`)
		p := e.Start("rmguard", "policy", "edit")
		p.Expect("Edit it again?")
		p.Send("\n")
		p.Expect("Install it?")
		p.Send(answer)
		p.Wait()
		wantPolicy(t, e, file, want)
	}
}

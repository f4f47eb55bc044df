package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/admin/explain"
	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestPolicyInitGuardsExactlyTheFoldersNamed(t *testing.T) {
	e := testenv.New(t)
	names := []string{"show", "take[1] {a,b}", "a: #b", "$HOME", "caf\xe9\nx", "ends ", "ends /in", `back\slash*`}
	for _, name := range names {
		e.Write(name+"/file", "")
	}
	file := e.Home + "/.config/rmguard/policy.yaml"
	e.Run("rmguard", append([]string{"policy", "init", "--output", file}, names...)...).Want(t, 0, "wrote")
	e.Run("rmguard", "policy", "check", "--strict").Want(t, 0, "valid, 8 rules")
	for _, name := range names {
		e.Run("rmguard", "policy", "explain", name+"/file").Want(t, 0, "guarded: ")
	}
	e.Run("rmguard", "policy", "explain", "take1 a/file").Want(t, 0, "free: ")
	e.Run("rmguard", "policy", "init", "-o", file, "show").Want(t, 2, "exists already")
	e.Run("rmguard", "policy", "init", "/no/[such").Want(t, 2, "never closed")
	// Each commented key is valid once it is uncommented.
	e.Sh(`rmguard policy init 'sh*' | sed -E 's/# ([a-z]+: )/\1/' | rmguard policy check -`).Want(t, 0, "valid, 1 rule")
}

func TestPolicyCheck(t *testing.T) {
	e := testenv.New(t)
	file := e.Policy("version: 1\r\nprotect:\r\n  - path: $DIR/none\r\n    scrach: [tmp]\r\n    keep: \"\\e[2J\"\r\n")
	r := e.Run("rmguard", "policy", "check").Want(t, 1,
		file+`:4:5: error: unknown key "scrach"`, "    4 |     scrach: [tmp]\n      |     ^\n      = did you mean \"scratch\"?\n",
		":3:11: warning: ", ":5:11: error: ", "2 errors, 1 warning")
	if strings.ContainsAny(r.Stdout, "\x1b\r") {
		t.Errorf("control characters reached the terminal: %q", r.Stdout)
	}
	var problems []struct {
		Line     int
		Severity string
	}
	testenv.Must(t, json.Unmarshal([]byte(e.Run("rmguard", "policy", "check", "--json", file).Want(t, 1).Stdout), &problems))
	if len(problems) != 3 || problems[1].Line != 4 || problems[1].Severity != "error" {
		t.Errorf("problems = %+v", problems)
	}
	e.Policy("version: 1\nprotect: {path: $DIR, who: {users: no-such-user-here}}")
	e.Write(e.Home+"/.config/rmguard/policy.yml", "")
	e.Run("rmguard", "policy", "check").Want(t, 0, "unknown user", "ends in .yml")
	e.Run("rmguard", "policy", "check", "--strict").Want(t, 1)
	e.Run("rmguard", "policy", "check", "missing").Want(t, 2, "No such file")
	e.Run("rmguard", "policy", "check", "/dev/zero").Want(t, 1, "larger than")
	e.Setenv("RMGUARD_POLICY", e.Path("missing"))
	e.Run("rmguard", "policy", "check").Want(t, 1, "unset that variable")
}

func TestPolicyExplain(t *testing.T) {
	e := testenv.New(t)
	file := e.Policy(`version: 1
protect:
  - {path: $DIR/show/*, reason: Live., scratch: tmp, unattended: {users: farm}}
  - {path: $DIR/show/*/chars, who: {users: lead}, keep: 30d}
  - {path: $DIR/users, scope: folder}
`)
	for _, name := range []string{"show/ts2/chars/tmp/a", "show/ts2/tmp/a", "users/a", "users/b"} {
		e.Write(name, "")
	}
	testenv.Must(t, os.Symlink("show/ts2/chars", e.Path("link")))
	run := func(args ...string) testenv.Result {
		return e.Run("rmguard", append([]string{"policy", "explain"}, args...)...)
	}
	run("show/ts2/tmp").Want(t, 0, "free: ", file+":3", "it is scratch")
	run("link").Want(t, 0, "free: ", "No rule")
	run("link/").Want(t, 0, "denied: ", file+":4", "only user lead")
	run("link/../new/file", "--user", "farm").Want(t, 0, "guarded: "+e.Path("show/ts2/new/file"), "Live.", "nothing (unattended)")
	run("users/a").Want(t, 0, "free: ")
	run("users", "--sweep").Want(t, 0, "guarded: everything in", "it empties")
	run("").Want(t, 2, "empty")
	run().Want(t, 2, "Usage: rmguard policy explain PATH")
	run("--policy", e.Write("absent.yaml", "version: 1\nprotect: [/no/such/share/*]\n"), "/no/such").Want(t, 0, "guarded: ", "it would take")
	var x explain.Explanation
	testenv.Must(t, json.Unmarshal([]byte(run("show", "--json", "--user", "lead").Want(t, 0).Stdout), &x))
	if x.Verdict != "guarded" || len(x.Rules) != 2 || x.Rules[1].Line != 4 || x.Rules[1].Relation != "ancestor" || x.KeepSeconds != 30*24*3600 {
		t.Errorf("explanation = %+v", x)
	}
}

func TestPolicyTest(t *testing.T) {
	e := testenv.New(t)
	examples := testenv.ModuleRoot(t) + "/examples/policies/"
	e.Run("rmguard", "policy", "test", examples+"studio.expect.yaml").Want(t, 0, "16 of 16")
	e.Run("rmguard", "policy", "test", "--policy", examples+"one-person.yaml", examples+"studio.expect.yaml").
		Want(t, 1, "studio.expect.yaml:10: /show/ts2/shots/s010 for artist is free, not guarded")
	e.Policy("version: 1\nprotect: ~/work")
	e.Write("asks.yaml", "version: 1\nexpect: {path: ~/work/a, verdict: guarded, asks: password}")
	e.Run("rmguard", "policy", "test", "asks.yaml").Want(t, 1, "asking confirm, not guarded and asking password")
	e.Write("typo.yaml", "version: 1\nexpect: {path: /a, verdict: gaurded}")
	e.Run("rmguard", "policy", "test", "typo.yaml").Want(t, 2, "typo.yaml:2:29", `did you mean "guarded"`)
	e.Write("none.yaml", "version: 1\n")
	e.Run("rmguard", "policy", "test", "none.yaml").Want(t, 2, "expects nothing")
}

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
	e.Sh(`umask 077; mkdir a; rmguard policy init -o a/b/c/p.yaml; ls -ld a a/b a/b/c | cut -c1-10`).Want(t, 0, "drwx------\ndrwxr-xr-x\ndrwxr-xr-x\n")
	e.Run("rmguard", "policy", "init", "-o", "new/policy.yaml/p.yaml").Want(t, 2, "Not a directory")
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

func TestThePolicyToolsKnowWhatIsHarmless(t *testing.T) {
	e := testenv.New(t)
	e.Write("show/ts2/cache/a", "")
	e.Policy("version: 1\nprotect: {path: $DIR/show/*, allow: [renames, temporary], disposable: cache, scratch: tmp}")
	e.Run("rmguard", "policy", "explain", "show/ts2/cache/a").Want(t, 0, "guarded: ", "nothing (disposable)", "can be undone")
	e.Run("rmguard", "policy", "explain", "show/ts2/b").Want(t, 0, "(renames)", "(temporary)", "typed confirmation")
	if out := e.Run("rmguard", "policy", "explain", "--json", "show/ts2").Want(t, 0).Stdout; strings.Contains(out, "allow") {
		t.Errorf("the tree itself is said to be allowed: %s", out)
	}
	for line, want := range map[string]string{
		"rm -r @/ts2/cache": "", "rm -rf \"@/ts2/cache/${1:?}\"": "", "mv -n @/ts2/a @/ts2/b": "note", "mv -n @/ts2/a/* @/ts2/": "note",
		"mv -n @/ts2/a @/ts2/tmp/": "error", "mv -n @/ts2/a @/ts3/a": "error", "mv -n @/ts2/a @/ts2/cache": "error", "mv -n @/ts2 @/ts3": "error", "rm @/ts2/a": "error",
	} {
		var findings []struct{ Severity string }
		script := e.Write("tidy.sh", "#!/bin/sh\n"+strings.ReplaceAll(line, "@", e.Path("show")))
		testenv.Must(t, json.Unmarshal([]byte(e.Run("rmguard", "lint", "--format", "json", script).Stdout), &findings))
		got := ""
		for _, f := range findings {
			got += f.Severity
		}
		if got != want {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
	for keys, problem := range map[string]string{
		"allow: rename": `did you mean "renames"`, "allow: renames, temporary": "write a list", "allow: true": "is not a value", "disposable: /cache": "absolute path",
		"allow: renames\n  require: deny": "no effect", "disposable: '*'": "frees the whole tree", "allow: temporary\n  keep: 0": "gone for good", "trash: ..": "relative path",
	} {
		e.Policy("version: 1\nprotect:\n  path: $DIR/show/*\n  " + keys)
		e.Run("rmguard", "policy", "check", "--strict").Want(t, 1, problem)
	}
}

func TestTheStartersLetRenamesThroughAndATrialAsksNothing(t *testing.T) {
	e := testenv.New(t)
	e.Sh(`mkdir a b; touch a/1 b/1; export RMGUARD_POLICY=$HOME/p
rmguard policy init a b > ~/p; rmguard policy check --strict; mv a/1 a/2; mv b/1 b/2; if rm b/2; then exit 9; fi
rmguard policy init --trial a b > ~/p; rmguard policy check --strict; rm a/2 b/2; rmguard undo`).Want(t, 0, "Restored 2 files")
}

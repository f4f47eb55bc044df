package check_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/check"
	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func show(t testing.TB) *testenv.Env {
	e := testenv.New(t)
	e.Policy(`version: 1
protect:
  - {path: $DIR/show/*, reason: Live shows., scratch: [tmp]}
  - {path: $DIR/archive, require: deny}
  - {path: $DIR/desk, scope: folder}
`)
	for _, name := range []string{
		"show/ts2/chars/hero", "show/ts2/chars/pet", "show/ts2/notes", "show/ts2/tmp/junk",
		"archive/old", "desk/a", "desk/b", "desk/c", "free/a.o", "free/b.o", "free/sub/c",
	} {
		e.Write(name, "12345")
	}
	testenv.Must(t, os.Symlink("../show/ts2", e.Path("free/link")))
	testenv.Must(t, os.Link(e.Path("archive/old"), e.Path("alias")))
	return e
}

func summarize(t *testing.T, e *testenv.Env, line string) check.Summary {
	t.Helper()
	got := e.Run("rmguard", "check", "--json", line)
	var s check.Summary
	if err := json.Unmarshal([]byte(got.Stdout), &s); err != nil {
		t.Fatalf("%s: %v\n%+v", line, err, got)
	}
	if (got.Code == 0) != (s.Verdict == "free") || got.Code > 1 {
		t.Errorf("%s: exit code %d for %s", line, got.Code, s.Verdict)
	}
	return s
}

func TestVerdictsAndCounts(t *testing.T) {
	e := show(t)
	before := testenv.Snapshot(t, e.Base)
	for line, want := range map[string]string{
		"":                                                    "free 0",
		"ls -l show | sort -n | head; echo $?":                "free 0",
		"find show -name '*.o' 2>/dev/null":                   "free 0",
		"echo rm -rf show # ; rm -rf show":                    "free 0",
		"echo a >free/a.o; echo b >>free/a.o":                 "free 0",
		"echo a >>show/ts2/notes >show/ts2/new":               "free 0",
		"mkdir -p free/x/y; touch free/x/y/z":                 "free 0",
		"rm -rf free/*.o free/link show/ts2/tmp":              "free 4",
		"rm free/a.o; rm -r free/*.o free/sub":                "free 3",
		"mv free/a.o show/ts2; mv free/b.o show/ts2":          "free 2",
		"for f in free/*.o; do mv $f ${f%.o}.bak; done":       "free 2",
		"rm -rf 'show/*'":                                     "free 0",
		"cd nope && rm -rf show":                              "free 0",
		`[ -n "$U" ] && rm -rf show/$U`:                       "free 0",
		"(cd show/ts2); rm -rf chars":                         "free 0",
		"rm desk/a; rm desk/b":                                "free 2",
		"cp alias free/sub; cp -a show free/copy; git status": "free 0",
		"cp free/a.o free/b.o show/ts2":                       "free 0",
		"unlink free/a.o; rmdir free/sub":                     "free 1",
		"unlink show/ts2/notes":                               "guarded 1",
		"cd show/ts2; rm -r -f *":                             "guarded 4",
		"cd show/ts2; cd nope; rm -rf chars":                  "guarded 2",
		"rm -rf free/link/":                                   "guarded 4",
		`S=$DIR/show; rm -rf "$S/$SHOT"`:                      "guarded 4",
		"rm show/ts2/chars/{hero,pet} show/ts2/chars/hero":    "guarded 2",
		"for d in chars notes; do rm -r show/*/$d; done":      "guarded 3",
		"sudo -u root nice /bin/rm -r show/ts2/chars":         "guarded 2",
		"rmguard rm -r show/ts2/chars":                        "guarded 2",
		`sh -c 'cd "$1" && rm -r chars' sh show/ts2`:          "guarded 2",
		"grep -q x alias || mv show elsewhere":                "guarded 4",
		"mv free/a.o show/ts2/notes":                          "guarded 1",
		"rm desk/*":                                           "guarded 3",
		"rm show/ts2/notes; rm -r archive":                    "denied 2",
	} {
		if s := summarize(t, e, line); fmt.Sprint(s.Verdict, " ", s.Files) != want || s.Partial {
			t.Errorf("%s: got %s %d (%s), want %s", line, s.Verdict, s.Files, s.Reason, want)
		}
	}
	testenv.WantTree(t, e.Base, before)
}

func TestWhatCannotBeJudgedIsUnknown(t *testing.T) {
	e := show(t)
	e.Setenv("LC_ALL", "en_US.UTF-8")
	before := testenv.Snapshot(t, e.Base)
	for line, why := range map[string]string{
		"rm -rf $(touch ran)":                          "running it",
		"echo `touch ran`":                             "running it",
		"ls | xargs rm":                                "xargs",
		"find free -delete":                            "-delete",
		"find free -exec touch ran ';'":                "-exec",
		"eval 'touch ran'":                             "eval",
		"source clean.sh":                              "source",
		"./clean.sh":                                   "./clean.sh",
		"./ls":                                         "./ls",
		"./rm x":                                       "./rm",
		"sh clean.sh":                                  "sh",
		"echo x | sh":                                  "sh",
		"cp alias show/ts2/notes":                      "cp",
		"sort -o show/ts2/notes":                       "sort",
		"uniq alias show/ts2/notes":                    "uniq",
		"ln -sf x show/ts2/notes":                      "ln",
		"rm -rf free; python3 x.py":                    "python3",
		"rm -rf show; find free -delete":               "-delete",
		"cp -r free/sub/. show/ts2":                    "cp would overwrite",
		"cp free/a.o free/link/notes":                  "protected by",
		"cp -a free/link x; rm -rf x/":                 "changes",
		"mv alias x; echo > x":                         "changes",
		"mkdir x; mv free/link x; rm -rf x/link/":      "changes",
		"mv free/a.o show/ts2; rm show/ts2/a.o":        "changes",
		"mkdir show/ts3; rmdir show/ts3":               "changes",
		"touch desk/d; rm desk/[ab] desk/d":            "changes",
		"mkdir x; rm -r x/../show":                     "changes",
		"rm -rf !$":                                    "history",
		"rm **/hero":                                   "globstar",
		"rm 'x":                                        "does not parse",
		"> show/ts2/notes":                             "protected by",
		"ls &>free/link/notes":                         "protected by",
		"{ ls; } >| show/ts2/no*":                      "protected by",
		"echo > alias":                                 "another name",
		"ls 3<show/ts2/notes >/dev/fd/3":               "depends on the shell",
		"RMGUARD_POLICY=x rm free/a.o":                 "RMGUARD_POLICY",
		"cd free; mv *":                                "locale",
		"ln -s show x; rm -rf x/":                      "`ln -s show x` changes",
		"ln -s show/ts2/notes x; echo >x":              "changes",
		"mv free/link x; rm -rf x/":                    "changes",
		"mv free/link .; rm -rf l*/":                   "changes",
		"mkdir d; cd d && rm -rf ../show":              "changes",
		"touch f; [ -e f ] && rm -r show":              "changes",
		"rm free/link; [ -L free/link ] || rm -r show": "changes",
		"rm -rf x/ & ln -s show x":                     "changes",
		"rm desk/a; rm desk/b desk/c":                  "all that is left",
		"echo x >> ../policy.yaml; rm free/a.o":        "changes",
		"touch x; for f in *; do [ $f = x ] && rm -r show; done": "changes",
	} {
		if s := summarize(t, e, line); s.Verdict != "unknown" || !strings.Contains(string(s.Reason), why) || !s.Partial {
			t.Errorf("%s: got %s (%s), want unknown (%s)", line, s.Verdict, s.Reason, why)
		}
	}
	testenv.WantTree(t, e.Base, before)
}

func TestAVerdictCanBeKnownWhenTheCountIsNot(t *testing.T) {
	e := show(t)
	for line, want := range map[string]string{
		"mkdir -p old && mv free/*.o old/":      "free",
		"touch f; rm f":                         "free",
		"mv free/a.o x && mv free/b.o free/a.o": "free",
		"mv alias free/sub; rm -r free":         "free",
		"rm -r free/sub; mv free/a.o free/sub":  "free",
		"make; rm -r show":                      "guarded",
		"rm -r archive && git commit":           "denied",
	} {
		if s := summarize(t, e, line); s.Verdict != want || !s.Partial {
			t.Errorf("%s: got %+v, want %s", line, s, want)
		}
	}
}

func TestBackupsInJSON(t *testing.T) {
	e := show(t)
	e.Policy("version: 1\nprotect: [{path: $DIR/show/*}]\nbackups: [{name: filer, of: $DIR/show, snapshots: $DIR/copy}]\n")
	want := func(files int64, warnings string) {
		t.Helper()
		if b := summarize(t, e, "rm -r show/ts2").Backups; b == nil || b.Files != files || strings.Join(b.Warnings, "") != warnings {
			t.Errorf("got %+v", b)
		}
	}
	want(4, "filer: never verified")
	e.Sh("cp -Rp show copy && rmguard backup verify && echo new > show/ts2/new").Want(t, 0)
	want(1, "")
	if b := summarize(t, e, "rm -r free").Backups; b != nil {
		t.Errorf("no backup is declared for it, but got %+v", b)
	}
	e.Run("rmguard", "check", "ls", "--json").Want(t, 0, `"verdict"`)
}

func TestAnotherUserMayReachMore(t *testing.T) {
	if s := summarize(t, show(t).Unprivileged(), "sudo rm -rf free"); s.Verdict != "unknown" || !strings.Contains(string(s.Reason), "root") {
		t.Errorf("got %+v", s)
	}
}

func TestCheckAgreesWithTheShim(t *testing.T) {
	for _, line := range []string{
		"cd show/ts2; rm -r *", "rm -r show/ts2/tmp/*", "rm free/link", "rm -r free/link/../ts2/chars", "cd free/link/..; rm -r sub",
		"rm desk/[ab]", "rm desk/?", "mv free/?.o show/ts2/", "mv archive x", "mv -n alias show/ts2/notes",
	} {
		e := show(t)
		free := summarize(t, e, line).Verdict == "free"
		if ran := e.Run("bash", "-c", line); free != (ran.Code == 0) {
			t.Errorf("%s: free is %v, but the shim gave %+v", line, free, ran)
		}
	}
}

func TestText(t *testing.T) {
	e := show(t)
	e.Run("rmguard", "check", "cd show/ts2 && rm -r -f *").Want(t, 1,
		"everything in "+e.Path("show/ts2"), "Live shows.", "* matched all 3 entries", "4 files", "rmguard undo", "Verdict: guarded")
	e.Run("rmguard", "check", "rm -rf show/$SHOT").Want(t, 1, "$SHOT was empty")
	e.Run("rmguard", "check", `rm -rf "${SHOT:?}"`).Want(t, 0, "exported variables): $SHOT")
	e.Run("rmguard", "check", "/bin/rm -r show").Want(t, 1, "goes around the guard")
	e.Run("rmguard", "check", "rm -r free").Want(t, 0, "cannot be undone", "Verdict: free")
	e.Run("rmguard", "check", "rm -r free; rm -r show").Want(t, 1, "that part cannot be undone")
	if got := e.Run("rmguard", "check", "$'\\e[2J' '\x1b[H'").Want(t, 1, "Verdict: unknown"); strings.Contains(got.Stdout, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", got.Stdout)
	}
	e.Run("rmguard", "check", "rm", "-r", "show").Want(t, 2, "one argument")

	e.Write("snapshots/1/ts2/notes", "12345")
	e.Policy("version: 1\nprotect: [{path: $DIR/show/*}]\nbackups: [{name: filer, of: $DIR/show, snapshots: $DIR/snapshots/*}]\n")
	e.Run("rmguard", "check", "rm -r show/ts2").Want(t, 1, "Backups", "filer")
	e.Policy("version: 1\nprotect: nonsense: [")
	e.Run("rmguard", "check", "ls").Want(t, 2, "policy.yaml:2")
}

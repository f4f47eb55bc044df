package guard_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/job"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

const (
	allowAll   = "allow: [renames, temporary]"
	disposable = "disposable: [cache, '*.sim', 'shots/*/proxy']"
	wouldAsk   = "needs a confirmation"
)

// age lets the files so far become older than any job that follows, whose start is known to a few hundredths of a second.
func age() { time.Sleep(50 * time.Millisecond) }

// newWorkplace returns an ordinary user in a show that has some disposable files, beside a second show.
func newWorkplace(t *testing.T, keys ...string) *testenv.Env {
	e := newShow(t, keys...)
	for _, path := range []string{"ts2/cache/a", "ts2/fx/a.sim", "ts2/fx/b.sim", "ts2/draft/proxy/p", "ts3/notes.txt"} {
		e.Write("show/"+path, path)
	}
	e = e.Unprivileged().In("show/ts2")
	age()
	return e
}

func TestHarmlessWorkIsNeverAskedAboutAndCanBeUndone(t *testing.T) {
	for script, key := range map[string]string{
		"mv notes.txt n.txt":                             "renames",
		"mv chars/hero shots/":                           "renames",
		"mv chars/hero/* shots/":                         "renames",
		"mv -b notes.txt chars/hero/rig.ma":              "renames",
		"echo x > t; rm t":                               "temporary",
		"echo x > t; mv t ../../free/":                   "temporary",
		"mkdir -p d/e; touch d/e/f; rm -r d":             "temporary",
		"mkdir d; touch d/a d/b; rm d/*":                 "temporary",
		"echo x > ../../free/t; : > t; mv $DIR/free/t t": "temporary",
		"rm -r cache":                                    "disposable",
		"rm fx/*":                                        "disposable",
		"mv cache ../../free/":                           "disposable",
	} {
		t.Run(script, func(t *testing.T) {
			e := newWorkplace(t, allowAll, disposable, "who: {users: [someone-else]}")
			wantSilent(t, e.Sh(script))
			if got := events(t, e); len(got) != 1 || fmt.Sprint(got[0].Allowed) != "["+key+"]" || got[0].Job != operations(t, e)[0].Job || got[0].Job == "" {
				t.Errorf("logged %+v", got)
			}
			e.Run("rmguard", "undo").Want(t, 0, "Restored")
		})
	}
}

func TestWithEveryKeyOnHarmStillAsks(t *testing.T) {
	for _, script := range []string{
		"mv notes.txt tmp/", "mv notes.txt ../ts3/n", "mv notes.txt ../../free/", "mv notes.txt cache/", "mv notes.txt n.sim",
		"mv draft shots/020", // its proxy would become disposable
		"mv notes.txt t; rm t", "touch notes.txt; echo more >> notes.txt; rm notes.txt", "ln notes.txt t; mv notes.txt u; rm u",
		"mkdir d; mv notes.txt d; rm -r d", "echo x > t; mv t notes.txt", "mv notes.txt chars/hero/rig.ma",
		"rm -r -f *", "mkdir new; mv -t new *", "mv ../ts2 ../ts4", "rm -r fx", "rm fx/a.sim notes.txt",
		"mkdir ../ts5; touch ../ts5/a ../ts5/b; rm ../ts5/*", "mkdir ../ts5; rm -r ../ts5",
		"mkdir -p ../ts5/cache; touch ../ts5/a.sim; rm -r ../ts5/*",
		"RMGUARD_JOB=\"$$ forged\" RMGUARD_JOB_START=1 rm notes.txt; true",
	} {
		t.Run(script, func(t *testing.T) { newWorkplace(t, allowAll, disposable).Sh(script).Want(t, 1, wouldAsk) })
	}
}

func TestEachKeyIsOptIn(t *testing.T) {
	for key, scripts := range map[string][]string{
		"":                 {"mv notes.txt n", "touch t; rm t", "rm -r cache"},
		"allow: renames":   {"touch t; rm t"},
		"allow: temporary": {"mv notes.txt n"},
	} {
		t.Run(key, func(t *testing.T) {
			e := newWorkplace(t, key)
			for _, script := range scripts {
				e.Sh(script).Want(t, 1, wouldAsk)
			}
		})
	}
}

func TestTheKeysLoosenOnlyTheirOwnRuleAndNothingBesideDeny(t *testing.T) {
	e := newWorkplace(t)
	for policy, refusal := range map[string]string{
		"{path: $DIR/show/*, " + allowAll + ", disposable: cache}\n  - $DIR/show": wouldAsk,
		"{path: $DIR/show/*, " + allowAll + ", disposable: cache, require: deny}": "denies",
	} {
		e.Policy("version: 1\nprotect:\n  - " + policy)
		for _, script := range []string{"mv notes.txt n", "touch t; rm t", "rm -r cache"} {
			e.Sh(script).Want(t, 1, refusal)
		}
	}
}

func TestAColleaguesFilesAreDisposableButNeverRenamedUnasked(t *testing.T) {
	testenv.NeedRoot(t)
	e := newWorkplace(t, allowAll, disposable)
	for _, path := range []string{"chars/hero/skin.tx", "cache/a"} {
		testenv.Must(t, os.Chown(e.Path("show/ts2/"+path), 60002, 60002))
	}
	e.Sh("mv chars cast").Want(t, 1, wouldAsk)
	e.Sh("mv chars/hero/skin.tx .").Want(t, 1, wouldAsk)
	e.Sh("chmod 0 shots/010; mv shots s").Want(t, 1, wouldAsk)
	wantSilent(t, e.Sh("rm -rf cache"))
}

func TestAnAtomicSaveSpendsOnlyTheFileThatItReplaces(t *testing.T) {
	for key, saves := range map[string]int{"allow: renames": 4, "allow: temporary": 4, "": 2} {
		t.Run(key, func(t *testing.T) {
			e := newWorkplace(t, key, "routine: {files: 4, per: 1h}")
			const save = "echo new > t.exr; mv t.exr notes.txt"
			for range saves {
				wantSilent(t, e.Sh(save))
				age()
			}
			e.Sh(save).Want(t, 1, "Unusually much is being overwritten")
		})
	}
}

func TestAMoveIsNeverCalledARemoval(t *testing.T) {
	e := newWorkplace(t, "routine: {files: 1, per: 1h}")
	wantSilent(t, e.Run("mv", "notes.txt", "a"))
	said := e.Run("mv", "a", "b").Want(t, 1, "being moved").Stderr + e.Run("mv", "a", "tmp").Want(t, 1).Stderr + e.Run("mv", "--shred", "a", "b").Want(t, 1).Stderr
	said += e.Run("rmguard", "log").Want(t, 0, "abnormal move").Stdout + e.Run("rmguard", "check", "mv ../../show ../../s").Want(t, 1, "this moves").Stdout
	if strings.Contains(strings.ReplaceAll(said, t.Name(), ""), "remov") || strings.Contains(said, "delet") {
		t.Errorf("a move was described as:\n%s", said)
	}
	if got := events(t, e); got[1].Abnormal || !got[2].Abnormal {
		t.Errorf("only a move out of protection is abnormal: %+v", got)
	}
}

func TestCheckKnowsWhatIsAllowed(t *testing.T) {
	e := newWorkplace(t, allowAll, disposable, "who: {users: [someone-else]}")
	e.Run("rmguard", "check", "mv notes.txt n").Want(t, 1, "nobody would be asked (renames)", "Verdict: guarded")
	e.Run("rmguard", "check", "--json", "rm -r cache").Want(t, 1, `"allowed"`, `"disposable"`)
	e.Run("rmguard", "check", "mv notes.txt tmp").Want(t, 1, "Verdict: denied")
}

// The policy's own test of this cannot see the keys that depend on the files.
func TestAddingARuleNeverSparesAQuestion(t *testing.T) {
	e := newWorkplace(t)
	started := job.Job{Start: time.Now()}
	age()
	e.Write("show/ts2/chars/new", "")
	r := rand.New(rand.NewPCG(12, 25))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	rule := func() string {
		return "  - {path: " + e.Dir + pick("/show", "/show/*", "/show/*/chars", "/show/ts2/shots") +
			pick("", ", allow: renames", ", allow: temporary", ", "+allowAll) + pick("", ", disposable: cache", ", disposable: [hero, shots/010]") +
			pick("", "", ", scratch: tmp") + pick("", "", ", require: deny", ", require: password", ", who: {users: nobody-here}") + "}\n"
	}
	caller := account.Self()
	caller.Env = e.Environ()
	if os.Geteuid() == 0 {
		testenv.Must(t, os.Chown(e.Path("show/ts2/chars/new"), 60001, 60001))
		caller.EUID = 60001
	}
	decide := func(rules string, words []string) guard.Decision {
		pol, err := policy.Parse("policy", []byte("version: 1\nprotect:\n"+rules))
		testenv.Must(t, err)
		inv, err := plan.Make(argv.Parse(words[0], words[1:], nil), e.Cwd, pol.OnDisk())
		testenv.Must(t, err)
		return guard.Engine{Policy: pol}.Decide(t.Context(), guard.Request{Caller: caller, Job: guard.Job{Job: started}, Plan: &inv.Plan})
	}
	allowed := map[string]int{}
	for range 600 {
		path := func() string {
			return pick("chars/new", "chars/new", "chars/hero", "notes.txt", "cache", "shots/010", "tmp", "../ts3")
		}
		words := strings.Fields(pick("rm -r "+path(), "mv "+path()+" "+path(), "mv "+path()+" chars/x", "rm -r chars/new chars/hero"))
		rules, more := rule()+pick("", rule()), rule()
		before, after := decide(rules, words), decide(rules+more, words)
		if after.Verdict < before.Verdict || (after.Verdict != policy.Denied && len(after.Required) < len(before.Required)) {
			t.Fatalf("%q: %s with %d to answer for, and then %s with %d:\n%s%s", words, before.Verdict, len(before.Required), after.Verdict, len(after.Required), rules, more)
		}
		for _, key := range before.Allowed {
			allowed[key]++
		}
	}
	if min(allowed["renames"], allowed["temporary"], allowed["disposable"]) < 10 {
		t.Errorf("too few cases were allowed: %v", allowed)
	}
}

func TestTheStudioExampleLetsABuildThrough(t *testing.T) {
	testenv.Need(t, "autoconf", "make", "gcc")
	example, err := os.ReadFile(testenv.ModuleRoot(t) + "/examples/policies/studio.yaml")
	testenv.Must(t, err)
	e := newShow(t)
	rules, _, _ := strings.Cut(string(example), "backups:")
	e.Policy(strings.ReplaceAll(rules, "path: /", "path: $DIR/"))
	e.Write("show/ts2/tool/configure.ac", "AC_INIT([tool], [1])\nAC_PROG_CC\nAC_CHECK_HEADERS([stdio.h])\nAC_CHECK_FUNCS([strdup])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
	e.Write("show/ts2/tool/Makefile.in", "tool: tool.o\nclean:\n\trm -f tool tool.o\n")
	e.Write("show/ts2/tool/tool.c", "int main(void) { return 0; }\n")
	e = e.Unprivileged().In("show/ts2/tool")
	for _, line := range []string{
		"autoconf", "./configure", "./configure", "make", "make clean", "cd ../chars/hero; mv rig.ma rig_v2.ma",
		"for n in $(seq 1001 1060); do : > f.$n.exr; done", "for n in $(seq 1001 1060); do mv f.$n.exr f.1$n.exr; done",
	} {
		age()
		if r := e.Sh(line).Want(t, 0); r.Stderr != "" {
			t.Errorf("%s: %s", line, r.Stderr)
		}
	}
	wantSilent(t, e.Sh("ls -d conftest* confdefs.h tool.o 2>/dev/null || true"))
}

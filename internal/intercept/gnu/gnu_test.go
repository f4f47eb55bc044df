package gnu_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/intercept/gnu"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/original"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A fixture is a command that has been planned in a protected folder, which is the working directory.
type fixture struct {
	gnu.Command
	env    *testenv.Env
	policy *policy.Policy
}

func newFixture(t *testing.T, line, input string) fixture {
	t.Helper()
	e := testenv.New(t)
	for _, name := range []string{"a", "b", "dir/c"} {
		e.Write("show/"+name, name)
	}
	e.Policy("version: 1\nprotect: [$DIR/show]\n")
	t.Chdir(e.Path("show"))
	f := fixture{env: e, Command: gnu.Command{Caller: account.Self()}}
	f.Caller.Env = e.Environ()
	open := func(name, content string) *os.File {
		file, err := os.OpenFile(e.Write(e.Base+"/"+name, content), os.O_RDWR, 0)
		testenv.Must(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	output := open("output", "")
	f.Streams = original.Streams{In: open("input", input), Out: output, Err: output}

	words := strings.Fields(line)
	var err error
	f.policy, err = policy.Load(f.Caller.Getenv)
	testenv.Must(t, err)
	f.Program, err = original.Find(words[0])
	testenv.Must(t, err)
	f.Invocation, err = plan.Make(argv.Parse(words[0], words[1:], f.Caller.LookupEnv), "", f.policy.OnDisk())
	testenv.Must(t, err)
	return f
}

func (f fixture) keep(t *testing.T) (outcome guard.Outcome, output string) {
	t.Helper()
	j := trash.Begin(f.Caller, trash.Header{ID: "test", UID: f.Caller.UID, Time: time.Now(), Expires: time.Now().Add(time.Hour)})
	j.Expect(&f.Plan)
	outcome = f.Keep(t.Context(), j, f.Count(t.Context(), effect.CountOptions{UID: f.Caller.EUID}))
	j.Close()
	written, err := os.ReadFile(f.Streams.Out.Name())
	testenv.Must(t, err)
	return outcome, string(written)
}

// files lists the folder's files as NAME=CONTENT.
func (f fixture) files() string {
	return strings.Join(strings.Fields(f.env.In("show").Sh(`grep -r --exclude-dir=.rmguard . * | tr : = | sort`).Stdout), " ")
}

func TestKeepAnswersAsGNUAndCanBeUndone(t *testing.T) {
	const untouched = "a=a b=b dir/c=dir/c"
	for _, test := range []struct {
		line, input, output, files string
		failed                     bool
	}{
		{line: "rm a", files: "b=b dir/c=dir/c"},
		{line: "rm -f a missing", files: "b=b dir/c=dir/c"},
		{line: "rm missing a", output: "rm: cannot remove 'missing': No such file or directory\n", failed: true, files: "b=b dir/c=dir/c"},
		{line: "rm dir", output: "rm: cannot remove 'dir': Is a directory\n", failed: true, files: untouched},
		{line: "rm -d dir", output: "rm: cannot remove 'dir': Directory not empty\n", failed: true, files: untouched},
		{line: "rm -r dir/.", output: "rm: refusing to remove '.' or '..' directory: skipping 'dir/.'\n", failed: true, files: untouched},
		{line: "rm -rv dir", output: "removed 'dir/c'\nremoved directory 'dir'\n", files: "a=a b=b"},
		{line: "rm -i a b", input: "n\ny\n", output: "rm: remove regular file 'a'? rm: remove regular file 'b'? ", files: "a=a dir/c=dir/c"},
		{line: "rm -rI dir", input: "n\n", output: "rm: remove 1 argument recursively? ", files: untouched},
		{line: "mv -v a b", output: "renamed 'a' -> 'b'\n", files: "b=a dir/c=dir/c"},
		{line: "mv -b a b", files: "b=a b~=b dir/c=dir/c"},
		{line: "mv a b dir", files: "dir/a=a dir/b=b dir/c=dir/c"},
		{line: "mv a a", output: "mv: 'a' and 'a' are the same file\n", failed: true, files: untouched},
		{line: "mv dir a", output: "mv: cannot overwrite non-directory 'a' with directory 'dir'\n", failed: true, files: untouched},
		{line: "mv dir dir/sub", output: "mv: cannot move 'dir' to a subdirectory of itself, 'dir/sub'\n", failed: true, files: untouched},
	} {
		t.Run(test.line, func(t *testing.T) {
			f := newFixture(t, test.line, test.input)
			before := testenv.Snapshot(t, f.env.Dir)
			if outcome, output := f.keep(t); output != test.output || outcome.Failed != test.failed || f.files() != test.files {
				t.Errorf("printed %q, failed: %v, left %q", output, outcome.Failed, f.files())
			}
			search := trash.Search{Scope: store.Scope{Caller: f.Caller, Policy: f.policy}}
			for _, op := range search.All(t.Context()) {
				_, err := op.Undo(t.Context())
				testenv.Must(t, err)
			}
			testenv.WantTree(t, f.env.Dir, before)
		})
	}
}

func TestAFileThatThePlanDidNotSeeIsHandedBack(t *testing.T) {
	f := newFixture(t, "rm a b", "")
	f.MayChange = true
	testenv.Must(t, os.Rename(f.env.Write("show/new", "new"), "b"))
	outcome, output := f.keep(t)
	if outcome.Failed || output != "" || !slices.Equal(outcome.Changed, []int{1}) || f.files() != "b=new dir/c=dir/c" {
		t.Errorf("got %+v, printed %q, left %q", outcome, output, f.files())
	}
}

func TestDestroyKeepsNothing(t *testing.T) {
	f := newFixture(t, "rm dir a", "")
	if outcome := f.Destroy(t.Context()); !outcome.Failed || f.files() != "b=b dir/c=dir/c" || f.env.Exists("show/.rmguard") {
		t.Errorf("got %+v, left %q", outcome, f.files())
	}
}

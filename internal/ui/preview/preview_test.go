package preview_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/ui/preview"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const rules = `version: 1
protect:
  - path: $DIR/show/*
    reason: Live shows.
  - path: $DIR/show/*/chars
    require: password
  - path: $DIR/show/*/edit
    keep: 0
  - path: $DIR/dailies
    keep: 0
`

// A world is a folder with a policy. Commands in it are only ever planned.
type world struct {
	dir    string
	policy *policy.Policy
}

func newWorld(t testing.TB, dir string) world {
	dir, err := fsys.Resolve(dir)
	testenv.Must(t, err)
	pol, err := policy.Parse("policy.yaml", []byte(strings.ReplaceAll(rules, "$DIR", dir)))
	testenv.Must(t, err)
	return world{dir, pol}
}

// studio has a show of ten files of 100 bytes, and a few things around it.
func studio(t testing.TB) world {
	w := newWorld(t, t.TempDir())
	for name := range strings.FieldsSeq(`show/ts2/chars/a.ma show/ts2/chars/b.ma show/ts2/notes.txt show/ts2/edit/cut
		show/ts2/shots/sh1/f.1001.exr show/ts2/shots/sh1/f.1002.exr show/ts2/shots/sh1/f.1005.exr
		show/ts2/shots/sh1/cam show/ts2/shots/sh2/cam show/ts2/shots/sh2/set
		show/ts2/.rmguard/trash/old show/bugs/ant dailies/mon mine/notes.txt mine/new`) {
		w.write(t, name)
	}
	testenv.Must(t, os.Symlink("show/ts2/shots", w.dir+"/link"))
	return w
}

func (w world) write(t testing.TB, name string) {
	path := filepath.Join(w.dir, name)
	testenv.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, make([]byte, 100), 0o644)))
}

func (w world) plan(t testing.TB, words ...string) *effect.Plan {
	p, err := plan.Make(argv.Parse(words[0], words[1:], func(string) (string, bool) { return "", false }), w.dir, w.policy.OnDisk())
	testenv.Must(t, err)
	return &p.Plan
}

// start previews a line of commands joined by semicolons, in which @ stands for show/ts2.
func (w world) start(t testing.TB, line string, o preview.Options) *preview.Live {
	var plans []*effect.Plan
	for command := range strings.SplitSeq(strings.ReplaceAll(line, "@", "show/ts2"), ";") {
		plans = append(plans, w.plan(t, strings.Fields(command)...))
	}
	live := preview.Start(t.Context(), plans, o)
	t.Cleanup(live.Stop)
	return live
}

func (w world) print(t testing.TB, p prompt.Preview) string {
	var out strings.Builder
	testenv.Must(t, prompt.Print(&out, p))
	return strings.NewReplacer(w.dir+"/show/ts2", "@", w.dir, "~").Replace(out.String())
}

func TestWhatEachCommandShows(t *testing.T) {
	w := studio(t)
	for _, c := range []struct {
		line, word string
		files      int64
		shows      []string
	}{
		{"rm -rf @/chars @/edit @/notes.txt @/shots", "ts2", 10, []string{
			"rm would remove everything in @\n", "policy.yaml:3: Live shows.", "10 files, 1.0 kB: 100% of this tree",
			"all yours.  10 files changed in the last day", "Needs      your password", "6 files  f.1001-1005.exr"}},
		{"rm -r @", "ts2", 10, []string{"rm would remove @ and everything in it\n", "100% of this tree", "\n  shots/ "}},
		{"rm -r @/chars", "chars", 2, []string{"\nprotected by policy.yaml:5\nprotected by policy.yaml:3", "20% of the files in ts2"}},
		{"rm @/notes.txt", "notes.txt", 1, []string{"rm would remove @/notes.txt\n", "1 file, 100 B: 10% of the files in ts2"}},
		{"rm -r show", "show", 11, []string{"this takes "}},
		{"rm -r @ show/bugs", "show", 11, []string{"remove 2 folders in ~/show\n", "2 whole protected trees, such as ~/show/bugs"}},
		{"rm -r link/", "shots", 6, []string{"rm would empty @/shots\n", "the link stays", "60% of the files in ts2"}},
		{"rm -r link/ @/shots", "shots", 6, []string{"rm would remove @/shots and"}},
		{"rm link", "link", 1, []string{"rm would remove the link ~/link\n"}},
		{"rm -r @/shots/sh1/cam @/shots @/shots/sh2 @/shots link/sh1", "shots", 6, []string{"remove @/shots and"}},
		{"rm -r @/shots/sh1/cam @/shots/sh2", "shots", 3, []string{"remove 1 folder and 1 file in @/shots\n", "\n  sh1/cam "}},
		{"rm @/shots/sh1/f.1001.exr @/shots/sh1/f.1005.exr", "sh1", 2, []string{"f.1001-1005.exr", "skips 3 numbers"}},
		{"rm -r @/chars @/edit @/notes.txt @/shots mine", filepath.Base(w.dir), 12, []string{"the command names everything in @\n", "including 100% of ts2"}},
		{"rm dailies/mon", "mon", 1, []string{"This cannot be undone"}},
		{"mv @/shots mine", "shots", 6, []string{"mv would move @/shots to ~/mine/shots\n", "600 B moved: 60% of the files in ts2"}},
		{"mv @/shots @/edit mine", "ts2", 7, []string{"mv would move 2 folders in @ to ~/mine\n"}},
		{"mv -b @/shots/sh1/cam @/shots/sh1/f.1001.exr", "sh1", 2, []string{"mv would move 2 files in @/shots/sh1 within that folder\n"}},
		{"mv mine/new @/notes.txt", "notes.txt", 1, []string{"mv would overwrite @/notes.txt with new\n", "100 B overwritten"}},
		{"mv -b mine/new @/notes.txt", "notes.txt", 1, []string{"mv would move @/notes.txt to '@/notes.txt~'\n"}},
		{"mv @/chars/a.ma @/chars/b.ma", "chars", 2, []string{"1 file, 100 B overwritten; 1 file, 100 B moved", "file   overwritten", "file   moved"}},
		{"rm @/shots/sh1/cam; mv @/shots mine", "ts2", 6, []string{"This line would remove", "1 file, 100 B lost; 5 files, 500 B moved"}},
		{"rm -r @/shots; rm -r @/shots/sh1 @/shots", "shots", 6, nil},
		{"rm -f missing", "0", 0, []string{"rm would take nothing away"}},
	} {
		live := w.start(t, c.line, preview.Options{Caller: account.Self()})
		p := live.Final(t.Context())
		out := w.print(t, p)
		if got := live.Totals(); got.Files != c.files || !got.Done || p.Word != c.word || p.Counting {
			t.Errorf("%s: %+v, word %q, counting %v; want %d files and %q", c.line, got, p.Word, p.Counting, c.files, c.word)
		}
		for _, want := range c.shows {
			if !strings.Contains(out, want) {
				t.Errorf("%s: no %q in\n%s", c.line, want, out)
			}
		}
	}
}

func TestOptions(t *testing.T) {
	w := studio(t)
	o := preview.Options{Caller: account.Self(), Keep: 14 * 24 * time.Hour, Typed: []string{"one", "two"}, Notes: []string{"budget spent"}, Headline: "Purge", Word: "all"}
	p := w.start(t, "rm -r @", o).Final(t.Context())
	for _, want := range []string{"Purge\n", "You typed  one\n           two\n", "budget spent", "for 14 days, with: rmguard undo"} {
		if out := w.print(t, p); !strings.Contains(out, want) || p.Word != "all" {
			t.Errorf("no %q in\n%s", want, out)
		}
	}
	o.Irreversible = "no trash is in reach"
	p = w.start(t, "rm -r @", o).Preview()
	if got, want := p.Facts[len(p.Facts)-1], (prompt.Fact{Label: "Undo", Text: "This cannot be undone: no trash is in reach", Tone: prompt.Danger}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAHardNameIsConfirmedByItsCount(t *testing.T) {
	w := studio(t)
	for name, word := range map[string]string{
		"old cut (2)": "old cut (2)", "-rf": "-rf",
		"new\nline": "2", "\x1b[2J": "2", "絵コンテ": "2", "trailing ": "2", "two  spaces": "2", `a"b`: "2", strings.Repeat("n", 200): "2",
	} {
		w.write(t, "show/ts2/"+name+"/a")
		w.write(t, "show/ts2/"+name+"/b")
		p := preview.Start(t.Context(), []*effect.Plan{w.plan(t, "rm", "-r", "show/ts2/"+name)}, preview.Options{Caller: account.Self()}).Final(t.Context())
		if p.Word != word {
			t.Errorf("%q: the word is %q, want %q", name, p.Word, word)
		}
	}
}

func TestAnUnfinishedCountIsNeverShownAsFinal(t *testing.T) {
	w := studio(t)
	w.write(t, "show/é/a")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	live := preview.Start(ctx, []*effect.Plan{w.plan(t, "rm", "-r", "show/é")}, preview.Options{Caller: account.Self()})
	if err := live.Wait(t.Context()); !errors.Is(err, context.Canceled) || live.Totals().Done {
		t.Errorf("Wait: %v, %+v", err, live.Totals())
	}
	if p := live.Final(t.Context()); p.Word != "" || !strings.Contains(w.print(t, p), "at least 0 files") {
		t.Errorf("word %q in\n%s", p.Word, w.print(t, p))
	}
}

func TestFoldersOpen(t *testing.T) {
	rows := studio(t).start(t, "rm -r @", preview.Options{Caller: account.Self()}).Final(t.Context()).Rows
	for _, name := range []string{"shots/", "sh1/", "f.1001-1005.exr"} {
		if rows[0].Name != name {
			t.Fatalf("the largest row is %q, want %q", rows[0].Name, name)
		}
		for parent := rows[0]; parent.Open != nil; time.Sleep(time.Millisecond) {
			rows = parent.Open()
			var files int64
			for _, row := range rows {
				files += row.Files
			}
			if files == parent.Files {
				break
			}
		}
	}
}

func TestHardLinksCountByName(t *testing.T) {
	w := studio(t)
	testenv.Must(t, os.Link(w.dir+"/show/ts2/chars/a.ma", w.dir+"/show/ts2/chars/c.ma"))
	out := w.print(t, w.start(t, "rm -r @/chars", preview.Options{Caller: account.Self()}).Final(t.Context()))
	if !strings.Contains(out, "3 files, 300 B") || !strings.Contains(out, "2 files are hard-linked") {
		t.Error(out)
	}
}

func TestOwners(t *testing.T) {
	testenv.NeedRoot(t)
	w := studio(t)
	for _, c := range []struct {
		file string
		uid  int
		want string
	}{
		{"a.ma", 54321, "2 people; 50% is yours"},
		{"b.ma", 54322, "2 people; none is yours"},
		{"b.ma", 54321, "owned by user 54321, not by you"},
	} {
		testenv.Must(t, os.Chown(w.dir+"/show/ts2/chars/"+c.file, c.uid, c.uid))
		facts := w.start(t, "rm -r @/chars", preview.Options{Caller: account.Self()}).Final(t.Context()).Facts
		if !slices.ContainsFunc(facts, func(f prompt.Fact) bool { return strings.HasPrefix(f.Text, c.want) }) {
			t.Errorf("no %q in %+v", c.want, facts)
		}
	}
}

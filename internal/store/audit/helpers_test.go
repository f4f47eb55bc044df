package audit

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// tree is a folder with a store, which everyone can reach.
type tree struct {
	t          *testing.T
	dir, store string
}

// newTree also gives the test its own HOME and syslog address.
func newTree(t *testing.T) tree {
	t.Helper()
	base, err := os.MkdirTemp("/tmp", "audit-")
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(base)) })
	base, err = filepath.EvalSymlinks(base)
	testenv.Must(t, err)
	testenv.Must(t, os.Chmod(base, 0o755))
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("HOME", base+"/home")
	t.Setenv("RMGUARD_SYSLOG", base+"/syslog")
	w := tree{t, base + "/show", base + "/show/.rmguard"}
	w.mkdir("", 0o755)
	return w
}

func (w tree) path(rel string) string { return filepath.Join(w.dir, rel) }

func (w tree) mkdir(rel string, mode os.FileMode) {
	w.t.Helper()
	testenv.Must(w.t, os.Mkdir(w.path(rel), mode))
	testenv.Must(w.t, os.Chmod(w.path(rel), mode))
}

func (w tree) removal(id string, paths ...string) Event {
	e := New(account.Self(), append([]string{"rm", "-r"}, paths...), w.dir)
	e.ID, e.Outcome = id, Done
	for _, rel := range paths {
		e.Targets = append(e.Targets, Target{Kind: "remove", Path: text.Name(w.path(rel))})
	}
	return e
}

func (w tree) move(id, from, to string) Event {
	e := w.removal(id, from)
	e.Targets[0].Kind, e.Targets[0].To = Move, text.Name(w.path(to))
	return e
}

func (w tree) log(events ...Event) {
	w.t.Helper()
	for _, e := range events {
		testenv.Must(w.t, Write(account.Self(), e, []string{w.store}))
	}
}

// sharedFile returns the path of the log that colleagues can read.
func (w tree) sharedFile() string {
	return w.store + "/log/" + fileStem(New(account.Self(), nil, "")) + ".jsonl"
}

// want checks which events a query finds, and returns what was skipped.
func (w tree) want(q Query, ids ...string) []string {
	w.t.Helper()
	events, skipped := Read(w.t.Context(), account.Self(), q)
	var got []string
	for _, e := range events {
		got = append(got, e.ID)
	}
	if !slices.Equal(got, ids) {
		w.t.Errorf("%+v finds %q, want %q; skipped: %q", q, got, ids, skipped)
	}
	return skipped
}

func (w tree) wantAt(rel string, ids ...string) []string {
	w.t.Helper()
	return w.want(Query{Paths: []string{w.dir + "/" + rel}}, ids...)
}

package trash_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/policy"
)

// The fixture holds "rm -r chars odd\xff" and then "mv a b". It is never edited.
const removal, move = "261225-090158-vkjyvz", "261225-090158-b7aq92"

// fixtureTree lays the fixture out as the caller's trash, and returns the tree and the caller's folder in its store.
func fixtureTree(t *testing.T) (tree, owner string) {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	for _, name := range []string{"HOME", "TMPDIR", "XDG_STATE_HOME"} {
		t.Setenv(name, base)
	}
	tree = base + "/show"
	owner = tree + "/.rmguard/" + strconv.Itoa(os.Getuid())
	testenv.Must(t, os.CopyFS(owner, os.DirFS("testdata/version1")))
	testenv.Must(t, os.Chmod(owner, 0o700))
	return tree, owner
}

func TestVersion1StillOpens(t *testing.T) {
	tree, _ := fixtureTree(t)
	moved := time.Unix(0, 1798189318272461181)
	testenv.Must(t, os.WriteFile(tree+"/b", []byte("new\n"), 0o644))
	testenv.Must(t, os.Chmod(tree+"/b", 0o644))
	testenv.Must(t, os.Chtimes(tree+"/b", moved, moved))

	search := trash.Search{Scope: store.Scope{Caller: account.Self(), Policy: policy.Builtin(), Trees: []string{tree}}}
	ops := search.All(t.Context())
	if len(ops) != 2 || ops[0].ID != removal || ops[1].ID != move || ops[0].Argv[3] != "odd\xff" || ops[0].Expires.Sub(ops[0].Time) != policy.DefaultKeep {
		t.Fatalf("read %+v with %v", ops, search.Problems)
	}
	for _, op := range ops {
		if r, err := op.Undo(t.Context()); err != nil || len(r.Conflicts) > 0 {
			t.Fatalf("%+v, %v", r, err)
		}
	}
	for path, want := range map[string]string{"chars/rig.ma": "rig\n", "odd\xff": "odd\n", "a": "new\n", "b": "old\n"} {
		if got, err := os.ReadFile(tree + "/" + path); string(got) != want {
			t.Errorf("%q holds %q: %v", path, got, err)
		}
	}
}

func TestANewerRecordIsNamedAndLeftAlone(t *testing.T) {
	tree, owner := fixtureTree(t)
	testenv.Must(t, os.WriteFile(owner+"/"+removal+"/record.jsonl", []byte(`{"version":2,"id":"x"}`+"\n"), 0o600))
	search := trash.Search{Scope: store.Scope{Caller: account.Self(), Policy: policy.Builtin(), Trees: []string{tree}}}
	if ops := search.All(t.Context()); len(ops) != 1 || len(search.Problems) != 1 || !strings.Contains(search.Problems[0].Error(), "format version 2") {
		t.Errorf("read %d operations with %v", len(ops), search.Problems)
	}
}

func TestFilesWithoutARecordAreCountedAndNeverDue(t *testing.T) {
	for _, record := range []string{`{"vers`, ""} {
		tree, owner := fixtureTree(t)
		testenv.Must(t, os.WriteFile(owner+"/"+removal+"/record.jsonl", []byte(record), 0o600))
		op, err := (&trash.Search{Scope: store.Scope{Caller: account.Self(), Policy: policy.Builtin(), Trees: []string{tree}}}).ByID(t.Context(), removal)
		testenv.Must(t, err)
		if files, bytes := op.Totals(); !op.IsDamaged() || files != 2 || bytes != 8 || op.IsDue(time.Now().AddDate(100, 0, 0)) {
			t.Errorf("%q was read as %+v", record, op)
		}
	}
}

// FuzzRecord reads any record, and purges it: whatever it says, nothing outside
// the store may go. It does not undo, which may rightly write wherever its author can.
func FuzzRecord(f *testing.F) {
	for _, id := range []string{removal, move} {
		record, err := os.ReadFile("testdata/version1/" + id + "/record.jsonl")
		testenv.Must(f, err)
		f.Add(record)
		f.Add(append(record, `{"peer":"../.rmguard"}`+"\n"+`{"n":1,"kind":"remove","path":"../precious"}`+"\n"+`{"n":7,"kind":"copy","path":"","to":"/"}`...))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		tree, owner := fixtureTree(t)
		testenv.Must(t, os.WriteFile(owner+"/"+removal+"/record.jsonl", record, 0o600))
		for _, path := range []string{"/chars", "/../precious"} {
			testenv.Must(t, os.WriteFile(tree+path, nil, 0o644))
		}
		before := testenv.Snapshot(t, filepath.Dir(tree))
		search := trash.Search{Scope: store.Scope{Caller: account.Self(), Policy: policy.Builtin(), Trees: []string{tree}}}
		for _, op := range search.All(t.Context()) {
			op.Touches(tree)
			purge := op.PurgeAll()
			purge.Named = true
			// A record may tell of a hidden file that never was.
			if done, err := purge.Run(t.Context(), new(atomic.Int64)); !done.Whole {
				t.Errorf("%s was read but not purged: %v", op.ID, err)
			}
		}
		testenv.WantTree(t, filepath.Dir(tree), before)
	})
}

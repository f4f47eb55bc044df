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

// The fixture is never edited. It holds "rm -r chars odd\xff", of which a colleague has restored one file; "mv a b";
// "rm c", which has been undone; and "rm ../../d ../../e" from a private folder, of which d has been restored.
const fixtureBin = "261229-152859.401670_1209600_1_37aacce00f56421ff05d"

// binFixture lays the fixture out as the caller's trash, and returns a search of its tree, the tree and the record.
func binFixture(t *testing.T) (search *trash.Search, tree, record string) {
	t.Helper()
	tree, version1 := fixtureTree(t)
	testenv.Must(t, os.RemoveAll(version1))
	owner := tree + "/.rmguard/trash." + strconv.Itoa(os.Getuid())
	testenv.Must(t, os.CopyFS(owner, os.DirFS("testdata/version2")))
	for _, dir := range []string{owner, owner + "/" + fixtureBin + "/in"} {
		testenv.Must(t, os.Chmod(dir, 0o755))
	}
	search = &trash.Search{Scope: store.Scope{Caller: account.Self(), Policy: policy.Builtin(), Trees: []string{tree}}}
	return search, tree, owner + "/" + fixtureBin + "/in/record.jsonl"
}

func TestVersion2StillOpens(t *testing.T) {
	search, tree, _ := binFixture(t)
	moved := time.Unix(0, 1798558139273901406)
	testenv.Must(t, os.WriteFile(tree+"/b", []byte("new\n"), 0o644))
	testenv.Must(t, os.Chmod(tree+"/b", 0o644))
	testenv.Must(t, os.Chtimes(tree+"/b", moved, moved))
	ops := search.All(t.Context())
	if len(ops) != 3 || ops[0].Argv[3] != "odd\xff" || ops[2].Cwd != "/show/ts2/mine/desk" {
		t.Fatalf("read %+v with %v", ops, search.Problems)
	}
	for i, files := range []int64{2, 2, 1} {
		if r, err := ops[i].Undo(t.Context()); err != nil || len(r.Conflicts) > 0 || r.Files != files {
			t.Fatalf("%+v, %v", r, err)
		}
	}
	for path, want := range map[string]string{"chars/rig.ma": "rig\n", "odd\xff": "odd\n", "a": "new\n", "b": "old\n", "e": "rest\n"} {
		if got, err := os.ReadFile(tree + "/" + path); string(got) != want {
			t.Errorf("%q holds %q: %v", path, got, err)
		}
	}
	if _, err := os.Lstat(tree + "/.rmguard"); err == nil {
		t.Error("the store is left")
	}
}

func TestANewerBinIsNamedAndLeftAlone(t *testing.T) {
	search, tree, record := binFixture(t)
	testenv.Must(t, os.WriteFile(record, []byte(`{"version":3}`+"\n"), 0o644))
	before := testenv.Snapshot(t, tree+"/.rmguard")
	if ops := search.All(t.Context()); len(ops) != 0 || len(search.Problems) != 1 || !strings.Contains(search.Problems[0].Error(), "format version 3") {
		t.Errorf("read %d operations with %v", len(ops), search.Problems)
	}
	search.RemoveEmptyBins()
	testenv.WantTree(t, tree+"/.rmguard", before)
}

// FuzzBin is FuzzRecord for the record of a bin.
func FuzzBin(f *testing.F) {
	record, err := os.ReadFile("testdata/version2/" + fixtureBin + "/in/record.jsonl")
	testenv.Must(f, err)
	f.Add(record)
	f.Add(record[len(record)/3:])
	f.Add(append(record, "\n"+`{"op":"../x"}`+"\n"+`{"n":1,"kind":"remove","path":"../precious"}`+"\n\n"+`{"op":"a"}`+"\n"+`{"n":7,"kind":"remove","path":"chars"}`...))
	f.Fuzz(func(t *testing.T, lines []byte) {
		search, tree, record := binFixture(t)
		testenv.Must(t, os.WriteFile(record, lines, 0o644))
		for _, path := range []string{"/chars", "/../precious"} {
			testenv.Must(t, os.WriteFile(tree+path, nil, 0o644))
		}
		before := testenv.Snapshot(t, filepath.Dir(tree))
		for _, op := range search.All(t.Context()) {
			_, _ = new(trash.Rehearsal).Undo(t.Context(), op)
			purge := op.PurgeAll()
			purge.Named = true
			if done, err := purge.Run(t.Context(), new(atomic.Int64)); !done.Whole && !op.IsClosed() {
				t.Errorf("%s was read but not purged: %v", op.ID, err)
			}
		}
		testenv.WantTree(t, filepath.Dir(tree), before)
	})
}

package guard_test

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// unattended lets the test's accounts through a rule unasked.
var unattended = "unattended: {users: [" + strconv.Itoa(os.Getuid()) + ", 60001, 60002]}"

// inside is for tests of a store that lies in its tree, and so is copied, moved and deleted with it.
const inside = "trash: ."

// newShow makes a small show under show/ts2, protected by a rule with these further keys.
func newShow(t *testing.T, keys ...string) *testenv.Env {
	t.Helper()
	t.Parallel()
	return makeShow(t, keys...)
}

func makeShow(t *testing.T, keys ...string) *testenv.Env {
	t.Helper()
	e := testenv.New(t)
	for _, path := range []string{"chars/hero/rig.ma", "chars/hero/skin.tx", "shots/010/beauty.1001.exr", "notes.txt", "tmp/junk"} {
		e.Write("show/ts2/"+path, "the content of "+path)
	}
	e.Write("free/file", "free")
	protect(e, keys...)
	return e
}

func protect(e *testenv.Env, keys ...string) {
	keys = append([]string{"path: $DIR/show/*", "reason: Live shows.", "scratch: [tmp]"}, keys...)
	e.Policy("version: 1\nprotect:\n  - " + strings.Join(keys, "\n    ") + "\n")
}

type event struct {
	ID, Outcome, Operation, Reason, Job string
	Argv, Allowed                       []string
	Files, Bytes                        int64
	Abnormal                            bool
}

func events(t *testing.T, e *testenv.Env) (list []event) {
	t.Helper()
	for line := range strings.Lines(e.Run("rmguard", "log", "--json").Want(t, 0).Stdout) {
		list = append(list, event{})
		testenv.Must(t, json.Unmarshal([]byte(line), &list[len(list)-1]))
	}
	return list
}

func operations(t *testing.T, e *testenv.Env) (list []event) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(e.Run("rmguard", "trash", "list", "--json").Want(t, 0).Stdout), &list))
	return list
}

func wantSilent(t *testing.T, r testenv.Result) {
	t.Helper()
	if r != (testenv.Result{}) {
		t.Fatalf("want silence and exit code 0, got %+v", r)
	}
}

func wantGone(t *testing.T, e *testenv.Env, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if e.Exists(path) {
			t.Fatalf("%q is still there", path)
		}
	}
}

func wantContent(t *testing.T, e *testenv.Env, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(e.Path(path)); string(got) != want {
		t.Fatalf("%q holds %q (%v), want %q", path, got, err, want)
	}
}

// dropSums lets a script edit the record in its working directory without damaging it.
const dropSums = `sed -i 's/,"sum":"[0-9a-f]*"//' record.jsonl`

// toVersion1 lays every operation out as version 1 of the trash does, with only the lines that it needs.
const toVersion1 = `(umask 077; for record in $(find . -path '*/trash.*/record.jsonl'); do
  bin=${record%/*}; owner=${record%%/trash.*}/$(stat -c %u $record)
  for id in $(sed -n 's/^{"op":"\(.*\)"}$/\1/p' $record | sort -u); do
    [ ! -e $bin/$id.closed ] || continue
    mkdir -p $owner/$id/files
    cat $record $bin/private.json[l] 2>/dev/null | awk -v id=$id '/^{"op"/ { mine = index($0, id); next } mine && NF' |
      sed '/^{"folder"/d; /^{"header"/d; s/,"sum":"[0-9a-f]*"//; s/^{"event":"finished".*/{"event":"finished"}/' >> $owner/$id/record.jsonl
    for held in $bin/files/$id.*; do [ ! -e $held ] || /bin/mv $held $owner/$id/files/${held##*.}; done
    chown $(stat -c %u:%g $record) $owner $owner/$id $owner/$id/files $owner/$id/record.jsonl
  done
done; find . -name 'trash.[0-9]*' -prune -exec /bin/rm -r {} +)`

// eachRecordForm runs a test with the trash as it is written, and in version 1. The test runs the script that it is given once it has made its operations.
func eachRecordForm(t *testing.T, test func(t *testing.T, reduce string)) {
	t.Run("version 2", func(t *testing.T) { test(t, "true") })
	t.Run("version 1", func(t *testing.T) { test(t, toVersion1) })
}

// wantTrashed fails unless the trash holds this many files with the content of the show's file at rel.
func wantTrashed(t *testing.T, e *testenv.Env, dir, rel string, want int) {
	t.Helper()
	found := e.Sh("grep -rlx 'the content of " + rel + "' " + dir + " | grep /.rmguard || true").Stdout
	if strings.Count(found, "\n") != want {
		t.Fatalf("want %d of %s in the trash, got:\n%s", want, rel, found)
	}
}

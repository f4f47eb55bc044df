package record

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/policy"
)

// fixture was written by the first release, and is never edited.
const fixture = "testdata/v1.drill"

func fixtureRecord() (Record, []Key) {
	at := time.Date(2026, 3, 9, 4, 0, 0, 0, time.UTC)
	b := policy.Backup{Name: "vault", Of: "/show", Restic: &policy.Restic{Repository: "/mnt/vault", PasswordFile: "/etc/rmguard/vault.pass"}}
	keys := []Key{
		KeyOf("ts2/chars/hero.ma", 12, 5000, 1.7e18, 1.71e18), KeyOf("ts2/bad\xff", 13, 0, 1.7e18, 1.7e18), KeyOf("top", 1<<40+14, 1, -1e9, 1.7e18),
	}
	slices.Sort(keys)
	return Record{
		Version: 1, Definition: Definition(b), Time: at, BackupTime: at.Add(-time.Hour), Passed: true, Compared: 2, Covered: 3, Restore: 1.5,
		LiveDevice: Digest("server filer"), Device: Digest("server vault"), Remote: true,
		Damaged: []PathHash{HashPath("ts2/old")}, Waiting: map[PathHash]time.Time{HashPath("ts2/new"): at},
	}, keys
}

func TestFixture(t *testing.T) {
	data, err := os.ReadFile(fixture)
	testenv.Must(t, err)
	got, section, err := decode(bytes.NewReader(data), int64(len(data)))
	testenv.Must(t, err)
	keys, err := readKeys(section, []string{""})
	testenv.Must(t, err)
	if want, wantKeys := fixtureRecord(); !reflect.DeepEqual(*got, want) || !slices.Equal(keys, wantKeys) {
		t.Errorf("got %+v and %x", got, keys)
	}
	for cut := range len(data) {
		if _, _, err := decode(bytes.NewReader(data[:cut]), int64(cut)); err == nil {
			t.Errorf("accepted the first %d bytes", cut)
		}
	}
}

func FuzzDecode(f *testing.F) {
	data, err := os.ReadFile(fixture)
	testenv.Must(f, err)
	f.Add(data, "ts2/chars")
	f.Add([]byte("{\"version\":1,\"covered\":-1}\n"), "")
	f.Fuzz(func(t *testing.T, data []byte, rel string) {
		r, section, err := decode(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		if state, _ := Judge(policy.Backup{MaxAge: time.Hour}, r, time.Now()); state == Verified && !r.Passed {
			t.Error("a failed drill counts")
		}
		if keys, err := readKeys(section, []string{rel, "x"}); err == nil && (!slices.IsSorted(keys) || int64(len(keys)) > r.Covered) {
			t.Errorf("got %x", keys)
		}
	})
}

func TestLoadsOnlyTheKeysBeneathThePaths(t *testing.T) {
	b := newBackup(t)
	byPath := map[string]Key{}
	var keys []Key
	var many []string
	for i := range 4000 {
		rel := fmt.Sprintf("s%d/d%d/f%d", i%20, i%7, i)
		byPath[rel] = KeyOf(rel, 1, 1, 1, 1)
		keys, many = append(keys, byPath[rel]), append(many, rel)
	}
	testenv.Must(t, Save(account.Self(), b, Record{Time: time.Now()}, keys))
	for most, rels := range map[int][]string{60: {"s3/d3"}, 500: {"s3/d3", "s3", "s4/d4/f4"}, 4000: many} {
		found, err := Load(account.Self(), b, rels, time.Now())
		testenv.Must(t, err)
		for path, key := range byPath {
			wanted := most == 4000 || slices.ContainsFunc(rels, func(rel string) bool { return strings.HasPrefix(path+"/", rel+"/") })
			if _, ok := slices.BinarySearch(found.Keys, key); wanted && !ok || len(found.Keys) > most {
				t.Fatalf("%v: %d keys, and %s found: %v", rels[0], len(found.Keys), path, ok)
			}
		}
	}
}

func newBackup(t *testing.T) policy.Backup {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	return policy.Backup{Name: "filer", Of: t.TempDir(), Snapshots: "/snaps/*"}
}

func TestWhatIsNotBelieved(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(path string) error
		want  string // the error; none means that no record is found
	}{
		"writable by others": {func(p string) error { return os.Chmod(p, 0o664) }, ""},
		"a link":             {func(p string) error { _ = os.Rename(p, p+"~"); return os.Symlink(p+"~", p) }, ""},
		"a FIFO":             {func(p string) error { _ = os.Remove(p); return unix.Mkfifo(p, 0o644) }, ""},
		"another backup's":   {func(p string) error { data, _ := os.ReadFile(fixture); return os.WriteFile(p, data, 0o644) }, ""},
		"cut short":          {func(p string) error { return os.Truncate(p, 20) }, "damaged"},
		"a newer format":     {func(p string) error { return os.WriteFile(p, []byte("{\"version\":2,\"time\":1}\n"), 0o644) }, "newer rmguard"},
		"from the future": {func(p string) error {
			return os.WriteFile(p, []byte(`{"version":1,"time":"2999-01-01T00:00:00Z"}`+"\n"), 0o644)
		}, "future"},
	} {
		b := newBackup(t)
		for range 2 {
			testenv.Must(t, Save(account.Self(), b, Record{Time: time.Now(), Passed: true}, nil))
		}
		paths, _ := filepath.Glob(SharedFolder(b) + "/*")
		if len(paths) != 1 {
			t.Fatalf("records: %v", paths)
		}
		testenv.Must(t, c.spoil(paths[0]))
		if found, err := Load(account.Self(), b, nil, time.Now()); found.Record != nil || (err != nil) != (c.want != "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %+v, %v", name, found.Record, err)
		}
	}
}

func TestJudge(t *testing.T) {
	now := time.Now()
	day := 24 * time.Hour
	for phrase, c := range map[string]struct {
		b policy.Backup
		r *Record
	}{
		"never verified":                         {},
		"failed its check 3 days ago":            {r: &Record{Time: now.Add(-3 * day)}},
		"stale, so it failed its check just now": {r: &Record{Time: now, Failed: []string{"fresh"}}},
		"failed its check just now":              {policy.Backup{MaxRestore: time.Minute}, &Record{Time: now, Passed: true, Restore: 61}},
		"overdue, not checked for 8 days":        {r: &Record{Time: now.Add(-8 * day), Passed: true}},
		"passed its check 8 days ago":            {policy.Backup{VerifyEvery: 9 * day}, &Record{Time: now.Add(-8 * day), Passed: true}},
		"stale, its verified copy is 2 days old": {policy.Backup{MaxAge: day}, &Record{Time: now, BackupTime: now.Add(-2 * day), Passed: true}},
	} {
		if state, got := Judge(c.b, c.r, now); got != phrase || (state == Verified) != strings.HasPrefix(phrase, "passed") {
			t.Errorf("got %s, %q; want %q", state, got, phrase)
		}
	}
}

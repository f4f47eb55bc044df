package jobrecord

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
)

// openWith opens a record whose file, at the returned path, holds data.
func openWith(t *testing.T, data string) (r *Record, path string, err error) {
	t.Helper()
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	t.Setenv("TMPDIR", t.TempDir())
	path = state + "/rmguard/jobs/job"
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(t, os.WriteFile(path, []byte(data), 0o600))
	r, err = Open(t.Context(), account.Self(), "job")
	t.Cleanup(r.Close)
	return r, path, err
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("the file holds %s (%v), want %s", got, err, want)
	}
}

func TestVersion1OpensAndIsSavedUnchanged(t *testing.T) {
	fixture, err := os.ReadFile("testdata/job-v1.json")
	testenv.Must(t, err)
	r, path, err := openWith(t, string(fixture))
	testenv.Must(t, err)
	if len(r.Grants) != 1 || r.Grants[0].Folder != "/show/ts2/seq/b" {
		t.Errorf("read %+v", r)
	}
	testenv.Must(t, r.Save())
	wantFile(t, path, string(fixture))
}

func TestATornRecordGrantsNothing(t *testing.T) {
	r, path, err := openWith(t, `{"version":1,"grants":[{"folder":"/show/ts2","used":"2026-12-29T10:00:00Z"}],"full`)
	testenv.Must(t, err)
	testenv.Must(t, r.Save())
	wantFile(t, path, `{"version":1}`)
}

func TestANewerRecordIsLeftAlone(t *testing.T) {
	const newer = `{"version":2,"grants":7}`
	_, path, err := openWith(t, newer)
	if err == nil || !strings.Contains(err.Error(), "newer rmguard") {
		t.Errorf("got %v", err)
	}
	wantFile(t, path, newer)
}

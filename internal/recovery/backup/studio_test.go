package backup_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/recovery/backup"
	"github.com/rmguard/rmguard/internal/recovery/cover"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/policy"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	header = "version: 1\nprotect: [{path: $DIR/show, scratch: [tmp]}]\nbackups:\n"
	filer  = "  - {name: filer, of: $DIR/show, snapshots: $DIR/snaps/*, max_age: 24h}\n"
	vault  = "  - {name: vault, of: $DIR/show, offsite: true, restic: {repository: $DIR/repo, password_file: $DIR/pass}}\n"
)

var oddNames = []string{"a[1].txt", "star*", "what?", `back\slash`, "new\nline", "bad\xff", "bad\xfe", "bad\ufffd", "dir\xfd/f", "dir\xfc/f", " space ", "-dash", "a,b", "$HOME", "\x1b[31m"}

// studio is a small show and a policy for it.
type studio struct {
	*testenv.Env
	t *testing.T
}

func newStudio(t *testing.T, backups string) studio {
	s := studio{testenv.New(t), t}
	s.Policy(header + backups)
	for _, dir := range []string{"chars/hero", "chars/extra", "shots/010", "shots/020"} {
		for i := range 5 {
			s.Write(fmt.Sprintf("show/%s/f%d", dir, i), fmt.Sprintf("%s, file %d\n", dir, i))
		}
	}
	for i, name := range oddNames {
		s.Write("show/odd/"+name, fmt.Sprint("odd ", i))
	}
	s.Write("show/empty", "")
	s.Write("show/tmp/cache", "scratch")
	s.do("ln -s chars/hero show/link; ln -s nowhere show/dangling; ln show/shots/010/f0 show/hard; mkfifo show/fifo")
	return s
}

// do runs a script with the system's own rm and mv, apart in time from what came before and after.
func (s studio) do(script string) {
	s.t.Helper()
	const tick = 12 * time.Millisecond // file times advance in steps of up to 10 ms
	time.Sleep(tick)
	s.Sh("PATH='"+os.Getenv("PATH")+"'; "+script).Want(s.t, 0)
	time.Sleep(tick)
}

// snapshot copies the show to snaps/1, without its scratch.
func (s studio) snapshot() {
	s.t.Helper()
	s.do("mkdir -p snaps; cp -a show snaps/1; rm -rf snaps/1/tmp snaps/1/.rmguard; touch snaps/1")
}

// flip is a script that changes a file's first byte and puts its time back.
func flip(path string) string {
	return fmt.Sprintf("touch -r %[1]s $TMPDIR/t; printf X | dd of=%[1]s conv=notrunc 2>/dev/null; touch -r $TMPDIR/t %[1]s", path)
}

func (s studio) verify(args ...string) testenv.Result {
	s.t.Helper()
	return s.Run("rmguard", append([]string{"backup", "verify"}, args...)...)
}

func (s studio) result(code int, args ...string) backup.Result {
	s.t.Helper()
	var results []backup.Result
	testenv.Must(s.t, json.Unmarshal([]byte(s.verify(append(args, "--json")...).Want(s.t, code).Stdout), &results))
	return results[0]
}

func (s studio) policy() *policy.Policy {
	s.t.Helper()
	pol, err := policy.LoadFile(s.Base + "/policy.yaml")
	testenv.Must(s.t, err)
	return pol
}

func (s studio) covered(rel string) bool {
	s.t.Helper()
	st, err := fsys.Lstat(s.Path(rel))
	testenv.Must(s.t, err)
	c := cover.Load(account.Self(), s.policy(), []string{s.Path(rel)})
	<-c.Ready()
	return c.Covered(s.Path(rel), st)
}

// drill verifies the first backup without starting the binary.
func (s studio) drill() backup.Result {
	s.t.Helper()
	pol := s.policy()
	res, err := backup.Verify(context.Background(), account.Self(), pol, pol.Backups()[0], backup.Options{Timeout: time.Minute, Progress: new(backup.Progress)})
	testenv.Must(s.t, err)
	return res
}

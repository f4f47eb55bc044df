package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/store/audit"
)

const sharedLog = "show/.rmguard/log/"

// backdateLogs moves the events of this month, in each folder, to March 2020.
func backdateLogs(t *testing.T, folders ...string) {
	t.Helper()
	date := regexp.MustCompile(`"time":"[0-9-]*`)
	for _, folder := range folders {
		files, err := filepath.Glob(folder + "/" + time.Now().UTC().Format("2006-01") + ".*")
		testenv.Must(t, err)
		for _, path := range files {
			data, err := os.ReadFile(path)
			testenv.Must(t, err)
			testenv.Must(t, os.WriteFile(path, date.ReplaceAll(data, []byte(`"time":"2020-03-14`)), 0))
			testenv.Must(t, os.Rename(path, folder+"/2020-03"+filepath.Base(path)[len("2020-03"):]))
		}
	}
}

func oldLogs(t *testing.T, e *testenv.Env) []string {
	t.Helper()
	files, err := filepath.Glob(e.Path(sharedLog + "2020-*"))
	testenv.Must(t, err)
	return files
}

// newOldShow has one undone removal in the logs of March 2020.
func newOldShow(t *testing.T) *testenv.Env {
	e := testenv.New(t)
	e.Policy(watchOnly)
	e.Setenv("XDG_STATE_HOME", e.Path("state"))
	e.Write("show/ts2/old", "")
	e.Write("show/ts2/new", "")
	e.Sh("rm show/ts2/old; rmguard undo").Want(t, 0)
	backdateLogs(t, e.Path(sharedLog), e.Path("state/rmguard/log"))
	return e
}

// newOldShare has a shared and a private file of each of two users in the logs of March 2020.
func newOldShare(t *testing.T) (root, artist *testenv.Env) {
	root = testenv.New(t)
	artist = root.AsUser(61001)
	root.Policy(watchOnly)
	root.Sh("mkdir -p show/ts2; chmod 777 show show/ts2; rmguard trash setup").Want(t, 0)
	for _, user := range []*testenv.Env{artist, root.AsUser(61002)} {
		user.Policy(watchOnly)
		user.Sh("cd show/ts2; umask 077; mkdir $(id -u); touch $(id -u)/a; rm $(id -u)/a; rmguard undo").Want(t, 0)
	}
	backdateLogs(t, root.Path(sharedLog))
	return root, artist
}

func TestExpireDeletesOldMonthsAndIsLogged(t *testing.T) {
	e := newOldShow(t)
	e.Run("rm", "show/ts2/new").Want(t, 0)
	old := oldLogs(t, e)[0]
	before := testenv.Snapshot(t, e.Dir)
	e.Run("rmguard", "log", "--expire", "365d", "--dry-run").Want(t, 0, old+"  (2 events, ", "Would delete 2 log files from before ")
	var file audit.OldFile
	testenv.Must(t, json.Unmarshal([]byte(e.Run("rmguard", "log", "--expire", "365d", "-n", "--json", "show").Want(t, 0).Stdout), &file))
	if string(file.Path) != old || file.Events != 2 {
		t.Errorf("got %+v", file)
	}
	testenv.WantTree(t, e.Dir, before)

	e.Run("rmguard", "log", "--expire", "365d").Want(t, 0, old, "state/rmguard/log/2020-03", "Deleted 2 log files")
	wantOutcomes(t, logged(t, e), "done expired expired")
	e.Run("rmguard", "log", "--expire", "365d").Want(t, 0, "Deleted 0 log files")
	e.Run("rmguard", "undo").Want(t, 0, "Restored 1 file")
	e.Setenv("XDG_STATE_HOME", e.Path("elsewhere"))
	e.Run("rmguard", "log", "--outcome", "expired").Want(t, 0, "log --expire 365d", "expire     "+old)
}

func TestExpireRefusesWhatIsUnsafeOrUnclear(t *testing.T) {
	e := newOldShow(t)
	for args, message := range map[string]string{
		"--expire soon":            "is no age",
		"--expire ''":              "is no age",
		"--expire 13d":             "kept for 14 days by default; give at least '14 days'",
		"--expire 365d --user ann": "cannot be combined with --user",
		"--expire 365d show/ts2":   "name the folder above",
		"--dry-run":                "needs --expire",
	} {
		e.Sh("rmguard log "+args).Want(t, 2, message)
	}
	for rule, message := range map[string]string{
		"keep: 90d":                     "keeps removed files for 90 days",
		"routine: {files: 5, per: 40d}": "counts a budget over 40 days",
		"keep: [":                       "cannot be read",
	} {
		e.Policy("version: 1\nprotect:\n  - {path: $DIR/show/*, " + rule + "}\n")
		e.Run("rmguard", "log", "--expire", "30d").Want(t, 2, message, "policy.yaml:")
	}
	if len(oldLogs(t, e)) != 1 {
		t.Error("the log is gone")
	}
}

func TestExpireSparesTheLogOfWhatIsStillKept(t *testing.T) {
	e := newOldShow(t)
	e.Sh(`rm show/ts2/new; sed -i 's/"time":"[0-9-]*/"time":"2020-03-14/' show/.rmguard/*/*/in/record.jsonl`).Want(t, 0)
	refusal := e.Run("rmguard", "log", "--expire", "365d").Want(t, 1, "nothing was deleted", "2020-03-1")
	_, advice, _ := strings.Cut(refusal.Stderr, "first run: ")
	e.Sh(advice).Want(t, 0, "Purged 1 operation")
	e.Run("rmguard", "log", "--expire", "365d").Want(t, 0, "Deleted 2 log files")
}

func TestExpireLeavesWhatIsNoOldLog(t *testing.T) {
	e := newOldShow(t)
	e.Write(sharedLog+"2020-01.0.newer.jsonl", "\n{\"version\":2}\n")
	e.Write(sharedLog+"2020-01.notes", "")
	testenv.Must(t, os.Symlink(e.Path("show/ts2/old"), e.Path(sharedLog+"2020-01.0.link.jsonl")))
	e.Sh("rm show/ts2/new; cd "+sharedLog+"; cp $(date -u +%Y-%m).* 2020-01.0.renamed.jsonl").Want(t, 0)
	e.Run("rmguard", "log", "--expire", "365d", "show").Want(t, 1, "Deleted 1 log file ",
		"newer.jsonl: format 2", "link.jsonl: not a regular file", "renamed.jsonl: it holds an event of")
	if left := oldLogs(t, e); len(left) != 4 {
		t.Errorf("left %q", left)
	}
}

func TestAUserExpiresOnlyTheirOwnLogs(t *testing.T) {
	root, artist := newOldShare(t)
	for _, args := range []string{"--dry-run", ""} {
		artist.Sh("rmguard log --expire 365d "+args).Want(t, 1, "2 log files", "only 61002 and root may")
	}
	root.Run("rmguard", "log", "--expire", "365d").Want(t, 0, "2020-03.61002.", "Deleted 2 log files")
	wantOutcomes(t, logged(t, artist, "--outcome", "expired"), "expired expired")
}

func TestASquashedRootExpiresAsEachOwner(t *testing.T) {
	testenv.NeedFaults(t)
	root, _ := newOldShare(t)
	// As an NFS server would, let only others than root delete.
	squashed := root.WithFaults(func(c testenv.Call) testenv.Fault {
		if c.Name != "unlinkat" {
			return testenv.Proceed
		}
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(c.PID) + "/status")
		if strings.Contains(string(status), "Uid:\t0\t0\t") {
			return syscall.EACCES
		}
		return testenv.Proceed
	})
	squashed.Run("rmguard", "log", "--expire", "365d").Want(t, 0, "Deleted 4 log files")
	if left := oldLogs(t, root); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

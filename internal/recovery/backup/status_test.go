package backup_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/recovery/backup"
)

func (s studio) status(args ...string) testenv.Result {
	s.t.Helper()
	return s.Run("rmguard", append([]string{"backup", "status"}, args...)...)
}

func TestStatus(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.snapshot()
	s.status().Want(t, 1, "never verified", "rmguard backup verify filer")
	s.verify().Want(t, 0)
	s.status().Want(t, 0, "passed its check", "3-2-1 rule: not met", "same device as the live files")
	s.status("--strict").Want(t, 1)
	s.do("sleep 1")
	for changed, want := range map[string]string{
		"snaps/*, max_age: 1s":      "stale",
		"snaps/*, verify_every: 1s": "overdue",
		"other/*":                   "never verified",
	} {
		s.Policy(header + strings.Replace(filer, "snaps/*, max_age: 24h", changed, 1))
		if s.status().Want(t, 1, want); s.covered("show/empty") {
			t.Errorf("%s gave cover", changed)
		}
	}
}

func TestThreeTwoOneOnRealDevices(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer+"  - {name: far, of: $DIR/show, snapshots: $DIR/far/*, offsite: true}\n")
	s.snapshot()
	out := s.Namespace("mkdir far; mount -t tmpfs none far; cp -a show far/1; rmguard backup verify >&2; rmguard backup status --strict --json").Want(t, 0)
	var report backup.Report
	testenv.Must(t, json.Unmarshal([]byte(out.Stdout), &report))
	if tree := report.Trees[0]; tree.Copies.Measured != 3 || tree.Devices.Measured != 2 || tree.Offsite != (backup.Requirement{Declared: 1, Wanted: 1}) {
		t.Errorf("got %+v", tree)
	}
}

func TestArtistReadsTheRecordButNotTheBackup(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	s := newStudio(t, filer)
	s.Write("show/secret-project/plot", "x")
	s.do("chmod 777 show; chmod 700 show/secret-project")
	s.snapshot()
	artist, colleague := studio{s.AsUser(60001), t}, studio{s.AsUser(60002), t}

	s.do("umask 077; chmod 700 snaps; " + s.Bin + " backup verify")
	artist.status().Want(t, 0, "passed its check")
	// Anyone may run a drill, but it speaks only to them.
	colleague.verify().Want(t, 1, "other people's previews will not see")
	colleague.status().Want(t, 1, "failed its check")
	artist.status().Want(t, 0)

	s.do("chmod 755 snaps; rm -r snaps/1/secret-project")
	s.verify().Want(t, 1, "secret-project")
	artist.status().Want(t, 1, "failed its check")
	if out := artist.Sh("grep -rs secret-project show/.rmguard || true"); out.Stdout != "" {
		t.Errorf("a name leaked: %s", out.Stdout)
	}
}

func TestRecordsFolderServesAnAccountThatCannotWriteTheTree(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	s := newStudio(t, filer)
	s.snapshot()
	service, artist := studio{s.AsUser(60001), t}, studio{s.AsUser(60002), t}
	service.verify().Want(t, 0, "cannot write in", "'records'")
	service.status().Want(t, 0)
	artist.status().Want(t, 1, "never verified")

	s.Policy(header + strings.Replace(filer, "max_age: 24h", "records: $DIR/records", 1))
	s.do("mkdir records; chown 60001 records")
	service.verify().Want(t, 0)
	artist.status().Want(t, 0)

	records, _ := filepath.Glob(s.Path("records/*"))
	testenv.Must(t, os.Chown(records[0], 60003, 60003))
	artist.status().Want(t, 1, "never verified", "is not believed")
}

func TestTimerExamplesRunADrill(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.snapshot()
	command := func(file, after string) string {
		data, err := os.ReadFile(testenv.ModuleRoot(t) + "/examples/timers/rmguard-verify." + file)
		testenv.Must(t, err)
		_, line, _ := strings.Cut(string(data), after)
		line, _, _ = strings.Cut(line, "\n")
		return strings.Replace(line, "/usr/bin/rmguard", s.Bin, 1)
	}
	s.Sh(command("service", "\nExecStart=")).Want(t, 0, "filer: passed")
	cron := command("cron", "* * * root ")
	if out := s.Sh(cron).Want(t, 0); out.Stdout+out.Stderr != "" {
		t.Errorf("a passed drill would send mail: %+v", out)
	}
	s.do("rm -r snaps")
	s.Sh(cron).Want(t, 0, "no snapshot")
}

func TestCheckShowsTheBackupsLine(t *testing.T) {
	t.Parallel()
	s := newStudio(t, filer)
	s.snapshot()
	check := func(want ...string) { t.Helper(); s.Run("rmguard", "check", "rm -r show/chars").Want(t, 1, want...) }
	check("10 files are in no verified backup", "filer: never verified")
	s.verify().Want(t, 0)
	s.do("touch show/chars/new; echo edit >> show/chars/hero/f1; mv snaps away")
	check("2 files are in no verified backup")
	s.verify().Want(t, 1)
	check("11 files are in no verified backup", "filer: failed its check")
}

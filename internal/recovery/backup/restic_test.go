package backup_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const password = "sesame-seed"

// newVault makes a studio with an empty repository. Each start of restic is logged in $DIR/calls.
func newVault(t *testing.T) studio {
	testenv.Need(t, "restic")
	t.Parallel()
	s := newStudio(t, vault)
	s.Write("pass", password)
	program, err := exec.LookPath("restic")
	testenv.Must(t, err)
	s.do(`mkdir bin; printf '#!/bin/sh\necho "$*" | head -n 1 >> "$DIR/calls"\nexec ` + program + ` "$@"\n' > bin/restic; chmod +x bin/restic`)
	s.Setenv("PATH", s.Path("bin")+":"+os.Getenv("PATH"))
	s.Setenv("R", "restic -q -r "+s.Path("repo")+" -p "+s.Path("pass"))
	// The fixture is what "restic init" leaves, but with a key that is cheap to derive:
	// restic's own costs half a second at every start.
	testenv.Must(t, os.CopyFS(s.Path("repo"), os.DirFS("testdata/repository")))
	s.do("cd repo; mkdir data index locks snapshots")
	return s
}

func TestResticSound(t *testing.T) {
	s := newVault(t)
	s.Write("show/big", strings.Repeat("x", 8<<20))
	s.do(`$R backup "$DIR" --exclude repo --exclude tmp/cache; echo edit >> show/big; mv show/shots show/cuts`)
	before := testenv.Snapshot(t, s.Path("repo"))
	s.Setenv("RESTIC_PASSWORD", "another repository's")
	// The big file is not wanted, so these come by way of a restore with patterns.
	if res := s.result(0, "--all"); res.Compared != 29 || res.Pending != 11 {
		t.Errorf("got %+v", res)
	}
	calls, _ := os.ReadFile(s.Path("calls"))
	if n := strings.Count(string(calls), "\n"); n != 4 || !strings.Contains(string(calls), "restore") || strings.Contains(string(calls), password) {
		t.Errorf("restic was run as:\n%s", calls)
	}
	testenv.WantTree(t, s.Path("repo"), before)
	if left, _ := filepath.Glob(s.Base + "/tmp/rmguard-*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	if !s.covered("show/odd/bad\xff") || s.covered("show/big") {
		t.Error("cover is wrong")
	}
}

func TestResticRelativeBackupWithMissingSubtree(t *testing.T) {
	s := newVault(t)
	s.Write("show/show/decoy", "a folder that is named like its parent")
	s.do("cd show; $R backup . --exclude hero")
	if res := s.result(1); len(res.Faults) != 1 || res.Faults[0].Path != "chars/hero/" || res.Faults[0].Files != 5 || res.Compared != 35 {
		t.Errorf("got %+v", res)
	}
}

func TestResticCorruptPackThatCheckAccepts(t *testing.T) {
	s := newVault(t)
	noise := make([]byte, 200<<10)
	_, _ = rand.Read(noise)
	s.Write("show/chars/model", string(noise))
	s.do(`$R backup "$DIR/show"`)
	packs, _ := filepath.Glob(s.Path("repo/data/*/*"))
	for _, pack := range packs {
		if data, _ := os.ReadFile(pack); len(data) > len(noise) {
			data[len(data)/2]++
			testenv.Must(t, os.Chmod(pack, 0o600))
			testenv.Must(t, os.WriteFile(pack, data, 0o600))
		}
	}
	s.do("$R check")
	s.verify().Want(t, 1, "'chars/model' cannot be read from the backup: corrupt data")
}

func TestResticCannotBeOpened(t *testing.T) {
	s := newVault(t)
	s.verify().Want(t, 1, "no snapshot")
	s.Write("pass", "wrong")
	s.verify().Want(t, 1, "wrong password")
	s.do("rm -r repo")
	s.verify().Want(t, 1, "no repository")
	s.Setenv("PATH", s.Path("nowhere"))
	s.verify().Want(t, 1, "not on PATH")
}

func TestBackupThatNeverAnswers(t *testing.T) {
	s := newVault(t)
	s.do("rm pass; mkfifo pass")
	s.verify("--timeout", "1 second").Want(t, 1, "no answer for 1 second")
}

func TestResticSnapshotGivenAnEarlierTime(t *testing.T) {
	s := newVault(t)
	s.do(`find show -exec touch -h -t 202001010000 {} +; $R backup "$DIR/show" --exclude hero --time "2021-01-01 00:00:00"`)
	s.verify().Want(t, 1, "'chars/hero/' is missing from the backup (5 files)")
}

package audit

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
)

func TestManyWritersOnManyHosts(t *testing.T) {
	w := newTree(t)
	t.Setenv("HOME", "")
	var wg sync.WaitGroup
	for i := range 200 {
		e := w.removal(NewID(), strings.Repeat("long", 50*i))
		e.Host = fmt.Sprintf("../Node%d", i%4)
		wg.Go(func() {
			if err := Write(account.Self(), e, []string{w.store}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	events, skipped := Read(t.Context(), account.Self(), Query{Stores: []string{w.store}})
	files, _ := os.ReadDir(w.store + "/log")
	if len(events) != 200 || len(skipped) > 0 || len(files) != 4 {
		t.Fatalf("%d events in %d files; skipped %q", len(events), len(files), skipped)
	}
}

func TestFailsOnlyIfNothingWasWritten(t *testing.T) {
	w := newTree(t)
	testenv.Must(t, os.WriteFile(w.store, nil, 0o644))
	w.log(w.removal("own", "a"))
	w.wantAt("a", "own")
	t.Setenv("HOME", "")
	if err := Write(account.Self(), w.removal("lost", "a"), []string{w.store}); err == nil {
		t.Fatal("no error")
	}
}

func TestATornLineLosesOnlyItself(t *testing.T) {
	w := newTree(t)
	t.Setenv("HOME", "")
	w.log(w.removal("first", "a"), w.removal("torn", "a"))
	info, err := os.Stat(w.sharedFile())
	testenv.Must(t, err)
	testenv.Must(t, os.Truncate(w.sharedFile(), info.Size()-20))
	w.log(w.removal("third", "a"))
	if skipped := w.wantAt("a", "first", "third"); len(skipped) != 1 || !strings.Contains(skipped[0], "1 line: damaged") {
		t.Fatalf("skipped %q", skipped)
	}
}

func TestPlantedFilesAreNeitherWrittenNorWaitedFor(t *testing.T) {
	for name, plant := range map[string]func(victim, path string) error{
		"link":       os.Symlink,
		"hard link":  os.Link,
		"fifo":       func(_, path string) error { return unix.Mkfifo(path, 0o644) },
		"other file": func(_, path string) error { return os.WriteFile(path, []byte("notes"), 0o644) },
		"huge file": func(_, path string) error {
			testenv.Must(t, os.WriteFile(path, nil, 0o644))
			return os.Truncate(path, 1<<40)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTree(t)
			t.Setenv("HOME", "")
			testenv.Must(t, os.MkdirAll(w.store+"/log", 0o755))
			testenv.Must(t, os.WriteFile(w.path("victim"), nil, 0o644))
			testenv.Must(t, plant(w.path("victim"), w.sharedFile()))
			before, _ := os.Stat(w.sharedFile())
			w.log(w.removal("one", "a"), w.removal("two", "a"))
			w.wantAt("a", "one", "two")
			if after, _ := os.Stat(w.sharedFile()); after.Size() != before.Size() {
				t.Fatal("the planted file was written")
			}
		})
	}
}

func TestTakingEveryNameSilencesNobody(t *testing.T) {
	w := newTree(t)
	t.Setenv("HOME", "")
	testenv.Must(t, os.MkdirAll(w.sharedFile(), 0o755))
	for i := range 20 {
		testenv.Must(t, os.Mkdir(fmt.Sprintf("%s.%d", w.sharedFile(), i), 0o755))
	}
	w.log(w.removal("one", "a"))
	w.wantAt("a", "one")
}

func TestALinkedLogFolderIsNotFollowed(t *testing.T) {
	w := newTree(t)
	w.mkdir("elsewhere", 0o755)
	w.mkdir(".rmguard", 0o755)
	testenv.Must(t, os.Symlink(w.path("elsewhere"), w.store+"/log"))
	w.log(w.removal("one", "a"))
	if entries, _ := os.ReadDir(w.path("elsewhere")); len(entries) > 0 {
		t.Fatalf("wrote %v", entries)
	}
}

func TestForgedEventsAreNotBelieved(t *testing.T) {
	w := newTree(t)
	t.Setenv("HOME", "")
	w.log(w.removal("true", "a"))
	forge := func(name string, mode os.FileMode, change func(*Event)) {
		e := w.removal("forged", "a")
		change(&e)
		record, err := encode(e)
		testenv.Must(t, err)
		testenv.Must(t, os.WriteFile(w.store+"/log/"+name, record, mode))
		testenv.Must(t, os.Chmod(w.store+"/log/"+name, mode))
	}
	forge("uid.jsonl", 0o644, func(e *Event) { e.UID = 61001 })
	forge("writable.jsonl", 0o664, func(*Event) {})
	forge("name.jsonl", 0o644, func(e *Event) { e.ID, e.User = "renamed", "daemon" })
	if skipped := w.wantAt("a", "true", "renamed"); len(skipped) != 2 {
		t.Errorf("skipped %q", skipped)
	}
	w.want(Query{Stores: []string{w.store}, User: "daemon"})
}

func TestAColleagueCannotHideAnEvent(t *testing.T) {
	testenv.NeedRoot(t)
	w := newTree(t)
	t.Setenv("HOME", "")
	w.log(w.removal("true", "a"))
	twin := w.removal("true", "b")
	twin.UID = 61001
	record, _ := encode(twin)
	for i := range 200 {
		path := fmt.Sprintf("%s/log/0%03d.jsonl", w.store, i)
		testenv.Must(t, os.WriteFile(path, record, 0o600))
		testenv.Must(t, os.Truncate(path, 1<<40))
		testenv.Must(t, os.Chown(path, 61001, 61001))
	}
	w.wantAt("a", "true")
}

func TestASquashedRootIsListedAsTheFilesOwner(t *testing.T) {
	testenv.NeedRoot(t)
	w := newTree(t)
	w.log(w.removal("one", "a"))
	testenv.Must(t, os.Chown(w.sharedFile(), 65534, 65534))
	w.log(w.removal("two", "a"))
	w.want(Query{Stores: []string{w.store}, User: "0"}, "one", "two")
	w.want(Query{Stores: []string{w.store}, User: "65534"})
	t.Setenv("HOME", "")
	w.want(Query{Stores: []string{w.store}, User: "65534"}, "one", "two")
}

func TestSharedLogHoldsNoPrivateNames(t *testing.T) {
	for _, c := range []struct {
		tree, folder os.FileMode
		shown        bool
	}{
		{0o755, 0o755, true}, {0o755, 0o700, false}, {0o755, 0o711, false}, {0o755, 0o750, false},
		{0o755, 0o705, false}, {0o770, 0o750, true}, {0o770, 0o700, false}, {0o700, 0o700, true},
	} {
		w := newTree(t)
		t.Setenv("HOME", "")
		testenv.Must(t, os.Chmod(w.dir, c.tree))
		w.mkdir("folder", c.folder)
		w.mkdir("folder/secret", 0o755)
		e := w.move("id", "folder/secret/a", "folder/secret/b")
		e.Cwd, e.Reason = e.Targets[0].Path, "cannot move secret"
		w.log(e)
		data, err := os.ReadFile(w.sharedFile())
		if err != nil || strings.Contains(string(data), "secret") != c.shown {
			t.Errorf("tree %o, folder %o: %v %s", c.tree, c.folder, err, data)
		}
		if events, _ := Read(t.Context(), account.Self(), Query{Paths: []string{w.path("folder")}}); len(events) != 1 || events[0].Shortened {
			t.Errorf("the owner sees %+v", events)
		}
		w.wantAt("folder/other")
	}
}

func TestAnACLThatShutsSomeoneOutHidesNames(t *testing.T) {
	testenv.Need(t, "setfacl")
	w := newTree(t)
	w.mkdir("folder", 0o755)
	if exec.Command("setfacl", "-m", "u:61001:---", w.path("folder")).Run() != nil {
		t.Skip("this file system has no ACLs")
	}
	w.log(w.removal("id", "folder/secret"))
	if data, err := os.ReadFile(w.sharedFile()); err != nil || strings.Contains(string(data), "secret") {
		t.Errorf("%v %s", err, data)
	}
}

func TestLongCommandLines(t *testing.T) {
	w := newTree(t)
	t.Setenv("HOME", "")
	w.mkdir("frames", 0o755)
	var names []string
	for i := range 50_000 {
		names = append(names, fmt.Sprintf("frames/%05d.exr", i))
	}
	w.log(w.removal("many", names...))
	w.wantAt("frames/49999.exr", "many")
	w.wantAt("frames/50000.exr")
}

func TestFoldKeepsTheFolders(t *testing.T) {
	w := newTree(t)
	e := shortenToFolders(w.removal("id", "a/1", "a/2", "b/1"))
	if len(e.Targets) != 2 || string(e.Targets[0].Path) != w.path("a") || !e.Targets[0].Inside || !e.Shortened {
		t.Fatalf("%+v", e)
	}
}

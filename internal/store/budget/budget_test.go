package budget

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/policy"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func start() time.Time { return time.Date(2026, 3, 14, 9, 15, 2, 0, time.UTC) }

func files(n, limit int64) []Claim {
	return []Claim{{Key: "/show/*", Limit: policy.Budget{Files: limit, Bytes: -1, Per: 10 * time.Minute}, Files: n}}
}

// newTree gives the test a HOME, and returns the stores of a new tree.
func newTree(t *testing.T) []string {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("HOME", t.TempDir())
	return []string{t.TempDir() + "/.rmguard"}
}

func ledgerPath(t *testing.T, stores []string) string {
	t.Helper()
	testenv.Must(t, os.MkdirAll(stores[0]+"/budget", 0o755))
	return fmt.Sprintf("%s/budget/%d.jsonl", stores[0], os.Geteuid())
}

func wantSpent(t *testing.T, err error, used int64) {
	t.Helper()
	if spent, ok := errors.AsType[*SpentError](err); !ok || spent.Files != used {
		t.Fatalf("got %v, want a budget of which %d files are used", err, used)
	}
}

func TestWindowSlides(t *testing.T) {
	stores := newTree(t)
	testenv.Must(t, Spend(account.Self(), stores, files(15, 20), start()))
	testenv.Must(t, Spend(account.Self(), stores, files(5, 20), start().Add(5*time.Minute)))
	wantSpent(t, Spend(account.Self(), stores, files(1, 20), start().Add(10*time.Minute)), 20)
	later := start().Add(10*time.Minute + 7*time.Second)
	wantSpent(t, Spend(account.Self(), stores, files(16, 20), later), 5)
	testenv.Must(t, Spend(account.Self(), stores, files(15, 20), later))
}

func TestClaimsAreAllOrNothing(t *testing.T) {
	stores := newTree(t)
	other := Claim{Key: "/archive", Limit: policy.Budget{Files: -1, Bytes: 1000, Per: time.Hour}, Bytes: 1001}
	wantSpent(t, Spend(account.Self(), stores, append(files(20, 20), other), start()), 0)
	wantSpent(t, Spend(account.Self(), stores, append(files(11, 20), files(10, 20)...), start()), 0)
	testenv.Must(t, Spend(account.Self(), stores, files(20, 20), start()))
}

func TestTwoLimitsOnOneKeyCountOnce(t *testing.T) {
	stores := newTree(t)
	testenv.Must(t, Spend(account.Self(), stores, append(files(10, 20), files(10, 30)...), start()))
	wantSpent(t, Spend(account.Self(), stores, files(11, 20), start()), 10)
}

func TestHugeSizesDoNotWrap(t *testing.T) {
	c := Claim{Key: "k", Limit: policy.Budget{Files: -1, Bytes: 10, Per: time.Hour}, Bytes: math.MaxInt64}
	wantSpent(t, Spend(account.Self(), newTree(t), []Claim{c, c}, start()), 0)
}

func TestSpentMessage(t *testing.T) {
	limit := policy.Budget{Files: 20, Bytes: 5e9, Per: 10 * time.Minute}
	for want, err := range map[string]*SpentError{
		"this alone is more than the budget of 20 files per 10 minutes":                                 {Claim{Limit: limit, Files: 21}, 0, 0},
		"the budget of 20 files per 10 minutes would be overspent: 20 files used, and this adds 1 file": {Claim{Limit: limit, Files: 1}, 20, 0},
		"the budget of 5.0 GB per 10 minutes would be overspent: 4.0 GB used, and this adds 2.0 GB":     {Claim{Limit: limit, Bytes: 2e9}, 1, 4e9},
	} {
		if err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestParallelSpendersShareOneBudget(t *testing.T) {
	first := newTree(t)[0]
	second := t.TempDir() + "/.rmguard"
	var passed atomic.Int64
	var wg sync.WaitGroup
	for i := range 100 {
		wg.Go(func() {
			err := Spend(account.Self(), [][]string{{first}, {second}, {first, second}, {second, first}}[i%4], files(1, 20), start())
			if _, spent := errors.AsType[*SpentError](err); err == nil {
				passed.Add(1)
			} else if !spent {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if passed.Load() != 20 {
		t.Fatalf("%d passed, want 20", passed.Load())
	}
}

func TestAnotherHomeOrTreeResetsNothing(t *testing.T) {
	stores := newTree(t)
	testenv.Must(t, Spend(account.Self(), stores, files(8, 20), start()))
	wantSpent(t, Spend(account.Self(), []string{t.TempDir() + "/.rmguard"}, files(13, 20), start()), 8)
	for i, change := range [][2]string{{"HOME", t.TempDir()}, {"HOME", ""}, {"HOME", "/dev/null"}, {"XDG_STATE_HOME", t.TempDir()}} {
		t.Setenv(change[0], change[1])
		testenv.Must(t, Spend(account.Self(), stores, files(3, 20), start()))
		wantSpent(t, Spend(account.Self(), stores, files(20, 20), start()), int64(11+3*i))
	}
}

func TestOneStoreByTwoRoutes(t *testing.T) {
	stores := newTree(t)
	link := t.TempDir() + "/link"
	testenv.Must(t, os.Symlink(filepath.Dir(stores[0]), link))
	stores = append(stores, link+"/.rmguard")
	testenv.Must(t, Spend(account.Self(), stores, files(5, 20), start()))
	wantSpent(t, Spend(account.Self(), stores, files(20, 20), start()), 5)
}

func TestFailsClosedWithNowhereToCount(t *testing.T) {
	stores := newTree(t)
	testenv.Must(t, os.WriteFile(stores[0], nil, 0o644))
	testenv.Must(t, Spend(account.Self(), stores, files(1, 20), start()))
	t.Setenv("HOME", "")
	if err := Spend(account.Self(), stores, files(1, 20), start()); err == nil || !strings.Contains(err.Error(), "cannot count") {
		t.Fatalf("got %v", err)
	}
	testenv.Must(t, Spend(account.Self(), stores, files(1, -1), start()))
}

func TestAKilledHolderLeavesNoLock(t *testing.T) {
	stores := newTree(t)
	testenv.Must(t, Spend(account.Self(), stores, files(19, 20), start()))
	f, err := os.OpenFile(ledgerPath(t, stores), os.O_RDWR, 0)
	testenv.Must(t, err)
	testenv.Must(t, lock(f))
	holder := exec.Command("sleep", "60")
	holder.ExtraFiles = []*os.File{f}
	testenv.Must(t, holder.Start())
	f.Close()
	waiter := make(chan error)
	go func() { waiter <- Spend(account.Self(), stores, files(2, 20), start()) }()
	testenv.Must(t, holder.Process.Kill())
	_ = holder.Wait()
	wantSpent(t, <-waiter, 19)
}

func TestClockSkew(t *testing.T) {
	stores := newTree(t)
	testenv.Must(t, Spend(account.Self(), stores, files(20, 20), start().AddDate(5, 0, 0)))
	testenv.Must(t, Spend(account.Self(), stores, files(12, 20), start()))
	wantSpent(t, Spend(account.Self(), stores, files(9, 20), start().Add(-30*time.Minute)), 12)
	// A host that is ahead no longer counts them, but leaves them for the others.
	testenv.Must(t, Spend(account.Self(), stores, files(1, 20), start().Add(15*time.Minute)))
	wantSpent(t, Spend(account.Self(), stores, files(20, 20), start().Add(time.Minute)), 13)
}

func TestPlantedFilesAreLeftAlone(t *testing.T) {
	for name, plant := range map[string]func(victim, path string) error{
		"link":       os.Symlink,
		"hard link":  os.Link,
		"fifo":       func(_, path string) error { return unix.Mkfifo(path, 0o600) },
		"folder":     func(_, path string) error { return os.Mkdir(path, 0o700) },
		"other file": func(_, path string) error { return os.WriteFile(path, []byte("notes"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			stores := newTree(t)
			t.Setenv("HOME", "")
			victim, path := t.TempDir()+"/victim", ledgerPath(t, stores)
			testenv.Must(t, os.WriteFile(victim, nil, 0o600))
			testenv.Must(t, plant(victim, path))
			before := testenv.Snapshot(t, filepath.Dir(path))
			testenv.Must(t, Spend(account.Self(), stores, files(20, 20), start()))
			wantSpent(t, Spend(account.Self(), stores, files(1, 20), start()), 20)
			testenv.Must(t, os.Remove(path+".1"))
			testenv.WantTree(t, filepath.Dir(path), before)
			if data, _ := os.ReadFile(victim); len(data) > 0 {
				t.Fatalf("wrote through the link: %q", data)
			}
		})
	}
}

func TestStoredFormats(t *testing.T) {
	fixture, err := os.ReadFile("testdata/ledger-v1.jsonl")
	testenv.Must(t, err)
	if h, known, _ := decode(fixture); string(encode(h, known)) != string(fixture) {
		t.Errorf("the format has changed:\n%s", encode(h, known))
	}
	stores := newTree(t)
	path := ledgerPath(t, stores)
	testenv.Must(t, os.WriteFile(path, append(fixture, `{"rule":"/show/*","wind`...), 0o600))
	wantSpent(t, Spend(account.Self(), stores, files(2, 20), start()), 19)

	testenv.Must(t, os.WriteFile(path, []byte(`{"version":2,"id":7}`), 0o600))
	if err := Spend(account.Self(), stores, files(1, 20), start()); err == nil || !strings.Contains(err.Error(), "newer rmguard") {
		t.Fatalf("got %v", err)
	}
}

func TestLedgerStaysSmall(t *testing.T) {
	known := usage{}
	for i := range 5000 {
		now := start().Add(time.Duration(i) * time.Second)
		known.prune(now)
		known = known.with("origin", files(1, 1e6), now)
	}
	if len(known) > 2*slotsPerWindow+2 {
		t.Fatalf("%d slots", len(known))
	}
}

// Whatever the order of commands and homes, no window holds more than the limit,
// and a command is refused only when a slightly longer window would.
func TestAgainstAnExactModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		shared, homes := usage{}, []usage{{}, {}, {}}
		now, spent := start(), map[time.Time]int64{}
		for range rapid.IntRange(1, 60).Draw(rt, "commands") {
			now = now.Add(time.Duration(rapid.IntRange(0, 90_000).Draw(rt, "pause")) * time.Millisecond)
			home, claims := rapid.IntRange(0, 2).Draw(rt, "home"), files(rapid.Int64Range(1, 6).Draw(rt, "files"), 20)
			within := func(window time.Duration) (sum int64) {
				for at, n := range spent {
					if now.Sub(at) <= window {
						sum += n
					}
				}
				return sum
			}
			shared.merge(homes[home])
			used := shared.used(claims[0], now).Files
			if used < within(600*time.Second) || used > within(606*time.Second) {
				rt.Fatalf("counted %d, want %d to %d", used, within(600*time.Second), within(606*time.Second))
			}
			shared.prune(now)
			homes[home] = shared.with(fmt.Sprint(home), claims, now)
			shared.merge(homes[home])
			spent[now] += claims[0].Files
		}
	})
}

func FuzzLedger(f *testing.F) {
	fixture, _ := os.ReadFile("testdata/ledger-v1.jsonl")
	f.Add(fixture)
	f.Add([]byte(`{"version":1,"id":"a"}` + "\n" + `{"rule":"/show/*","window_ms":600000,"until_ms":1773480306000,"files":-9}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, known, err := decode(data)
		if err != nil {
			return
		}
		used := known.used(files(1, 1)[0], start())
		_, again, err := decode(encode(h, known))
		if used.Files < 0 || used.Bytes < 0 || err != nil || again.used(files(1, 1)[0], start()) != used {
			t.Fatalf("used %v; after saving: %v, %v", used, again, err)
		}
	})
}

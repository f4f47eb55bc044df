package credentials_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

var ann = credentials.Credentials{UID: 4001, Groups: []int{5002, 5001, 5002}}

const annsIDs = "4001 5002 [5001 5002], assumed 4001 true"

// ids returns what the kernel and Assumed say of the calling goroutine.
func ids() string {
	groups, _ := os.Getgroups()
	c, assumed := credentials.Assumed()
	return fmt.Sprintf("%d %d %v, assumed %d %v", os.Geteuid(), os.Getegid(), groups, c.UID, assumed)
}

func wantIDs(t *testing.T, where, want string) {
	t.Helper()
	if got := ids(); got != want {
		t.Errorf("%s: the ids are %s, want %s", where, got, want)
	}
}

func TestRunChangesOnlyItsOwnGoroutine(t *testing.T) {
	testenv.NeedRoot(t)
	root, secret := ids(), t.TempDir()+"/secret"
	testenv.Must(t, os.WriteFile(secret, nil, 0o600))
	testenv.Must(t, ann.Run(func() error {
		var others sync.WaitGroup
		for range 16 { // each holds a thread, so that new threads are started meanwhile
			others.Go(func() {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				time.Sleep(10 * time.Millisecond)
				wantIDs(t, "beside Run", root)
				if _, err := os.ReadFile(secret); err != nil {
					t.Error("beside Run:", err)
				}
			})
		}
		others.Wait()
		wantIDs(t, "in Run", annsIDs)
		if _, err := os.ReadFile(secret); !errors.Is(err, os.ErrPermission) {
			t.Errorf("in Run, reading root's file gives %v", err)
		}
		return nil
	}))
}

func TestRunRestoresTheIDs(t *testing.T) {
	testenv.NeedRoot(t)
	runtime.LockOSThread() // to look at the very thread that Run changed
	defer runtime.UnlockOSThread()
	root := ids()
	if err := ann.Run(func() error { return os.ErrClosed }); !errors.Is(err, os.ErrClosed) {
		t.Errorf("Run returned %v", err)
	}
	wantIDs(t, "after an error", root)
	func() {
		defer func() { _ = recover() }()
		_ = ann.Run(func() error { panic("in Run") })
	}()
	wantIDs(t, "after a panic", root)
}

func TestARefusedRunKeepsTheOuterIDs(t *testing.T) {
	testenv.NeedRoot(t)
	testenv.Must(t, ann.Run(func() error {
		if (credentials.Credentials{UID: 4002}).Run(func() error { return nil }) == nil {
			t.Error("one user acted as another")
		}
		wantIDs(t, "after a refused Run", annsIDs)
		return nil
	}))
}

func TestOtherGoroutinesInheritTheIDs(t *testing.T) {
	testenv.NeedRoot(t)
	const folders = 200
	dir := t.TempDir()
	for i := range folders {
		testenv.Must(t, os.Mkdir(fmt.Sprint(dir, "/", i), 0o755))
	}
	testenv.Must(t, os.Chmod(dir, 0o755))
	t.Chdir(dir) // the folder above it is closed to others
	var left, leftByWorkers atomic.Int64
	testenv.Must(t, ann.Run(func() error {
		var job sync.WaitGroup
		job.Go(credentials.Inherit(func() { wantIDs(t, "in Inherit", annsIDs) }))
		job.Wait()
		if got, _ := timeout.Run(context.Background(), time.Minute, ids); got != annsIDs {
			t.Errorf("in timeout.Run the ids are %s", got)
		}
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4)) // the walk starts a worker for each
		caller := unix.Gettid()
		return walk.Walk(t.Context(), []string{"."}, walk.Visitor[int]{Leave: func(*walk.Dir[int], int) {
			wantIDs(t, "in Walk", annsIDs)
			left.Add(1)
			if unix.Gettid() != caller {
				leftByWorkers.Add(1)
			}
		}})
	}))
	if left.Load() != folders+1 || leftByWorkers.Load() == 0 {
		t.Errorf("the walk left %d folders, %d of them on other threads", left.Load(), leftByWorkers.Load())
	}
}

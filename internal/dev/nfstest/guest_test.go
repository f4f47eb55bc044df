// Package nfstest_test tries rmguard on Linux's own NFS server and client, in a QEMU guest:
//
//	go test ./internal/dev/nfstest -guest [-v] [-guest.run PATTERN]
//
// The files with the build tag nfsguest hold the tests that run inside it.
package nfstest_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/text"
)

var (
	boot    = flag.Bool("guest", false, "boot the NFS guest, and run the tests in it")
	pattern = flag.String("guest.run", ".", "run only these tests in the guest")
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestInTheGuest(t *testing.T) {
	if !*boot {
		t.Skip("real NFS takes some minutes in QEMU; ask for it with -guest")
	}
	testenv.Need(t, "qemu-system-x86_64", "cpio")
	if testenv.Race() {
		t.Fatal("the guest runs only static programs, so leave out -race")
	}
	programs, scripts := t.TempDir(), t.TempDir()
	run := func(name string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "NFS_GUEST_CPUS=2", "NFS_GUEST_TIMEOUT=1500")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
		return string(out)
	}
	run("cp", "-a", testenv.Prefix(t)+"/.", programs)
	run("go", "test", "-c", "-tags", "nfsguest", "-ldflags=-s -w", "-o", programs+"/tests", ".")
	script := fmt.Sprintf("CI=1 %s=/opt/bin /opt/bin/tests -test.v -test.timeout 24m -test.skip TestInTheGuest -test.run %s\n", testenv.PrefixVariable, text.Quote(*pattern))
	testenv.Must(t, os.WriteFile(scripts+"/run", []byte(script), 0o644))
	out := run("./guest.sh", programs, scripts+"/run")
	if t.Log(out); !strings.Contains(out, "--- PASS") {
		t.Error("no test ran")
	}
}

//go:build nfsguest

package nfstest_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const (
	ann, bob, artists = 1001, 1002, 2000
	none              = "require: none"
	frames            = "mkdir -p pub tmp/v1/deep/er; for f in tmp/v1 tmp/v1/deep/er; do echo frame > $f/a.exr; done; echo rig > rig.ma; echo new > tmp/f"
)

// A share is one test's folder on the export. It holds show/ts2, in which each Env starts.
type share struct {
	version string
	// a and b are two clients, on which ann and bob work. root is a's squashed root.
	a, b, root *testenv.Env
	// server sees the disk itself, and runs GNU's rm and mv.
	server *testenv.Env
	name   string
}

// onEachVersion runs a test on a new share over NFS 3 and 4.2, with $TOP/show/* under a rule with these keys.
func onEachVersion(t *testing.T, keys string, test func(t *testing.T, s *share)) {
	for _, version := range []string{"3", "4"} {
		t.Run("v"+version, func(t *testing.T) {
			top, err := os.MkdirTemp("/srv/export", "t")
			testenv.Must(t, err)
			e := testenv.New(t)
			s := &share{version: version, name: filepath.Base(top), server: e.In(top)}
			s.server.Setenv("PATH", os.Getenv("PATH"))
			s.server.Sh("mkdir -p show/ts2; cd show/ts2; "+frames+"; cd ../..; chown -R ann:artists .; chmod -R g+w,a+rX .; find . -type d -exec chmod g+s {} +").Want(t, 0)
			s.server = s.server.In(top + "/show/ts2")
			s.a, s.b = s.client(t, e.AsUser(ann, ann, artists), s.mount("a"), keys), s.client(t, e.AsUser(bob, bob, artists), s.mount("b"), keys)
			s.root = s.client(t, e, s.mount("a"), keys)
			test(t, s)
		})
	}
}

func (s *share) mount(side string) string { return "/mnt/v" + s.version + side }

// client returns e on the given mount, with a policy that names the share by that mount.
func (s *share) client(t *testing.T, e *testenv.Env, mount, keys string) *testenv.Env {
	top := mount + "/" + s.name
	e = e.In(top + "/show/ts2")
	e.Setenv("TOP", top)
	policy := e.Base + "/" + filepath.Base(mount) + ".yaml"
	rules := strings.ReplaceAll("  - {path: $TOP/show/*, "+keys+"}\n", "$TOP", top)
	testenv.Must(t, os.WriteFile(policy, []byte("version: 1\nprotect:\n"+rules), 0o644))
	e.Setenv("RMGUARD_POLICY", policy)
	return e
}

// mountAgain mounts the export once more, with caches of its own, and returns the place.
func (s *share) mountAgain(t *testing.T, source, options string) string {
	point := s.server.Base + "/mnt-" + strings.NewReplacer(":", "", "/", "", ",", "").Replace(source+options)
	version := map[string]string{"3": "3", "4": "4.2"}[s.version]
	s.server.Sh("mkdir "+point+"; mount -t nfs -o vers="+version+",nosharecache,"+options+" "+source+" "+point).Want(t, 0)
	t.Cleanup(func() { s.server.In("/").Sh("umount -l "+point).Want(t, 0) })
	return point
}

// sh runs a script as an artist would, with files that the group can write.
func sh(e *testenv.Env, script string) testenv.Result { return e.Sh("umask 002\n" + script) }

func wantSilent(t *testing.T, r testenv.Result) {
	t.Helper()
	if r != (testenv.Result{}) {
		t.Fatalf("want silence and exit code 0, got %+v", r)
	}
}

// ids returns the operations in e's trash, oldest first.
func ids(t *testing.T, e *testenv.Env) (list []string) {
	t.Helper()
	var ops []struct{ ID string }
	testenv.Must(t, json.Unmarshal([]byte(e.Run("rmguard", "trash", "list", "--json").Want(t, 0).Stdout), &ops))
	for _, op := range ops {
		list = append(list, op.ID)
	}
	return list
}

// callCounts says how many calls of each kind have been made to the server.
type callCounts map[string]int

func (c callCounts) total() (n int) {
	for _, count := range c {
		n += count
	}
	return n
}

func (c callCounts) since(before callCounts) callCounts {
	for kind := range c {
		if c[kind] -= before[kind]; c[kind] == 0 {
			delete(c, kind)
		}
	}
	return c
}

// countCalls sums up all the mounts.
func countCalls(t *testing.T) callCounts {
	counts := callCounts{}
	stats, err := os.ReadFile("/proc/self/mountstats")
	testenv.Must(t, err)
	for line := range strings.Lines(string(stats)) {
		fields := strings.Fields(line)
		// A lease is renewed in the background.
		if len(fields) > 8 && fields[0] == strings.ToUpper(fields[0]) && fields[0] != "SEQUENCE:" && fields[0] != "DELEGRETURN:" {
			count, _ := strconv.Atoi(fields[1])
			counts[strings.TrimSuffix(fields[0], ":")] += count
		}
	}
	return counts
}

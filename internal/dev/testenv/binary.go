// Package testenv runs the built rmguard inside a throwaway folder, with its own
// HOME, policy and syslog address. Only tests import it.
package testenv

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var built struct {
	once   sync.Once
	prefix string
	err    error
}

// Main runs a package's tests, and then removes the binary that they shared.
func Main(m *testing.M) {
	code := m.Run()
	if built.prefix != "" {
		_ = os.RemoveAll(built.prefix)
	}
	os.Exit(code)
}

// Need skips the test when a tool is missing, except in CI, where it fails.
func Need(t testing.TB, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			Unavailable(t, tool+" is not installed")
		}
	}
}

// Unavailable skips the test for lack of something, except in CI, where it fails.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// NeedRoot skips a test that takes other identities or mounts. CI runs as root too.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

// ModuleRoot returns the folder that holds go.mod.
func ModuleRoot(t testing.TB) string {
	t.Helper()
	dir := startDir
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == "/" {
			t.Fatal("no go.mod above the test's folder")
		}
		dir = filepath.Dir(dir)
	}
}

// The test may change its folder and environment before the binary is built.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
)

// PrefixVariable names an installation to test in place of a new build: another release, or where there is no Go.
const PrefixVariable = "RMGUARD_TEST_PREFIX"

// coverageDir is where the binary under test saves its coverage counters, if it has any.
var coverageDir = os.Getenv("RMGUARD_TEST_COVERDIR")

// Prefix builds rmguard once, laid out as an installation, and returns its top folder.
func Prefix(t testing.TB) string {
	t.Helper()
	if given := os.Getenv(PrefixVariable); given != "" {
		return given
	}
	built.once.Do(func() { built.err = build(ModuleRoot(t)) })
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.prefix
}

func build(root string) (err error) {
	if built.prefix, err = openTempDir("rmguard-bin-"); err != nil {
		return err
	}
	// go test caches a result until a file that the test looked at changes.
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".go") {
			_, _ = os.Stat(path)
		}
		return nil
	})
	args, cgo := []string{"build", "-buildvcs=false", "-ldflags=-s -w"}, "CGO_ENABLED=0"
	if Race() {
		args, cgo = append(args, "-race"), "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", append(args, "-o", built.prefix+"/bin/rmguard", "./cmd/rmguard")...)
	cmd.Dir, cmd.Env = root, append(slices.Clone(startEnv), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building rmguard: %w\n%s", err, out)
	}
	links := built.prefix + "/libexec/rmguard"
	if err := os.MkdirAll(links, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"rm", "mv"} {
		if err := os.Symlink("../../bin/rmguard", links+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

// Race reports whether the tests, and so the binary, are built with the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// openTempDir makes a folder that other accounts can enter, and returns its physical path.
func openTempDir(pattern string) (string, error) {
	dir, err := os.MkdirTemp("", pattern)
	if err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

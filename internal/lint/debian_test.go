package lint_test

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/lint"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/policy"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// maintainerScripts are real scripts, well reviewed and full of deletions, that nobody wrote for this linter.
func maintainerScripts(t testing.TB) (scripts []string) {
	t.Helper()
	for _, kind := range []string{"preinst", "postinst", "prerm", "postrm"} {
		matches, _ := filepath.Glob("/var/lib/dpkg/info/*." + kind)
		scripts = append(scripts, matches...)
	}
	if len(scripts) < 200 {
		t.Skip("too few Debian maintainer scripts are installed for a fair sample")
	}
	return scripts
}

func TestLittleNoiseOnDebiansScripts(t *testing.T) {
	scripts := maintainerScripts(t)
	r, err := lint.Linter{Policy: policy.Builtin()}.Paths(context.Background(), scripts, nil)
	testenv.Must(t, err)
	flagged := map[string]bool{}
	for _, f := range r.Findings {
		if f.Severity != rule.Note {
			flagged[f.File] = true
			t.Logf("%s:%d: %s", f.File, f.Line, f.Message)
		}
	}
	if len(flagged)*50 > len(scripts) {
		t.Errorf("%d of %d files are flagged, over 2%%", len(flagged), len(scripts))
	}
}

// BenchmarkAgainstShellCheck runs both programs on the same files. ShellCheck uses
// one core, so the ratio of processor time is given too.
func BenchmarkAgainstShellCheck(b *testing.B) {
	scripts := maintainerScripts(b)
	testenv.Need(b, "shellcheck")
	e := testenv.New(b)
	run := func(name string, args ...string) (wall, cpu time.Duration) {
		cmd, start := e.Command(name, append(args, scripts...)...), time.Now()
		if err := cmd.Run(); err != nil && (!errors.As(err, new(*exec.ExitError)) || cmd.ProcessState.ExitCode() != 1) {
			b.Fatalf("%s: %v", name, err)
		}
		return time.Since(start), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	baseWall, baseCPU := run("shellcheck", "--format=json")
	var cpu time.Duration
	for b.Loop() {
		_, used := run(e.Bin, "lint", "--format=json")
		cpu += used
	}
	b.ReportMetric(float64(len(scripts)), "files")
	b.ReportMetric(float64(b.N)*baseWall.Seconds()/b.Elapsed().Seconds(), "x-faster")
	b.ReportMetric(float64(b.N)*baseCPU.Seconds()/cpu.Seconds(), "x-less-cpu")
}

// Command bench measures the built rmguard side by side with its baselines, and
// prints each ratio. Run it from the top of the source. It works only inside new temporary folders.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// A side of a comparison prepares what it needs, and returns the time of the work alone.
type side func() time.Duration

// A row is one comparison.
type row struct {
	name           string
	target         string
	pairs          int
	work, baseline side
}

func main() {
	dir := flag.String("dir", "/dev/shm", "`folder` in which to work; a tmpfs for the published figures")
	only := flag.String("run", "", "measure only the rows that match this `pattern`")
	peer := flag.String("peer", "", "also measure this other rm `program`, such as safe-rm")
	flag.Parse()
	if err := run(*dir, *only, *peer); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(dir, only, peer string) (err error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	w := &workspace{}
	if w.dir, err = os.MkdirTemp(dir, "rmguard-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(w.dir) }()
	if w.prefix, err = os.MkdirTemp("", "rmguard-bench-"); err != nil {
		return err
	}
	defer func() {
		_ = os.RemoveAll(w.prefix)
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
	}()
	w.setUp()
	fmt.Println("| Work | Ratio | Middle half | Target | Time | Baseline |\n|---|---|---|---|---|---|")
	for _, r := range slices.Concat(w.rows(peer), w.historyRows(), w.logRows()) {
		if pattern.MatchString(r.name) {
			r.measure()
		}
	}
	if w.peak > 0 {
		fmt.Printf("\nPeak memory for 1,000,000 files: %d MB\n", w.peak/1e6)
	}
	if pattern.MatchString("Disk for each file") {
		w.diskPerRemoval()
	}
	if pattern.MatchString("Peak memory for `log`") {
		w.logMemory()
	}
	return nil
}

// measure runs the two sides in turn, swapping which goes first, and prints the median of the pairs' ratios.
func (r row) measure() {
	var ratios, works, baselines []float64
	for i := range r.pairs {
		var work, baseline time.Duration
		if i%2 == 0 {
			work, baseline = r.work(), r.baseline()
		} else {
			baseline, work = r.baseline(), r.work()
		}
		ratios = append(ratios, float64(work)/float64(baseline))
		works, baselines = append(works, work.Seconds()*1000), append(baselines, baseline.Seconds()*1000)
	}
	fmt.Printf("| %s | %.2f | %.2f to %.2f | %s | %.1f ms | %.1f ms |\n", r.name,
		quartile(ratios, 2), quartile(ratios, 1), quartile(ratios, 3), r.target, quartile(works, 2), quartile(baselines, 2))
}

func quartile(values []float64, n int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*n/4]
}

// A workspace is the temporary folder, with policies and a HOME of its own.
type workspace struct {
	dir string
	// prefix holds the binary as it is installed. It is on the disk, like the programs that it is compared
	// with: a program starts more slowly from a tmpfs, which maps it in small pages.
	prefix string
	bin    string // the prefix's folder of rm, mv and rmguard
	peak   int64  // bytes of memory
}

// must ends the run, which then cleans up.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (w *workspace) path(rel string) string { return w.dir + "/" + rel }

func (w *workspace) setUp() {
	build := exec.Command("sh", "packaging/stage.sh", w.prefix)
	build.Stderr = os.Stderr
	must(build.Run())
	w.bin = w.prefix + "/libexec/rmguard"
	for _, dir := range []string{"home", "free", "asks", "farm"} {
		must(os.Mkdir(w.path(dir), 0o755))
	}
	for _, rules := range []int{10, 1000} {
		var b strings.Builder
		fmt.Fprintf(&b, "version: 1\nprotect:\n  - path: %s/*\n  - path: %s\n    unattended: {users: [%d]}\n", w.path("asks"), w.path("farm"), os.Getuid())
		for i := range rules - 2 {
			must(os.MkdirAll(w.path(fmt.Sprintf("shows/show%d", i)), 0o755))
			fmt.Fprintf(&b, "  - path: %s%d\n    reason: A live show.\n    scratch: [tmp, \"*.bak\"]\n", w.path("shows/show"), i)
		}
		must(os.WriteFile(w.path(fmt.Sprint(rules, ".yaml")), []byte(b.String()), 0o644))
	}
}

// tree makes files under rel, 100 to a folder, unless it is there already. They
// hold one byte; the million are empty, to spare 4 GB of pages.
func (w *workspace) tree(rel string, files int) string {
	if _, err := os.Stat(w.path(rel)); err == nil {
		return rel
	}
	for i := range files {
		dir := w.path(fmt.Sprintf("%s/seq%d/shot%d", rel, i/3000, i/100))
		if i%100 == 0 {
			must(os.MkdirAll(dir, 0o755))
		}
		must(os.WriteFile(fmt.Sprintf("%s/beauty.%d.exr", dir, 1001+i%100), []byte("x")[:min(1, 100_000/files)], 0o644))
	}
	return rel
}

func (w *workspace) command(rules int, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = w.dir
	cmd.Env = []string{
		"PATH=" + w.bin + ":/usr/local/bin:/usr/bin:/bin", "HOME=" + w.path("home"), "TERM=xterm-256color", "LANG=C.UTF-8",
		"RMGUARD_POLICY=" + w.path(fmt.Sprint(rules, ".yaml")), "RMGUARD_SYSLOG=" + w.path("syslog"),
	}
	return cmd
}

// timeRun runs a command with no terminal, and insists on its exit code.
func (w *workspace) timeRun(code int, cmd *exec.Cmd) time.Duration {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	start := time.Now()
	err := cmd.Run()
	elapsed := time.Since(start)
	if cmd.ProcessState.ExitCode() != code {
		must(fmt.Errorf("%.80q: exit code %d, want %d: %w", cmd.Args[:2], cmd.ProcessState.ExitCode(), code, err))
	}
	return elapsed
}

// timeUntil runs a command on a terminal, and cancels it once it has drawn the text.
// It returns how long that took, and the most memory that it held.
func (w *workspace) timeUntil(text string, cmd *exec.Cmd) (time.Duration, int64) {
	start := time.Now()
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	must(err)
	defer func() { _ = terminal.Close() }()
	watchdog := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	defer watchdog.Stop()
	var screen []byte
	for buf := make([]byte, 1<<16); !bytes.Contains(screen, []byte(text)); {
		n, err := terminal.Read(buf)
		screen = append(screen, buf[:n]...)
		if err != nil {
			must(fmt.Errorf("%q never appeared in %q", text, screen))
		}
	}
	elapsed := time.Since(start)
	must(cmd.Process.Kill())
	_ = cmd.Wait()
	return elapsed, peakMemory(cmd)
}

// peakMemory returns the most bytes that a finished command held.
func peakMemory(cmd *exec.Cmd) int64 {
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	return peak
}

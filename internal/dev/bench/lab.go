package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// A lab is the temporary folder, with policies and a HOME of its own.
type lab struct {
	dir string
	// bin holds the binary. It is on the disk, like the programs that it is compared
	// with: a program starts more slowly from a tmpfs, which maps it in small pages.
	bin  string
	peak int64 // bytes of memory
}

// must ends the run, which then cleans up.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (l *lab) path(rel string) string { return l.dir + "/" + rel }

func (l *lab) setUp() {
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", l.bin+"/rmguard", "github.com/rmguard/rmguard/cmd/rmguard")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(build.Run())
	must(os.Symlink("rmguard", l.bin+"/rm"))
	must(os.Symlink("rmguard", l.bin+"/mv"))
	for _, dir := range []string{"home", "free", "asks", "farm"} {
		must(os.Mkdir(l.path(dir), 0o755))
	}
	for _, rules := range []int{10, 1000} {
		var b strings.Builder
		fmt.Fprintf(&b, "version: 1\nprotect:\n  - path: %s/*\n  - path: %s\n    unattended: {users: [%d]}\n", l.path("asks"), l.path("farm"), os.Getuid())
		for i := range rules - 2 {
			must(os.MkdirAll(l.path(fmt.Sprintf("shows/show%d", i)), 0o755))
			fmt.Fprintf(&b, "  - path: %s%d\n    reason: A live show.\n    scratch: [tmp, \"*.bak\"]\n", l.path("shows/show"), i)
		}
		must(os.WriteFile(l.path(fmt.Sprint(rules, ".yaml")), []byte(b.String()), 0o644))
	}
}

// tree makes files under rel, 100 to a folder, unless it is there already. They
// hold one byte; the million are empty, to spare 4 GB of pages.
func (l *lab) tree(rel string, files int) string {
	if _, err := os.Stat(l.path(rel)); err == nil {
		return rel
	}
	for i := range files {
		dir := l.path(fmt.Sprintf("%s/seq%d/shot%d", rel, i/3000, i/100))
		if i%100 == 0 {
			must(os.MkdirAll(dir, 0o755))
		}
		must(os.WriteFile(fmt.Sprintf("%s/beauty.%d.exr", dir, 1001+i%100), []byte("x")[:min(1, 100_000/files)], 0o644))
	}
	return rel
}

func (l *lab) command(rules int, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = l.dir
	cmd.Env = []string{
		"PATH=" + l.bin + ":/usr/local/bin:/usr/bin:/bin", "HOME=" + l.path("home"), "TERM=xterm-256color", "LANG=C.UTF-8",
		"RMGUARD_POLICY=" + l.path(fmt.Sprint(rules, ".yaml")), "RMGUARD_SYSLOG=" + l.path("syslog"),
	}
	return cmd
}

// time runs a command with no terminal, and insists on its exit code.
func (l *lab) time(code int, cmd *exec.Cmd) time.Duration {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	start := time.Now()
	err := cmd.Run()
	elapsed := time.Since(start)
	if cmd.ProcessState.ExitCode() != code {
		must(fmt.Errorf("%.80q: exit code %d, want %d: %w", cmd.Args[:2], cmd.ProcessState.ExitCode(), code, err))
	}
	return elapsed
}

// until runs a command on a terminal, and cancels it once it has drawn the text.
// It returns how long that took, and the most memory that it held.
func (l *lab) until(text string, cmd *exec.Cmd) (time.Duration, int64) {
	start := time.Now()
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	must(err)
	defer func() { _ = terminal.Close() }()
	watchdog := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	defer watchdog.Stop()
	var screen []byte
	for buf := make([]byte, 1<<16); !bytes.Contains(screen, []byte(text)); {
		n, err := terminal.Read(buf)
		if screen = append(screen, buf[:n]...); err != nil {
			must(fmt.Errorf("%q never appeared in %q", text, screen))
		}
	}
	elapsed := time.Since(start)
	must(cmd.Process.Kill())
	_ = cmd.Wait()
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	return elapsed, peak
}

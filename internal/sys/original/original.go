// Package original finds and runs the system's own rm and mv.
package original

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// Program is the real rm or mv.
type Program struct {
	Name, Path string
}

// Find returns the program that the shell would run if rmguard were not on PATH.
// It is never a copy of rmguard. A wrapper that stands before rmguard on PATH has
// already had its turn, so it is passed over too; the two would call each other for ever.
func Find(name string) (Program, error) {
	first := ""
	for dir := range strings.SplitSeq(os.Getenv("PATH")+":/usr/bin:/bin", ":") {
		path := fsys.Join(dir, name)
		if !strings.HasPrefix(dir, "/") {
			continue // a file named rm in the working directory is no system tool
		}
		st, err := fsys.Follow(path)
		switch {
		case err != nil || !st.IsRegular() || st.Mode&0o111 == 0:
		case isGuard(path, st):
			first = ""
		case isSystem(path) && first == "":
			return Program{name, path}, nil
		case isSystem(path):
			return Program{name, first}, nil
		case first == "" && unix.Access(path, unix.X_OK) == nil:
			first = path
		}
	}
	if first == "" {
		return Program{}, fmt.Errorf("cannot find the system's own %s on PATH, in /usr/bin or in /bin", name)
	}
	return Program{name, first}, nil
}

func isSystem(path string) bool {
	dir, _ := fsys.Split(path)
	return dir == "/usr/bin" || dir == "/bin"
}

// isGuard reports whether path is rmguard, of any version, or a script that calls it.
func isGuard(path string, st fsys.Stat) bool {
	const (
		smallest = 1 << 20 // rmguard is larger than this, and no script is
		module   = "\npath\tgithub.com/rmguard/rmguard/cmd/rmguard\n"
	)
	if st.Size < smallest && isSystem(path) {
		return false
	}
	if target, err := os.Readlink(path); err == nil && strings.HasSuffix("/"+target, "/rmguard") {
		return true
	}
	self, _ := os.Executable()
	if me, err := fsys.Follow(self); err == nil && me.Same(st) {
		return true
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head := make([]byte, 8<<10)
	n, _ := io.ReadFull(f, head)
	switch head = head[:n]; {
	case bytes.HasPrefix(head, []byte("#!")):
		return bytes.Contains(head, []byte("rmguard"))
	case bytes.Contains(head, []byte("Go\x00\x00")) || bytes.Contains(head, []byte(" Go build ID:")):
		rest, _ := io.ReadAll(f)
		return bytes.Contains(rest, []byte(module))
	}
	return false
}

// IsSystem reports whether the program is the one in /usr/bin or /bin.
func (p Program) IsSystem() bool { return isSystem(p.Path) }

// IsBSD reports whether the program has the options of macOS. Any other is taken to have GNU's.
func (p Program) IsBSD() bool { return runtime.GOOS == "darwin" && p.IsSystem() }

// Streams are a command's standard input, output and error.
type Streams struct{ In, Out, Err *os.File }

// Exec becomes the program. It returns only if that fails.
func (p Program) Exec(args []string) error {
	err := syscall.Exec(p.Path, append([]string{p.Name}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %s", text.Quote(p.Path), text.Cause(err))
}

// Run runs the program as a child until ctx ends, and returns its exit code.
func (p Program) Run(ctx context.Context, args []string, s Streams) (int, error) {
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Args[0], cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Name, s.In, s.Out, s.Err
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 1, fmt.Errorf("cannot run %s: %s", text.Quote(p.Path), text.Cause(err))
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// Accepts reports whether the program knows all of options. It acts on no file.
func (p Program) Accepts(options []string) bool {
	return exec.Command(p.Path, append(slices.Clone(options), "--version")...).Run() == nil
}

package original

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

// Parse reads args in the program's own grammar. On macOS anything but the system's program is taken to be GNU's.
func (p Program) Parse(args []string) argv.Command {
	if runtime.GOOS == "darwin" && isSystem(p.Path) {
		return argv.ParseBSD(p.Name, args)
	}
	return argv.Parse(p.Name, args, os.LookupEnv)
}

// Exec becomes the program. It returns only if that fails.
func (p Program) Exec(args []string) error {
	err := syscall.Exec(p.Path, append([]string{p.Name}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %s", text.Quote(p.Path), text.Cause(err))
}

// Run runs the program as a child on the same streams until ctx ends, and returns its exit code.
func (p Program) Run(ctx context.Context, args []string) (int, error) {
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Args[0], cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Name, os.Stdin, os.Stdout, os.Stderr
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

// Do carries out a command that touches nothing guarded, and returns only if it
// has finished or cannot start the program.
func (p Program) Do(cmd argv.Command) error {
	if args := p.unlink(cmd); args != nil {
		return p.Exec(args)
	}
	return nil
}

// DoAsChild is Do for a caller that has more to do afterwards. It returns the exit code.
func (p Program) DoAsChild(ctx context.Context, cmd argv.Command) (int, error) {
	if args := p.unlink(cmd); args != nil {
		return p.Run(ctx, args)
	}
	return 0, nil
}

// unlink removes operands for as long as rm would only unlink them, in silence, because starting a
// second program costs more than all the rest. It returns the arguments for what is left, or nil.
func (p Program) unlink(cmd argv.Command) []string {
	if !p.onlyUnlinks(cmd) {
		return cmd.Args
	}
	for i, operand := range cmd.Operands {
		err := fsys.Unlink(unix.AT_FDCWD, operand)
		switch {
		case err == nil, cmd.Force && errors.Is(err, unix.ENOENT):
		case i == 0:
			return cmd.Args
		default:
			return slices.Concat(cmd.Options, []string{"--"}, cmd.Operands[i:])
		}
	}
	return nil
}

func (p Program) onlyUnlinks(cmd argv.Command) bool {
	if runtime.GOOS != "linux" || p.Name != "rm" || !isSystem(p.Path) {
		return false
	}
	if cmd.Invalid || cmd.Info || len(cmd.Unknown) > 0 || cmd.Verbose || cmd.PresumeTTY {
		return false
	}
	return cmd.Prompt == argv.PromptNever || (cmd.Prompt == argv.PromptProtected && !term.IsTerminal(0))
}

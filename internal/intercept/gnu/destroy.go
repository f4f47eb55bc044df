package gnu

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/original"
	"github.com/rmguard/rmguard/parse/argv"
)

// Destroy carries the command out for good, until ctx ends. It gives GNU's answer for the
// operands that the plan withholds, and destroys nothing that the plan does not name.
func (c Command) Destroy(ctx context.Context) guard.Outcome {
	a := c.newActor(ctx, noTrash{}, slices.Repeat([]*effect.Contents{{}}, len(c.Effects)))
	// One real rm -i could read all the answers from a pipe, and leave none for the next.
	if a.cmd.Tool == "rm" && (a.cmd.Prompt != argv.PromptAlways || len(c.Withheld) == 0) {
		(&remover{actor: a}).delegateBatches()
	} else {
		a.run()
	}
	return a.finish()
}

// delegateBatches gives the real rm each run of operands between two withheld ones, which keeps the messages in order.
func (r *remover) delegateBatches() {
	if !r.confirmOnce() {
		return
	}
	var batch []string
	flush := func() {
		if len(batch) > 0 {
			r.delegate(Remainder(r.cmd, batch))
			batch = nil
		}
	}
	for i, operand := range r.cmd.Operands {
		r.operand = i
		if !r.Withheld[i] {
			batch = append(batch, operand)
			continue
		}
		if _, err := fsys.Lstat(operand); r.ignores(err) {
			continue
		}
		flush()
		r.removeOperand(operand, nil, nil)
	}
	flush()
}

// Remainder returns a command that has begun, for some of its sources. rm -I does not ask twice.
func Remainder(cmd argv.Command, sources []string) argv.Command {
	if cmd.Prompt != argv.PromptOnce {
		return plan.WithSources(cmd, sources)
	}
	cmd.Options, cmd.Prompt = nil, argv.PromptProtected
	for option, given := range map[string]bool{
		"-r": cmd.Recursive, "-d": cmd.Dir, "-v": cmd.Verbose, "--one-file-system": cmd.OneFileSystem,
		"--preserve-root=all": cmd.PreserveAll, "---presume-input-tty": cmd.PresumeTTY,
	} {
		if given {
			cmd.Options = append(cmd.Options, option)
		}
	}
	return plan.WithSources(cmd, sources)
}

// noTrash is the journal of a command that keeps and records nothing.
type noTrash struct{}

func (noTrash) NewItem(kind trash.Kind, path string, st fsys.Stat) *trash.Item {
	return trash.NewItem(kind, path, st)
}

func (noTrash) Put(it *trash.Item, dirFD int, name string) error {
	if it.Was.IsDir() {
		return fsys.Rmdir(dirFD, name)
	}
	return fsys.Unlink(dirFD, name)
}

func (noTrash) HasStoreIn(string) bool                     { return false }
func (noTrash) Declare(...*trash.Item) error               { return nil }
func (noTrash) LockName(*trash.Item) func()                { return func() {} }
func (noTrash) Preserve(*trash.Item, string) (bool, error) { return true, nil }
func (noTrash) Release(*trash.Item, string)                {}
func (noTrash) Done(*trash.Item)                           {}
func (noTrash) NoteCopy(it *trash.Item) bool               { return fsys.Exists(string(it.To)) }

// HandOver gives the real program a command that touches nothing guarded. It returns only if
// that is not needed, or the program cannot be started.
func HandOver(program original.Program, cmd argv.Command) error {
	if args := unlinkDirectly(program, cmd, os.Stdin); args != nil {
		return program.Exec(args)
	}
	return nil
}

// unlinkDirectly removes operands for as long as rm would only unlink them, in silence, because starting a
// second program costs more than all the rest. It returns the arguments for what is left, or nil.
func unlinkDirectly(program original.Program, cmd argv.Command, stdin *os.File) []string {
	if !onlyUnlinks(program, cmd, stdin) {
		return cmd.Args
	}
	for i, operand := range cmd.Operands {
		err := fsys.Unlink(unix.AT_FDCWD, operand)
		switch {
		case err == nil, cmd.Force && errors.Is(err, unix.ENOENT):
		case i == 0:
			return cmd.Args
		default:
			return plan.WithSources(cmd, cmd.Operands[i:]).Args
		}
	}
	return nil
}

func onlyUnlinks(program original.Program, cmd argv.Command, stdin *os.File) bool {
	if runtime.GOOS != "linux" || program.Name != "rm" || !program.IsSystem() {
		return false
	}
	understood := !cmd.Invalid && !cmd.Info && len(cmd.Unknown) == 0
	if !understood || cmd.Verbose || cmd.PresumeTTY {
		return false
	}
	return cmd.Prompt == argv.PromptNever || (cmd.Prompt == argv.PromptProtected && !isTerminal(stdin))
}

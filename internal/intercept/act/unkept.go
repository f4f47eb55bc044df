package act

import (
	"context"
	"slices"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/parse/argv"
)

// RunUnkept carries out p for good, until ctx ends. It gives GNU's answer for the
// operands that p spares, and destroys nothing that p does not name.
func RunUnkept(ctx context.Context, p *plan.Plan, o Options) Outcome {
	a := newActor(ctx, p, slices.Repeat([]*survey.Report{{}}, len(p.Effects)), noTrash{}, o)
	// One real rm -i could read all the answers from a pipe, and leave none for the next.
	if p.Command.Tool == "rm" && (p.Command.Prompt != argv.PromptAlways || len(p.Withheld) == 0) {
		(&remover{actor: a}).runUnkept()
	} else {
		a.run()
	}
	return a.finish()
}

// runUnkept gives the real rm each run of operands between two spared ones, which keeps the messages in order.
func (r *remover) runUnkept() {
	if !r.confirmOnce() {
		return
	}
	batch := r.cmd
	if batch.Prompt == argv.PromptOnce {
		batch = WithoutPromptOnce(batch)
	}
	batch.Operands = nil
	flush := func() {
		if len(batch.Operands) > 0 {
			batch.Args = slices.Concat(batch.Options, []string{"--"}, batch.Operands)
			r.delegate(batch)
			batch.Operands = nil
		}
	}
	for i, operand := range r.cmd.Operands {
		if r.operand = i; !r.plan.Withheld[i] {
			batch.Operands = append(batch.Operands, operand)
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

// WithoutPromptOnce returns an rm -I without its question.
func WithoutPromptOnce(cmd argv.Command) argv.Command {
	cmd.Options, cmd.Prompt = nil, argv.PromptProtected
	for option, given := range map[string]bool{
		"-r": cmd.Recursive, "-d": cmd.Dir, "-v": cmd.Verbose, "--one-file-system": cmd.OneFileSystem,
		"--preserve-root=all": cmd.PreserveAll, "---presume-input-tty": cmd.PresumeTTY,
	} {
		if given {
			cmd.Options = append(cmd.Options, option)
		}
	}
	cmd.Args = slices.Concat(cmd.Options, []string{"--"}, cmd.Operands)
	return cmd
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

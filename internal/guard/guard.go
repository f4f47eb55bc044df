// Package guard is what happens between a call of rm or mv and its effect.
//
// A command that names nothing guarded goes to the real program, and nothing is written.
// One that names something guarded and harms none of it gets GNU's answer from package act.
// Any other is refused whole, or done through the trash once every
// rule is satisfied, and is logged either way. Every doubt ends in a refusal.
package guard

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/intercept/act"
	"github.com/rmguard/rmguard/internal/intercept/original"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// errReported ends a command whose errors have been printed.
var errReported = errors.New("failed")

// Run acts as tool, which is "rm" or "mv", and returns the exit code.
func Run(tool string, args []string) int {
	err := run(tool, args)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, tool+":", text.SafeLines(err.Error()))
	}
	return ExitCode(err)
}

// ExitCode returns the code for a command that the guard stopped with err.
func ExitCode(err error) int {
	if errors.Is(err, prompt.ErrInterrupted) {
		return interrupt.ExitCode
	}
	return 1
}

// maxAttempts bounds how often a command is judged again because its files keep changing.
const maxAttempts = 100

// A call is one start of rm or mv.
type call struct {
	program original.Program
	args    []string
	pol     *policy.Policy
	// judged ends the watch for a stall.
	judged func()
}

func run(tool string, args []string) error {
	c := call{args: args, judged: watchForStall(tool, args)}
	defer c.judged()
	var err error
	if c.program, err = original.Find(tool); err != nil {
		return err
	}
	cmd := c.program.Parse(args)
	switch {
	case len(cmd.Operands) == 0:
		return c.program.Exec(args)
	case cmd.Info:
		return c.program.Exec(cmd.Options)
	}
	if c.pol, err = policy.Load(os.Getenv); err != nil {
		return err
	}
	disk := c.pol.OnDisk()
	if paths, free := plan.Free(cmd, disk); free {
		markScratch(cmd, paths, disk)
		c.judged()
		return c.program.Do(cmd)
	}
	return c.dispatch(cmd, disk, 1)
}

// dispatch plans cmd, and gives it to the real program, to its stand-in or to the guard.
func (c call) dispatch(cmd argv.Command, disk *policy.Disk, attempt int) error {
	p, err := makePlan(doubted(cmd), "", disk)
	if err != nil {
		return fmt.Errorf("%w\nNothing was touched", err)
	}
	free := len(p.Hits()) == 0 && touchedTrash(p, c.pol) == ""
	spareStores(p, c.pol)
	if free {
		markScratch(cmd, destroyedBy(p), disk)
	}
	c.judged()
	switch {
	case free && len(p.Withheld) == 0 && attempt == 1:
		cmd.Args, cmd.Operands = p.Command.Args, p.Command.Operands
		return c.program.Do(cmd)
	case cmd.Invalid || (cmd.Recent && !c.program.Accepts(cmd.Options)):
		return usageError(c.program, cmd)
	}
	ctx, stop := interrupt.Context(cmd.Tool)
	defer stop()
	if !free {
		avoidDeadShares(cmd.Tool, p.Effects)
		guarded := command{newSession(ctx, p, c.pol, append([]string{cmd.Tool}, c.args...)), c.program}
		return guarded.run(nil)
	}
	outcome := act.RunUnkept(ctx, p, act.Options{Program: c.program, MayChange: attempt < maxAttempts})
	switch {
	case ctx.Err() != nil:
		return prompt.ErrInterrupted
	case len(outcome.Changed) > 0:
		err = c.dispatch(remainder(p.Command, outcome.Changed), c.pol.OnDisk(), attempt+1)
	}
	if err == nil && outcome.Failed {
		return errReported
	}
	return err
}

// doubted makes a usage error plan as an unknown option does. Another release
// of the real program might go ahead, so it gets no guarded operand.
func doubted(cmd argv.Command) argv.Command {
	if cmd.Invalid {
		cmd.Unknown = slices.Concat(cmd.Unknown, cmd.Options)
	}
	return cmd
}

func usageError(program original.Program, cmd argv.Command) error {
	if !cmd.Invalid {
		return program.Exec(cmd.Options) // which names the option that it lacks
	}
	return fmt.Errorf("%s\nTry '%s --help' for more information.", cmd.Problem, cmd.Tool) //nolint:staticcheck // GNU's words
}

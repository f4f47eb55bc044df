// Package shim is rm and mv: what happens between their arguments and their effect.
//
// A command that names nothing guarded goes to the real program, and nothing is written.
// One that names something guarded and harms none of it gets GNU's answer from package gnu.
// Any other becomes a request to the guard; see guarded.go.
package shim

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/intercept/gnu"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/sys/job"
	"github.com/rmguard/rmguard/internal/sys/original"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// errReported ends a command whose errors have been printed.
var errReported = errors.New("failed")

// maxAttempts bounds how often a command is judged again because its files keep changing.
const maxAttempts = 100

// Run acts as tool, which is "rm" or "mv", and returns the exit code.
func Run(tool string, args []string) int {
	s := &shim{args: args, caller: sync.OnceValue(account.Self), endWatch: watchForStall(tool, args)}
	s.job = sync.OnceValue(func() job.Job { return job.Of(s.caller()) })
	err := s.run(tool)
	s.endWatch()
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, tool+":", text.SafeLines(err.Error()))
	}
	if errors.Is(err, guard.ErrInterrupted) {
		return interrupt.ExitCode
	}
	return 1
}

// A shim is one start of rm or mv.
type shim struct {
	args []string
	// caller and job are looked up only by the commands that need them, which the most common ones do not.
	caller func() *account.Caller
	job    func() job.Job
	// endWatch ends the watch for a stall, once the verdict is in.
	endWatch func()

	program original.Program
	policy  *policy.Policy
	// env holds the variables that have changed what the arguments mean.
	env map[string]string
}

func (s *shim) run(tool string) (err error) {
	if s.program, err = original.Find(tool); err != nil {
		return err
	}
	cmd := s.parse()
	switch {
	case len(cmd.Operands) == 0:
		return s.program.Exec(s.args)
	case cmd.Info:
		return s.program.Exec(cmd.Options)
	}
	if s.policy, err = policy.Load(os.Getenv); err != nil {
		return err
	}
	disk := s.policy.OnDisk()
	if paths, free := plan.Free(cmd, disk); free {
		s.markScratch(cmd, paths, disk)
		s.endWatch()
		return gnu.HandOver(s.program, cmd)
	}
	return s.dispatch(cmd, disk, 1)
}

// parse reads the arguments in the real program's own grammar.
func (s *shim) parse() argv.Command {
	if s.program.IsBSD() {
		return argv.ParseBSD(s.program.Name, s.args)
	}
	s.env = map[string]string{}
	return argv.Parse(s.program.Name, s.args, func(name string) (string, bool) {
		value, set := os.LookupEnv(name)
		if set {
			s.env[name] = value
		}
		return value, set
	})
}

// dispatch plans cmd, and gives it to the real program, to its stand-in or to the guard.
func (s *shim) dispatch(cmd argv.Command, disk *policy.Disk, attempt int) error {
	inv, err := s.plan(treatInvalidAsUnknown(cmd), disk)
	if err != nil {
		return fmt.Errorf("%w\nNothing was touched", err)
	}
	free := guard.Engine{Policy: s.policy}.IsFree(guard.Request{Caller: s.caller(), Plan: &inv.Plan})
	if free {
		s.markScratch(cmd, destroyedBy(inv.Effects), disk)
	}
	s.endWatch()
	switch {
	case free && len(inv.Withheld) == 0 && attempt == 1:
		cmd.Args, cmd.Operands = inv.Command.Args, inv.Command.Operands
		return gnu.HandOver(s.program, cmd)
	case cmd.Invalid:
		return fmt.Errorf("%s\nTry '%s --help' for more information.", cmd.Problem, cmd.Tool) //nolint:staticcheck // GNU's words
	case cmd.Recent && !s.program.Accepts(cmd.Options):
		return s.program.Exec(cmd.Options) // which names the option that it lacks
	}
	ctx, _ := interrupt.Context(cmd.Tool) // until the process ends: giving the signals back takes a thread switch for each
	if !free {
		return s.runGuarded(ctx, inv)
	}
	outcome := s.standIn(inv, attempt < maxAttempts).Destroy(ctx)
	switch {
	case ctx.Err() != nil:
		return guard.ErrInterrupted
	case len(outcome.Changed) > 0:
		err = s.dispatch(gnu.Remainder(inv.Command, inv.SourcesAt(outcome.Changed)), s.policy.OnDisk(), attempt+1)
	}
	if err == nil && outcome.Failed {
		return errReported
	}
	return err
}

// plan also withholds from the real program the folders that rm would not enter and that hold a store.
func (s *shim) plan(cmd argv.Command, disk *policy.Disk) (*plan.Invocation, error) {
	inv, err := plan.Make(cmd, "", disk)
	if err != nil {
		return nil, err
	}
	stores := trash.NewStoreFinder(s.caller(), s.policy)
	for _, folder := range inv.Unentered {
		if stores.Under(folder.Path) != "" {
			inv.Withheld[folder.Operand] = true
		}
	}
	return inv, nil
}

// treatInvalidAsUnknown makes a usage error plan as an unknown option does. Another
// release of the real program might go ahead, so it gets no guarded operand.
func treatInvalidAsUnknown(cmd argv.Command) argv.Command {
	if cmd.Invalid {
		cmd.Unknown = slices.Concat(cmd.Unknown, cmd.Options)
	}
	return cmd
}

func (s *shim) standIn(inv *plan.Invocation, mayChange bool) gnu.Command {
	streams := original.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	return gnu.Command{Invocation: inv, Caller: s.caller(), Streams: streams, Program: s.program, MayChange: mayChange}
}

func (s *shim) markScratch(cmd argv.Command, destroyed []string, disk *policy.Disk) {
	if disk.MetScratch() {
		guard.MarkScratch(s.caller(), append([]string{cmd.Tool}, cmd.Args...), destroyed, disk)
	}
}

func destroyedBy(effects []effect.Effect) (paths []string) {
	for _, e := range effects {
		if e.Kind != effect.Move {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

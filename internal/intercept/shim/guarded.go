package shim

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/intercept/gnu"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui"
	"github.com/rmguard/rmguard/internal/ui/typed"
	"github.com/rmguard/rmguard/policy"
)

// A permitted is a command, or what remains of one, that the guard has authorized.
type permitted struct {
	permit  *guard.Permit
	command gnu.Command
	// attempt counts how often it has been judged again because its files had changed.
	attempt int
}

// runGuarded takes a command that touches something protected through the guard.
func (s *shim) runGuarded(ctx context.Context, inv *plan.Invocation) error {
	ui.Terminal{Program: s.program.Name}.AvoidDeadShares(inv.Effects)
	p, err := s.authorize(ctx, inv, s.args, nil, 0)
	if err != nil {
		return err
	}
	return s.commit(ctx, p)
}

// authorize makes the request for inv, which the log will name by args, and has the guard decide and get consent.
func (s *shim) authorize(ctx context.Context, inv *plan.Invocation, args []string, rest *guard.Remainder, attempt int) (*permitted, error) {
	command := s.standIn(inv, attempt < maxAttempts)
	engine := guard.Engine{Policy: s.policy, UI: ui.Terminal{
		Program: s.program.Name, Caller: s.caller(), Policy: s.policy,
		Typed: func() []string { return typed.Explain(inv.Command) },
	}}
	request := guard.Request{
		Caller: s.caller(),
		Job:    guard.Job{Job: s.job(), Argv: append([]string{s.program.Name}, args...), Cwd: inv.Cwd, Env: s.env},
		Plan:   &inv.Plan,
		Replan: func() (*effect.Plan, error) {
			later, err := plan.Make(inv.Command, "", s.policy.OnDisk())
			return &later.Plan, err
		},
		AsksIfWriteProtected: command.AsksIfWriteProtected(),
		Remainder:            rest,
	}
	if err := preserveRoot(inv); err != nil {
		return nil, engine.Refuse(request, err)
	}
	permit, err := engine.Authorize(ctx, request, engine.Decide(ctx, request))
	if err != nil {
		return nil, err
	}
	command.MayChange = command.MayChange && !permit.Consented
	return &permitted{permit, command, attempt}, nil
}

// preserveRoot is GNU's own refusal to work on /, which no confirmation lifts.
func preserveRoot(inv *plan.Invocation) error {
	i := slices.IndexFunc(inv.Effects, func(e effect.Effect) bool { return e.Path == "/" })
	if i < 0 || !inv.Command.Recursive || inv.Command.NoPreserveRoot {
		return nil
	}
	operand := text.Quote(inv.Command.Operands[inv.Effects[i].Operand])
	if operand != "'/'" {
		operand += " (same as '/')"
	}
	return fmt.Errorf("it is dangerous to operate recursively on %s\nrm: use --no-preserve-root to override this failsafe", operand)
}

// commit carries a command out. Operands that have changed since they were judged are judged again, and
// join the same operation if they can. Those that no trash can take become a request of their own.
func (s *shim) commit(ctx context.Context, first *permitted) (err error) {
	tx := first.permit.Begin()
	var unkept []string
	next := first
	for next != nil && tx.Accepts(next.permit) {
		current := next
		outcome := tx.Commit(ctx, current.permit, current.command)
		next, unkept = nil, append(unkept, current.command.SourcesAt(outcome.Unkept)...)
		if len(outcome.Changed) > 0 && ctx.Err() == nil {
			next, err = s.authorizeChanged(ctx, tx, current, outcome.Changed)
		}
	}
	receipt := tx.Close(ctx)
	ui.Terminal{Program: s.program.Name, Caller: s.caller()}.ShowReceipt(ctx, first.permit, receipt, wantsUndoLine(first.permit))
	if ctx.Err() != nil {
		return guard.ErrInterrupted
	}
	if next != nil {
		err = s.commit(ctx, next)
	}
	if len(unkept) > 0 {
		err = cmp.Or(s.runUnkept(ctx, tx, first, unkept), err)
	}
	if err == nil && receipt.Failed {
		return errReported
	}
	return err
}

func (s *shim) authorizeChanged(ctx context.Context, tx *guard.Transaction, last *permitted, operands []int) (*permitted, error) {
	rest := tx.Changed(last.permit, operands)
	inv, err := s.plan(gnu.Remainder(last.command.Command, last.command.SourcesAt(operands)), s.policy.OnDisk())
	if err != nil {
		return nil, err
	}
	return s.authorize(ctx, inv, inv.Command.Args, rest, last.attempt+1)
}

// runUnkept asks whether to go on without the trash, for the sources that it could not take.
func (s *shim) runUnkept(ctx context.Context, tx *guard.Transaction, first *permitted, sources []string) error {
	rest, cause := tx.Unkept()
	inv, err := s.plan(gnu.Remainder(first.command.Command, sources), s.policy.OnDisk())
	if err != nil || len(inv.Effects) == 0 {
		return cmp.Or(err, cause)
	}
	p, err := s.authorize(ctx, inv, inv.Command.Args, rest, 0)
	if err != nil {
		return err
	}
	return s.commit(ctx, p)
}

// wantsUndoLine reports whether to print the way back: to a person who was asked, or who typed a command that took
// something of theirs. A shell makes each typed command the leader of a process group, also in a loop.
func wantsUndoLine(permit *guard.Permit) bool {
	// Emptying a tree is never passed over in silence, even in a job that the person has allowed.
	if permit.Granted && slices.ContainsFunc(permit.Plan.Hits(), func(h policy.Hit) bool { return h.Relation == policy.Sweep }) {
		return true
	}
	harmless := !permit.Asks() && len(permit.Allowed) > 0 && !slices.Contains(permit.Allowed, guard.AllowedDisposable)
	quiet := harmless || permit.Granted
	typedHere := unix.Getpgrp() == os.Getpid() && term.IsTerminal(2)
	return permit.Shown != nil || (typedHere && !quiet)
}

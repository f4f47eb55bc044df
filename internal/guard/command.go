package guard

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/intercept/act"
	"github.com/rmguard/rmguard/internal/intercept/original"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui/typed"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// A command is the session of an rm or an mv.
type command struct {
	*session
	program original.Program
}

// run takes the command to its end. obstacle, if not nil, is why it cannot go through the trash.
func (c command) run(obstacle error) error {
	if err := c.authorize(obstacle); err != nil {
		return err
	}
	return c.carryOut()
}

// authorize satisfies every rule, or logs why it could not.
func (c command) authorize(obstacle error) error {
	if err := c.preserveRoot(); err != nil {
		return c.logStopped(err)
	}
	a := assess(c.plan, c.pol, c.who, obstacle)
	if a.denial != nil {
		return c.logStopped(a.denial)
	}
	if a.Verdict != policy.Free || obstacle != nil {
		c.view.Keep, c.view.Irreversible = a.Keep, a.Irreversible
	}
	if due := c.due(); len(due) > 0 || c.mustAsk() {
		c.view.Typed, c.attempt = typed.Explain(c.plan.Command), maxAttempts // consent is for these very files
		if err := c.consent(due, c.unchanged); err != nil {
			return c.logStopped(err)
		}
	}
	if c.reports == nil {
		c.reports = survey.Plan(c.ctx, c.plan, act.SurveyOptions(c.plan.Command))
	}
	if c.ctx.Err() != nil {
		return c.logStopped(prompt.ErrInterrupted)
	}
	return nil
}

func (c command) carryOut() error {
	if c.view.Irreversible != "" {
		return c.destroy()
	}
	return c.trash()
}

func (c command) options() act.Options {
	return act.Options{Program: c.program, MayChange: c.attempt < maxAttempts}
}

// preserveRoot is GNU's own refusal to work on /, which no confirmation lifts.
func (c command) preserveRoot() error {
	cmd := c.plan.Command
	i := slices.IndexFunc(c.plan.Effects, func(e plan.Effect) bool { return e.Path == "/" })
	if i < 0 || !cmd.Recursive || cmd.NoPreserveRoot {
		return nil
	}
	operand := text.Quote(cmd.Operands[c.plan.Effects[i].Operand])
	if operand != "'/'" {
		operand += " (same as '/')"
	}
	return fmt.Errorf("it is dangerous to operate recursively on %s\nrm: use --no-preserve-root to override this failsafe", operand)
}

// unchanged checks that the command still means the files that were shown.
func (c command) unchanged() error {
	c.reports = nil
	later, err := plan.Make(c.plan.Command, "", c.pol.OnDisk())
	if err != nil {
		return err
	}
	changed := func(what string) error {
		return &refusal{why: what + " while you were being asked", hits: c.hits, next: "Run the command again to see how things stand now."}
	}
	if path, differs := c.plan.Differs(later); differs {
		return changed(text.Quote(path) + " changed")
	}
	for _, h := range later.Hits() {
		if !hasRule(c.hits, h.Rule) {
			return changed(text.Quote(h.Root) + " came under protection")
		}
	}
	// What arrives in a folder meanwhile goes to the trash with it. With no trash it would be lost unseen.
	if c.view.Irreversible != "" && c.shown != nil && c.shown.Done {
		c.reports = survey.Plan(c.ctx, c.plan, survey.Options{})
		if c.atStake(c.reports).Files > c.shown.Files {
			return changed("more files arrived")
		}
	}
	return nil
}

// IrreversiblePrefix starts the logged reason of a command that went past the trash.
const IrreversiblePrefix = "cannot be undone: "

// destroy carries the command out for good.
func (c command) destroy() error {
	t := c.atStake(c.reports)
	outcome := act.RunUnkept(c.ctx, c.plan, c.options())
	c.event.Files, c.event.Bytes, c.event.Partial = t.Files, t.Bytes, t.Partial
	c.event.Reason = IrreversiblePrefix + c.view.Irreversible
	failure := c.finish(outcome.Failed, trash.Stores(c.plan), nil)
	if len(outcome.Changed) == 0 || c.ctx.Err() != nil {
		return failure
	}
	next, err := c.again(outcome.Changed, "")
	if err == nil {
		err = next.carryOut()
	}
	return cmp.Or(err, failure)
}

// trash carries the command out so that it can be undone.
func (c command) trash() error {
	e := &c.event
	now := time.Now()
	h := trash.Header{ID: e.ID, Time: now, Expires: now.Add(c.view.Keep), User: e.User, UID: e.UID, Host: e.Host, Cwd: e.Cwd, Argv: e.Argv}
	if e.Behind != nil {
		h.Behind = e.Behind.User
	}
	journal := trash.Begin(h, c.plan)
	outcome, rest := c.runUntilSettled(journal)
	stores := journal.Close()
	var err error
	if len(stores) > 0 || (len(outcome.Stuck) == 0 && rest == nil) {
		e.Files, e.Bytes, e.Stores = outcome.Files, outcome.Bytes, text.Names(stores)
		err = c.finish(outcome.Failed, c.logStores(stores), outcome.Touched)
	}
	if len(stores) > 0 {
		ForgetScratch()
		c.tellUndo(outcome, h.Expires)
	}
	if c.ctx.Err() != nil {
		return prompt.ErrInterrupted
	}
	if rest != nil {
		err = cmp.Or(rest(), err)
	}
	if len(outcome.Stuck) > 0 {
		err = cmp.Or(c.runRest(outcome), err)
	}
	return err
}

// logStores returns where to log a command whose files went to these stores. If the
// tree's parent is closed to the caller, the plan foresees none of them.
func (c command) logStores(used []string) []string {
	if stores := trash.Stores(c.plan); len(stores) > 0 {
		return stores
	}
	return slices.DeleteFunc(slices.Clone(used), trash.IsFallback)
}

// finish logs a command that has acted.
func (c command) finish(failed bool, stores []string, touched map[int]bool) (err error) {
	c.event.Outcome = audit.Done
	if c.ctx.Err() != nil {
		c.event.Outcome, c.event.Reason, err = audit.Failed, "interrupted", prompt.ErrInterrupted
	} else if failed {
		c.event.Outcome, err = audit.Failed, errReported
	}
	c.log(stores, touched)
	return err
}

// runRest starts again, as a command that cannot be undone, with the operands that no trash could take.
func (c command) runRest(outcome act.Outcome) error {
	rest, err := c.replan(outcome.Stuck)
	if err != nil {
		return err
	}
	if len(rest.plan.Effects) == 0 {
		return outcome.Cause
	}
	if len(rest.hits) == 0 {
		rest.hits = c.hits // free operands of a guarded command were promised an undo too
	}
	if len(outcome.Touched) > 0 {
		rest.earlier = c.event.ID
	}
	return rest.run(outcome.Cause)
}

// narrowed returns cmd with only these of its operands, and an mv's destination.
func narrowed(cmd argv.Command, operands []int) argv.Command {
	if cmd.Tool == "mv" && cmd.TargetDir == "" {
		operands = append(slices.Clip(operands), len(cmd.Operands)-1)
	}
	all := cmd.Operands
	cmd.Operands = nil
	for _, i := range operands {
		cmd.Operands = append(cmd.Operands, all[i])
	}
	cmd.Args = slices.Concat(cmd.Options, []string{"--"}, cmd.Operands)
	return cmd
}

// remainder is narrowed for a command that has begun, so that rm -I does not ask twice.
func remainder(cmd argv.Command, operands []int) argv.Command {
	if cmd = narrowed(cmd, operands); cmd.Prompt == argv.PromptOnce {
		return act.WithoutPromptOnce(cmd)
	}
	return cmd
}

// tellUndo prints the way back for a person who was asked, or who typed the
// command: a shell makes each typed command the leader of a process group.
func (c command) tellUndo(outcome act.Outcome, expires time.Time) {
	typedHere := unix.Getpgrp() == os.Getpid() && term.IsTerminal(2)
	if c.shown == nil && !typedHere {
		return
	}
	tty, err := prompt.Open()
	if err != nil {
		return
	}
	defer func() { _ = tty.Close() }()
	until, layout := "until", "2 Jan 2006"
	if outcome.Holds {
		until = "space back after"
	}
	if c.view.Keep < 48*time.Hour {
		layout = "2 Jan 15:04"
	}
	// At its longest this fits 80 columns.
	_, _ = fmt.Fprintf(tty, "%s: to undo: rmguard undo %s (%s %s)\n", c.program.Name, c.event.ID, until, expires.Format(layout))
}

package guard

import (
	"cmp"
	"slices"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/intercept/act"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/policy"
)

// runUntilSettled carries the command out through the journal. Operands that have changed since
// they were judged are judged again, and join the same operation. If they cannot, rest is not nil:
// the caller calls it once the operation is closed.
func (c command) runUntilSettled(journal *trash.Journal) (total act.Outcome, rest func() error) {
	total = act.Run(c.ctx, c.plan, c.reports, journal, c.options())
	// changed numbers the operands as last's command does, and original as c's does.
	last, changed, original := c, total.Changed, total.Changed
	for len(changed) > 0 && c.ctx.Err() == nil {
		earlier := ""
		if len(total.Touched) > 0 {
			earlier = c.event.ID
		}
		next, err := last.again(changed, earlier)
		switch {
		case err != nil:
			return total, func() error { return err }
		case next.view.Irreversible != "" || next.view.Keep > c.view.Keep:
			return total, next.carryOut
		}
		journal.Replan(next.plan)
		outcome := act.Run(c.ctx, next.plan, next.reports, journal, next.options())
		c.absorb(&total, next.plan, outcome, original)
		last, changed, original = next, outcome.Changed, pick(original, outcome.Changed)
	}
	return total, nil
}

// again judges some operands of the command afresh, and satisfies their rules. earlier is
// the operation that holds the other operands, if any does.
func (c command) again(operands []int, earlier string) (command, error) {
	next, err := c.replan(operands)
	if err != nil {
		return c, err
	}
	next.attempt, next.earlier, next.prepaid = c.attempt+1, earlier, c.paidFor(operands)
	next.view.Keep, next.view.Irreversible = c.view.Keep, c.view.Irreversible
	return next, next.authorize(nil)
}

// replan returns a new command for some of c's operands, planned as the disk is now.
func (c command) replan(operands []int) (command, error) {
	cmd := remainder(c.plan.Command, operands)
	p, err := plan.Make(cmd, "", c.pol.OnDisk())
	if err != nil {
		return c, err
	}
	spareStores(p, c.pol)
	return command{newSession(c.ctx, p, c.pol, append([]string{cmd.Tool}, cmd.Args...)), c.program}, nil
}

// paidFor returns what each rule's budget has been charged for these operands.
func (c command) paidFor(operands []int) map[*policy.Rule]survey.Tally {
	these := map[int]bool{}
	for _, i := range operands {
		these[i] = true
	}
	paid := map[*policy.Rule]survey.Tally{}
	for _, h := range rulesOf(c.hits) {
		paid[h.Rule] = c.charge(h.Rule, these)
	}
	return paid
}

// absorb adds the outcome of a later plan, whose operands are c's with these numbers, to
// the total. For the log, the later plan's effects take the place of those that it overtook.
func (c command) absorb(total *act.Outcome, later *plan.Plan, outcome act.Outcome, original []int) {
	total.Failed, total.Holds = total.Failed || outcome.Failed, total.Holds || outcome.Holds
	total.Files, total.Bytes = total.Files+outcome.Files, total.Bytes+outcome.Bytes
	total.Stuck, total.Cause = append(total.Stuck, pick(original, outcome.Stuck)...), cmp.Or(total.Cause, outcome.Cause)
	overtaken := map[int]bool{}
	for i := range outcome.Touched {
		overtaken[original[i]], total.Touched[original[i]] = true, true
	}
	c.done = slices.DeleteFunc(slices.Clone(c.effects()), func(e plan.Effect) bool { return overtaken[e.Operand] })
	for _, e := range later.Effects {
		if outcome.Touched[e.Operand] {
			e.Operand = original[e.Operand]
			c.done = append(c.done, e)
		}
	}
}

// pick returns the elements of list at the given indexes.
func pick(list, indexes []int) []int {
	picked := make([]int, len(indexes))
	for i, index := range indexes {
		picked[i] = list[index]
	}
	return picked
}

package guard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/budget"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// spendBudgets charges the request to the budgets that cover it, and returns the hits that are left to answer for.
func (p *Permit) spendBudgets(ctx context.Context) (required []policy.Hit) {
	required, budgeted := slices.Clone(p.Required), slices.Clone(p.Budgeted)
	for {
		if len(required) > 0 || p.Disposal == DeleteWithoutTrash {
			// The person is asked anyway, so a budget matters only if it spares them more than that.
			budgeted = slices.DeleteFunc(budgeted, func(h policy.Hit) bool { return h.Demand(p.who).Require <= policy.Confirm })
		}
		if len(budgeted) == 0 {
			return required
		}
		uncovered := p.spendAllOrNone(ctx, onePerRule(budgeted))
		if len(uncovered) == 0 {
			return required
		}
		for _, h := range budgeted {
			if hasRule(uncovered, h.Rule) {
				required = append(required, h)
			}
		}
		budgeted = slices.DeleteFunc(budgeted, func(h policy.Hit) bool { return hasRule(uncovered, h.Rule) })
	}
}

// spendAllOrNone charges the budget of each hit's rule. If it cannot, it returns the hits that are not covered, and notes why.
func (p *Permit) spendAllOrNone(ctx context.Context, hits []policy.Hit) (uncovered []policy.Hit) {
	if p.counts == nil {
		o := p.countOptions()
		o.MaxFiles = p.countLimit(hits)
		p.counts = p.Plan.Count(ctx, o)
	}
	claims := make([]budget.Claim, len(hits))
	for i, h := range hits {
		demand, cost := h.Demand(p.who), p.unpaidCost(h.Rule)
		kind := " unattended"
		if demand.OwnOnly {
			kind = " routine"
		}
		// No line number: editing the file must not refill the budget.
		claims[i] = budget.Claim{Key: h.Rule.Source.File + " " + h.Rule.Path + kind, Limit: *demand.Budget, Files: cost.Files, Bytes: cost.Bytes}
		tooMany := demand.Budget.Files >= 0 && cost.Files > demand.Budget.Files
		if tooMany {
			p.markAbnormal()
		}
		switch {
		case demand.OwnOnly && cost.Foreign:
			p.note("Some of this is not yours, so it is not routine.")
		case cost.Partial && !tooMany:
			p.note("Some of this could not be counted, so no budget covers it.")
		default:
			continue
		}
		uncovered = append(uncovered, h)
	}
	if len(uncovered) > 0 {
		return uncovered
	}
	err := budget.Spend(p.Caller, p.ledgerStores(), claims, time.Now())
	if err == nil {
		return nil
	}
	spent, isSpent := errors.AsType[*budget.SpentError](err)
	if !isSpent {
		p.note("No budget covers this, because none could be counted: " + text.Cause(err) + ".")
		return hits
	}
	p.markAbnormal()
	p.note("Unusually much is being " + p.participle() + ": " + spent.Error() + ".")
	for i, h := range hits {
		if claims[i].Key == spent.Claim.Key {
			uncovered = append(uncovered, h)
		}
	}
	return uncovered
}

// markAbnormal notes that the request has run into a budget, unless it only moves files that stay as protected as they were.
func (p *Permit) markAbnormal() {
	p.event.Abnormal = slices.ContainsFunc(p.Plan.Effects, func(e effect.Effect) bool { return e.Kind != effect.Move || len(e.LostRules()) > 0 })
}

// participle says what is done to the files that the rules ask about.
func (p *Permit) participle() string {
	does := func(kind effect.Kind) bool {
		return slices.ContainsFunc(p.asking.Effects, func(e effect.Effect) bool { return e.Kind == kind && len(e.Hits) > 0 })
	}
	switch {
	case p.Plan.RemovesOnly():
		return "removed"
	case does(effect.Overwrite):
		return "overwritten"
	}
	return "moved"
}

// ledgerStores returns the stores that count the request. None is made above a tree's
// parent, where a request that is then refused would leave it behind.
func (p *Permit) ledgerStores() []string {
	if slices.ContainsFunc(p.Hits, func(h policy.Hit) bool { return h.Relation == policy.Ancestor }) {
		return p.treeStores()
	}
	return store.NewPlacer(p.Caller, p.Plan).Stores()
}

func (p *Permit) note(line string) {
	if !slices.Contains(p.notes, line) {
		p.notes = append(p.notes, line)
	}
}

// countLimit returns how many files are worth counting: the smallest budget to which all effects are charged, or 0 for all.
func (p *Permit) countLimit(hits []policy.Hit) (smallest int64) {
	for _, h := range hits {
		limit := h.Demand(p.who).Budget.Files
		if limit < 0 || slices.ContainsFunc(p.asking.Effects, func(e effect.Effect) bool { return !hasRule(e.Hits, h.Rule) }) {
			continue
		}
		if smallest == 0 || limit < smallest {
			smallest = max(limit, 1)
		}
	}
	return smallest
}

// unpaidCost returns what to charge to a rule's budget. An empty folder counts as a file.
func (p *Permit) unpaidCost(rule *policy.Rule) effect.Amount {
	cost := p.cost(rule, func(effect.Effect) bool { return true })
	cost.Files = max(cost.Files, 1)
	if p.Remainder != nil {
		paid := p.Remainder.paid[rule]
		cost.Files, cost.Bytes = max(0, cost.Files-paid.Files), max(0, cost.Bytes-paid.Bytes)
	}
	return cost
}

// cost returns what the chosen effects take from under a rule.
func (p *Permit) cost(rule *policy.Rule, chosen func(effect.Effect) bool) (total effect.Amount) {
	for i, e := range p.asking.Effects {
		dir, _ := fsys.Split(e.Path)
		isSweep := func(s effect.Sweep) bool { return s.Dir == dir && hasRule(s.Hits, rule) }
		onlySwept := !hasRule(p.Plan.Effects[i].Hits, rule) && slices.ContainsFunc(p.asking.Sweeps, isSweep)
		if chosen(e) && (hasRule(e.Hits, rule) || onlySwept) {
			total.Add(p.counts[i].Amount)
		}
	}
	return total
}

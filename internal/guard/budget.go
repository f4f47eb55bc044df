package guard

import (
	"errors"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/intercept/act"
	"github.com/rmguard/rmguard/internal/store/budget"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// due returns the hits that the person has to answer for. It spends the budgets that spare them the rest.
func (s *session) due() []policy.Hit {
	var due, budgeted []policy.Hit
	for _, h := range s.hits {
		switch d := h.Demand(s.who); {
		case !d.Waived:
			due = append(due, h)
		case d.Budget != nil:
			budgeted = append(budgeted, h)
		}
	}
	for {
		if len(due) > 0 || s.mustAsk() {
			// The person is asked anyway, so a budget matters only if it spares them more than that.
			budgeted = slices.DeleteFunc(budgeted, func(h policy.Hit) bool { return h.Demand(s.who).Require <= policy.Confirm })
		}
		if len(budgeted) == 0 {
			return due
		}
		unmet := s.spend(rulesOf(budgeted))
		if len(unmet) == 0 {
			return due
		}
		budgeted = slices.DeleteFunc(budgeted, func(h policy.Hit) bool {
			if slices.Contains(unmet, h.Rule) {
				due = append(due, h)
			}
			return slices.Contains(unmet, h.Rule)
		})
	}
}

// mustAsk reports whether the command would lose files that its rules mean to keep.
func (s *session) mustAsk() bool { return s.view.Irreversible != "" && s.view.Keep > 0 }

// spend charges the command to the budget of each hit's rule, all or none. It
// returns the rules whose budget does not cover it, and notes why.
func (s *session) spend(hits []policy.Hit) (unmet []*policy.Rule) {
	s.surveyFor(hits)
	claims := make([]budget.Claim, len(hits))
	for i, h := range hits {
		d, t := h.Demand(s.who), s.charge(h.Rule, nil)
		t.Files, t.Bytes = max(0, t.Files-s.prepaid[h.Rule].Files), max(0, t.Bytes-s.prepaid[h.Rule].Bytes)
		kind := " unattended"
		if d.OwnOnly {
			kind = " routine"
		}
		// No line number: editing the file must not refill the budget.
		claims[i] = budget.Claim{Key: h.Rule.Source.File + " " + h.Rule.Path + kind, Limit: *d.Budget, Files: t.Files, Bytes: t.Bytes}
		over := d.Budget.Files >= 0 && t.Files > d.Budget.Files
		s.event.Abnormal = s.event.Abnormal || over
		switch {
		case d.OwnOnly && t.Foreign:
			s.note("Some of this is not yours, so it is not routine.")
		case t.Partial && !over:
			s.note("Some of this could not be counted, so no budget covers it.")
		default:
			continue
		}
		unmet = append(unmet, h.Rule)
	}
	if len(unmet) > 0 {
		return unmet
	}
	err := budget.Spend(s.ledgers(), claims, time.Now())
	spent, isSpent := errors.AsType[*budget.SpentError](err)
	for i, h := range hits {
		if err != nil && (!isSpent || spent.Claim.Key == claims[i].Key) {
			unmet = append(unmet, h.Rule)
		}
	}
	if isSpent {
		s.event.Abnormal = true
		s.note("Unusually much is being removed: " + spent.Error() + ".")
	} else if err != nil {
		s.note("No budget covers this, because none could be counted: " + text.Cause(err) + ".")
	}
	return unmet
}

// ledgers returns the stores that count the command. None is made above a tree's
// parent, where a command that is then refused would leave it behind.
func (s *session) ledgers() []string {
	if slices.ContainsFunc(s.hits, func(h policy.Hit) bool { return h.Relation == policy.Ancestor }) {
		return s.treeStores()
	}
	return trash.Stores(s.plan)
}

func (s *session) note(line string) {
	if !slices.Contains(s.view.Notes, line) {
		s.view.Notes = append(s.view.Notes, line)
	}
}

// surveyFor counts the plan, but where it is all charged to one budget, no further than that reaches.
func (s *session) surveyFor(hits []policy.Hit) {
	if s.reports != nil {
		return
	}
	o := act.SurveyOptions(s.plan.Command)
	for _, h := range hits {
		charged := true
		for _, e := range s.plan.Effects {
			charged = charged && hasRule(e.Hits, h.Rule)
		}
		if limit := h.Demand(s.who).Budget.Files; charged && limit >= 0 && (o.MaxFiles == 0 || limit < o.MaxFiles) {
			o.MaxFiles = max(limit, 1)
		}
	}
	s.reports = survey.Plan(s.ctx, s.plan, o)
}

// charge returns what the command takes from under one rule, or with operands what those
// take. An empty folder counts as a file.
func (s *session) charge(rule *policy.Rule, operands map[int]bool) survey.Tally {
	var total survey.Tally
	for i, e := range s.plan.Effects {
		if operands != nil && !operands[e.Operand] {
			continue
		}
		if hasRule(e.Hits, rule) || s.sweptBy(rule, e.Path) {
			total.Add(s.reports[i].Tally)
		}
	}
	if operands == nil {
		total.Files = max(total.Files, 1)
	}
	return total
}

func hasRule(hits []policy.Hit, rule *policy.Rule) bool {
	return slices.ContainsFunc(hits, func(h policy.Hit) bool { return h.Rule == rule })
}

func (s *session) sweptBy(rule *policy.Rule, path string) bool {
	dir, _ := fsys.Split(path)
	return slices.ContainsFunc(s.plan.Sweeps, func(sw plan.Sweep) bool { return sw.Dir == dir && hasRule(sw.Hits, rule) })
}

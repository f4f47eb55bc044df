package guard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store/jobrecord"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// GrantIdleLimit is how long a grant lasts without being used.
const GrantIdleLimit = 10 * time.Minute

// A jobGrants is what a request's job has been asked and allowed. With no record it offers and covers nothing.
type jobGrants struct {
	record *jobrecord.Record
	// folder holds all that the request needs consent for.
	folder        string
	needsPassword bool
}

// openGrants waits until no other command of the job is asking, since its answer may cover this one.
func (p *Permit) openGrants(ctx context.Context, required []policy.Hit) jobGrants {
	g := jobGrants{folder: askedFolder(p.asking, p.who), needsPassword: slices.ContainsFunc(required, requires(policy.Password))}
	beyondGrants := func(h policy.Hit) bool { return h.Rule.Builtin() || h.Rule.Require == policy.Approval }
	grantable := p.Disposal == ToTrash && g.folder != "/" && !slices.ContainsFunc(required, beyondGrants)
	if !grantable || p.Job.ID == "" {
		return g
	}
	if p.hasTerminal() || jobrecord.Exists(p.Caller, p.Job.ID) {
		g.record, _ = jobrecord.Open(ctx, p.Caller, p.Job.ID) // without one, each command is asked
	}
	if g.record != nil {
		g.record.Grants = slices.DeleteFunc(g.record.Grants, func(grant jobrecord.Grant) bool { return hasLapsed(grant, time.Now()) })
	}
	return g
}

func (p *Permit) hasTerminal() bool {
	tty, err := p.ui.OpenTerminal()
	if err == nil {
		tty.Close()
	}
	return err == nil
}

// hasLapsed also holds once the clock has been set far back.
func hasLapsed(grant jobrecord.Grant, now time.Time) bool {
	return now.Sub(grant.Used).Abs() >= GrantIdleLimit
}

// askedFolder returns the deepest folder that holds everything in the plan which the person may be asked about.
func askedFolder(plan *effect.Plan, who policy.Person) string {
	mayAsk := func(hits []policy.Hit) bool { return len(slices.Concat(sortByDemand(hits, who))) > 0 }
	var folders []string
	for _, e := range plan.Effects {
		if mayAsk(e.Hits) {
			folders = append(folders, e.Folder())
		}
	}
	for _, s := range plan.Sweeps {
		if mayAsk(s.Hits) {
			folders = append(folders, s.Dir)
		}
	}
	return fsys.CommonFolder(folders)
}

// use reports whether a grant covers the request, and keeps that grant alive.
func (g jobGrants) use() bool {
	if g.record == nil {
		return false
	}
	for i, grant := range g.record.Grants {
		if fsys.Within(g.folder, string(grant.Folder)) && (grant.Password || !g.needsPassword) {
			g.record.Grants[i].Used = time.Now().UTC()
			_ = g.record.Save() // if it lapses early, the person is asked again
			return true
		}
	}
	return false
}

// offer returns the folder in which the person may allow the rest of the job, or "" for its first question.
// A job that has moved on to another folder for each of three questions is offered the one that holds them all.
func (g jobGrants) offer(trees []policy.Hit) string {
	if g.record == nil || len(g.record.Asked) == 0 {
		return ""
	}
	latest := append(text.Strings(g.record.Asked), g.folder)
	wider := fsys.CommonFolder(latest)
	inOneTree := slices.ContainsFunc(trees, func(h policy.Hit) bool { return fsys.Within(wider, h.Root) })
	if len(union(latest)) == 3 && inOneTree {
		return wider
	}
	return g.folder
}

// noteQuestion records that the person has been asked.
func (g jobGrants) noteQuestion() {
	if g.record != nil {
		g.record.Asked = append(g.record.Asked[max(0, len(g.record.Asked)-1):], text.Name(g.folder))
		_ = g.record.Save() // the next question then lacks the offer
	}
}

// add records that the person has allowed the rest of the job in folder.
func (g jobGrants) add(folder string) error {
	g.record.Grants = append(g.record.Grants, jobrecord.Grant{Folder: text.Name(folder), Password: g.needsPassword, Used: time.Now().UTC()})
	if err := g.record.Save(); err != nil {
		return errors.New("the rest of this job will be asked about after all, because your answer could not be saved: " + text.Cause(err))
	}
	return nil
}

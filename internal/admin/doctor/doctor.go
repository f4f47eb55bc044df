// Package doctor finds out whether this account, on this machine, is protected.
//
// It changes nothing and never asks for a password. Every look at a disk has a
// deadline, since a dead share is one of the things it is there to report, and
// every warning and failure comes with its fix.
package doctor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// Topic is what a check is about.
type Topic string

// The topics.
const (
	Shell  Topic = "shell"
	Sudo   Topic = "sudo"
	Policy Topic = "policy"
	Tree   Topic = "tree"
	Trash  Topic = "trash"
	Backup Topic = "backup"
)

// Topics returns them all, in the order of a report.
func Topics() []Topic { return []Topic{Shell, Sudo, Policy, Tree, Trash, Backup} }

// Status is how a check came out. Only Fail fails the report.
type Status string

// The statuses. Skipped is for a question that this account cannot answer.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warn    Status = "warn"
	Fail    Status = "fail"
)

// Check is one finding. Message and Fix are safe to print.
type Check struct {
	Topic   Topic     `json:"topic"`
	Subject text.Name `json:"subject,omitempty"`
	Status  Status    `json:"status"`
	Message string    `json:"message"`
	Fix     string    `json:"fix,omitempty"`
	Usage   *Usage    `json:"usage,omitempty"`
}

// Report is all that was found.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// Options narrow a run.
type Options struct {
	Skip    []Topic
	Timeout time.Duration // for the policy to load, and again for all the checks together
}

// A probe is a question that may never be answered, because a call on a dead mount cannot be cancelled.
type probe struct {
	topic   Topic
	subject string
	run     func(ctx context.Context) []Check
}

// Run makes the checks, side by side.
func Run(ctx context.Context, caller *account.Caller, o Options) Report {
	loaded := make(chan *policy.Policy, 1)
	load := probe{Policy, "the policy", func(context.Context) []Check {
		pol, err := policy.Load(caller.Getenv)
		if err != nil {
			return brokenPolicy(err)
		}
		loaded <- pol
		return nil
	}}
	// A policy that does not load is reported even if its topic is skipped: it voids the later topics.
	checks := runProbes(ctx, o.Timeout, []probe{load})

	sudo := probe{Sudo, "sudo", func(ctx context.Context) []Check { return checkSudo(ctx, caller) }}
	probes := []probe{shellProbe(caller, "rm"), shellProbe(caller, "mv"), sudo}
	if len(checks) == 0 {
		pol := <-loaded
		probes = slices.Concat(probes, policyProbes(caller, pol), treeProbes(caller, pol), []probe{placeProbe(caller, pol), trashProbe(caller, pol), backupProbe(caller, pol)})
	}
	probes = slices.DeleteFunc(probes, func(p probe) bool { return slices.Contains(o.Skip, p.topic) })
	checks = append(runProbes(ctx, o.Timeout, probes), checks...)
	return Report{OK: !slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Fail }), Checks: checks}
}

// runProbes runs the probes, and abandons those that are still running at the deadline.
func runProbes(ctx context.Context, limit time.Duration, probes []probe) []Check {
	// The probes' context outlives the deadline, so that work cut short is never taken for an answer.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := time.Now().Add(limit)
	calls := make([]*timeout.Call[[]Check], len(probes))
	for i, p := range probes {
		calls[i] = timeout.Start(func() []Check { return p.run(ctx) })
	}
	all := []Check{}
	for i, p := range probes {
		checks, answered := calls[i].Wait(ctx, deadline)
		if !answered {
			checks = []Check{fail(fmt.Sprintf("%s: no answer within %s", text.Safe(p.subject), limit),
				"check the mounts and servers that it needs; if they are only slow, give a longer --timeout")}
		}
		for _, c := range checks {
			c.Topic = p.topic
			if c.Subject == "" {
				c.Subject = text.Name(p.subject)
			}
			all = append(all, c)
		}
	}
	return all
}

func ok(message string) Check        { return Check{Status: OK, Message: message} }
func skipped(message string) Check   { return Check{Status: Skipped, Message: message} }
func warn(message, fix string) Check { return Check{Status: Warn, Message: message, Fix: fix} }
func fail(message, fix string) Check { return Check{Status: Fail, Message: message, Fix: fix} }

// about names the check's subject, where that is narrower than its probe's.
func (c Check) about(subject string) Check {
	c.Subject = text.Name(subject)
	return c
}

// Print writes the report for a person: a line for each check, and then the answer.
func (r Report) Print(w io.Writer) {
	counts := map[Status]int64{}
	for i, c := range r.Checks {
		counts[c.Status]++
		label := string(c.Status)
		if c.Status == Fail {
			label = "FAIL"
		}
		fmt.Fprintf(w, "%-8s%-8s%s\n", label, c.Topic, c.Message)
		// Neighbours with one fix, such as rm and mv, share its line.
		if c.Fix != "" && (i+1 == len(r.Checks) || r.Checks[i+1].Fix != c.Fix) {
			fmt.Fprintf(w, "%16sfix: %s\n", "", c.Fix)
		}
	}
	switch warnings := text.Plural(counts[Warn], "warning"); {
	case !r.OK:
		fmt.Fprintf(w, "\n%s, %s.\n", text.Plural(counts[Fail], "failure"), warnings)
	case counts[Warn] > 0:
		fmt.Fprintf(w, "\nNo failures, %s.\n", warnings)
	default:
		fmt.Fprintln(w, "\nAll is well.")
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/guard/auth"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui/preview"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

func newApproveCommand() *cobra.Command {
	var key, lasts string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "approve [REQUEST]",
		Short: "Give a second person's consent to a command",
		Long: `Show what a colleague's command would destroy, and sign it with your SSH key.
The same command then goes through, once.

REQUEST is the path that the colleague was given, or its last part. With none,
list the requests that wait.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			validity, ok := text.ParseDuration(lasts)
			if !ok || validity <= 0 || validity > auth.MaxValidity {
				return fmt.Errorf("--for %s is no length of time up to %s; write 30m or 4h", text.Quote(lasts), text.Duration(auth.MaxValidity))
			}
			avoidDeadShares(cmd)
			pol, err := loadPolicy()
			if err != nil {
				return err
			}
			stores := func() []string { return allStores(cmd, pol) }
			if len(args) == 0 {
				return listRequests(cmd, auth.Pending(stores()), asJSON)
			}
			if asJSON {
				return errors.New("--json is for the list of requests; leave out it or the REQUEST")
			}
			r, err := auth.Open(args[0], stores)
			if errors.Is(err, auth.ErrNoRequest) {
				return err
			} else if err == nil {
				err = approve(cmd, pol, r, key, validity)
			}
			if err != nil {
				return refusal(err)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "sign with this SSH key `FILE` (default: a listed one from ~/.ssh or the agent)")
	cmd.Flags().StringVar(&lasts, "for", "1h", "the `TIME` for which the approval lasts")
	cmd.Flags().BoolVar(&asJSON, "json", false, "list the requests as JSON")
	return cmd
}

func approve(cmd *cobra.Command, pol *policy.Policy, r *auth.Request, key string, validity time.Duration) error {
	ctx, stop := interrupt.Context("rmguard")
	defer stop()
	caller := account.Self()
	if err := r.CheckSignable(caller); err != nil {
		return err
	}
	inv, err := plan.Make(argv.Parse(string(r.Argv[0]), text.Strings(r.Argv[1:]), r.LookupEnv), string(r.Cwd), pol.OnDisk())
	if err != nil {
		return fmt.Errorf("cannot see what the command would do: %w", err)
	}
	review, err := r.Review(ctx, caller, &inv.Plan, key)
	if err != nil {
		return err
	}
	terminal, err := prompt.Open()
	if err != nil {
		return fmt.Errorf("an approval takes a person at a terminal: %w", err)
	}
	defer func() { _ = terminal.Close() }()

	live := preview.Start(ctx, []*effect.Plan{&inv.Plan}, approverOptions(ctx, r, guard.Request{Caller: caller, Plan: &inv.Plan}, pol))
	defer live.Stop()
	asked := prompt.Fact{Label: "Asked by", Tone: prompt.Strong, Text: describeRequest(r)}
	err = terminal.Confirm(ctx, func() prompt.Preview {
		shown := live.Preview()
		if review.Unseen {
			shown = unseenPurge(shown, r.PurgedPaths())
		}
		shown.Facts = slices.Insert(shown.Facts, 0, asked)
		return shown
	})
	if err != nil {
		return fmt.Errorf("not approved: %w", err)
	}

	e := thisJob().NewEvent(caller)
	if e.Approvers, err = review.Sign(ctx, validity, cmd.ErrOrStderr()); err != nil {
		return err
	}
	totals := live.Totals()
	e.Outcome, e.Files, e.Bytes, e.Partial = audit.Approved, totals.Files, totals.Bytes, !totals.Done || review.Unseen
	warn(cmd, review.Log(e))
	fmt.Fprintf(cmd.OutOrStdout(), "Approved as %s. %s can run the same command once, within %s.\n",
		text.Safe(strings.Join(e.Approvers, ", ")), r.Requester, text.Duration(validity))
	return nil
}

// approverOptions promises an undo only where the approver's own policy does.
func approverOptions(ctx context.Context, r *auth.Request, own guard.Request, pol *policy.Policy) preview.Options {
	d := guard.Engine{Policy: pol}.Decide(ctx, own)
	o := preview.Options{Caller: own.Caller, Policy: pol, Keep: d.Keep, Irreversible: d.WhyPermanent()}
	if r.Purge {
		o.Headline, o.Word, o.Irreversible = "rmguard would purge files from the trash early", "purge", purgeIsFinal()
	} else if len(d.Hits) == 0 {
		o.Irreversible = "no rule in your policy keeps these files"
	}
	return o
}

func purgeIsFinal() string { return guard.Decision{Disposal: guard.DeleteFromTrash}.WhyPermanent() }

// unseenPurge lists the places in the trash, whose names hold the ids of the operations, and counts nothing.
func unseenPurge(shown prompt.Preview, places []string) prompt.Preview {
	const listed = 8
	facts := []prompt.Fact{
		{Label: "At stake", Tone: prompt.Warning, Text: text.Plural(int64(len(places)), "item") + " in a trash that you cannot look into; see rmguard log"},
		{Label: "Undo", Tone: prompt.Danger, Text: "never: " + purgeIsFinal()},
	}
	for _, place := range places[:min(len(places), listed)] {
		facts = append(facts, prompt.Fact{Label: "Item", Text: place})
	}
	return prompt.Preview{Headline: shown.Headline, Facts: facts, Word: shown.Word}
}

func describeRequest(r *auth.Request) string {
	return fmt.Sprintf("%s, %s: %s", r.Requester, text.Ago(r.Time, time.Now()), audit.CommandLine(r.Argv, r.Cwd))
}

// waitingRequest is an item of the JSON list.
type waitingRequest struct {
	ID        string      `json:"id"`
	Path      text.Name   `json:"path"`
	Time      time.Time   `json:"time"`
	Expires   time.Time   `json:"expires"`
	Requester string      `json:"requester"`
	Host      string      `json:"host"`
	Cwd       text.Name   `json:"cwd"`
	Argv      []text.Name `json:"argv"`
}

func listRequests(cmd *cobra.Command, requests []*auth.Request, asJSON bool) error {
	if asJSON {
		list := []waitingRequest{}
		for _, r := range requests {
			list = append(list, waitingRequest{r.ID, text.Name(r.Path()), r.Time.UTC(), r.Expires().UTC(), r.Requester.String(), r.Host, r.Cwd, r.Argv})
		}
		return printJSON(cmd.OutOrStdout(), list)
	}
	for _, r := range requests {
		fmt.Fprintf(cmd.OutOrStdout(), "%s\n  rmguard approve %s\n", describeRequest(r), text.Word(r.Path()))
	}
	if len(requests) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard: no request is waiting")
	}
	return nil
}

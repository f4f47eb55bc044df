package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/ui/preview"
	"github.com/rmguard/rmguard/internal/ui/typed"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

const accident = "rm -r -f *"

// printAccident prints what the guard would show for the accident, and runs nothing.
func (s studio) printAccident(ctx context.Context, out io.Writer) error {
	cwd := s.path(showDir)
	entries, err := os.ReadDir(cwd)
	if err != nil {
		return err
	}
	args := []string{"-r", "-f"}
	for _, entry := range entries {
		if !reserved.IsName(entry.Name()) {
			args = append(args, entry.Name())
		}
	}
	cmd := argv.Parse("rm", args, s.lookupEnv)
	pol, err := policy.Load(func(name string) string {
		value, _ := s.lookupEnv(name)
		return value
	})
	if err != nil {
		return err
	}
	inv, err := plan.Make(cmd, cwd, pol.OnDisk())
	if err != nil {
		return err
	}
	caller := account.Self()
	d := guard.Engine{Policy: pol}.Decide(guard.Request{Caller: caller, Plan: &inv.Plan})
	live := preview.Start(ctx, []*effect.Plan{&inv.Plan}, preview.Options{
		Caller: caller, Policy: pol, Keep: d.Keep, Irreversible: d.WhyPermanent(), Typed: typed.ExplainLine(accident, cwd, cmd),
	})
	defer live.Stop()
	p := live.Final(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	fmt.Fprintf(out, "This is what rmguard shows for `%s` in a throwaway show.\n\n", accident)
	if err := prompt.Print(out, p); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, "\nNothing was run. On a terminal, `rmguard demo` opens a shell there to try it.")
	return err
}

// lookupEnv reads environ, in which the last entry of a name counts.
func (s studio) lookupEnv(name string) (string, bool) {
	for _, entry := range slices.Backward(s.environ()) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

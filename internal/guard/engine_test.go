package guard_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/policy"
)

// These tests call the engine in their own process, as a caller with no command line would.

// A client holds what such a caller has. It is its own UI, and gives each question the same answer.
type client struct {
	t      *testing.T
	env    *testenv.Env
	caller *account.Caller
	policy *policy.Policy

	answer    error
	questions []guard.Question
}

func newClient(t *testing.T, keys ...string) *client {
	t.Helper()
	c := &client{t: t, env: newShow(t, keys...), caller: account.Self()}
	c.caller.Env = c.env.Environ()
	var err error
	c.policy, err = policy.Load(c.caller.Getenv)
	testenv.Must(t, err)
	return c
}

func (c *client) Confirm(_ context.Context, q guard.Question) (guard.Answer, error) {
	c.questions = append(c.questions, q)
	return guard.Answer{}, c.answer
}

func (c *client) OpenTerminal() (*os.File, error) { return nil, guard.ErrNoTerminal }
func (c *client) Stopped()                        {}
func (c *client) Warn(err error)                  { c.t.Errorf("warning: %v", err) }

func (c *client) engine() guard.Engine { return guard.Engine{Policy: c.policy, UI: c} }

// removal asks to remove one path.
func (c *client) removal(rel string) guard.Request {
	c.t.Helper()
	path := c.env.Path(rel)
	st, err := fsys.Lstat(path)
	testenv.Must(c.t, err)
	return guard.Request{
		Caller: c.caller, Job: guard.Job{Argv: []string{"tidy.py"}, Cwd: c.env.Dir},
		Plan: &effect.Plan{Effects: []effect.Effect{{Kind: effect.Remove, Path: path, Stat: st, Hits: c.policy.OnDisk().Hits(path)}}},
	}
}

func (c *client) authorize(rel string) (*guard.Permit, error) {
	r := c.removal(rel)
	return c.engine().Authorize(c.t.Context(), r, c.engine().Decide(c.t.Context(), r))
}

func (c *client) trash() guard.Trash {
	return guard.Trash{Search: &trash.Search{Scope: store.Scope{Caller: c.caller, Policy: c.policy}}, UI: c}
}

func (c *client) outcomes() (outcomes []audit.Outcome) {
	events, _ := audit.Read(c.t.Context(), c.caller, audit.Query{})
	for _, e := range events {
		outcomes = append(outcomes, e.Outcome)
	}
	return outcomes
}

// An unlinker removes the one file of its permit.
type unlinker struct{ *guard.Permit }

func (u unlinker) Keep(_ context.Context, j *trash.Journal, _ []*effect.Contents) guard.Outcome {
	e := u.Plan.Effects[0]
	it := j.NewItem(trash.Removed, e.Path, e.Stat)
	if j.Declare(it) != nil || j.Put(it, unix.AT_FDCWD, e.Path) != nil {
		return guard.Outcome{Failed: true}
	}
	return guard.Outcome{Files: it.Files, Bytes: it.Bytes, TakesRoom: true, Touched: map[int]bool{0: true}}
}

func (u unlinker) Destroy(context.Context) guard.Outcome {
	return guard.Outcome{Failed: os.Remove(u.Plan.Effects[0].Path) != nil}
}

func TestDecide(t *testing.T) {
	const day, otherUID = 24 * time.Hour, 60001
	me := strconv.Itoa(os.Getuid())
	type summary struct {
		verdict            policy.Verdict
		required, budgeted int
		disposal           guard.Disposal
		keep               time.Duration
	}
	free, denied := summary{verdict: policy.Free}, summary{verdict: policy.Denied, keep: 14 * day}
	asks, budgeted := summary{policy.Guarded, 1, 0, guard.ToTrash, 14 * day}, summary{policy.Guarded, 0, 1, guard.ToTrash, 14 * day}
	silent := summary{policy.Guarded, 0, 0, guard.ToTrash, 14 * day}
	for name, test := range map[string]struct {
		key, path string
		change    func(*guard.Request)
		want      summary
	}{
		"outside every tree":      {path: "free/file", want: free},
		"scratch":                 {key: "require: deny", path: "show/ts2/tmp/junk", want: free},
		"a protected file":        {path: "show/ts2/notes.txt", want: asks},
		"a folder above the tree": {path: "show", want: asks},
		"a password":              {key: "require: password", path: "show/ts2/notes.txt", want: asks},
		"require none":            {key: "require: none", path: "show/ts2/notes.txt", want: silent},
		"require deny":            {key: "require: deny", path: "show/ts2/notes.txt", want: denied},
		"routine":                 {key: "routine: {files: 5}", path: "show/ts2/notes.txt", want: budgeted},
		"routine, the whole tree": {key: "routine: {files: 5}", path: "show/ts2", want: asks},
		"unattended":              {key: "unattended: {users: [" + me + "]}", path: "show/ts2", want: silent},
		"unattended on a budget":  {key: "unattended: {users: [" + me + "], files: 9}", path: "show/ts2", want: budgeted},
		"among who":               {key: "who: {users: [" + me + "]}", path: "show/ts2/notes.txt", want: asks},
		"another caller, not among who": {
			key: "who: {users: [" + me + "]}", path: "show/ts2/notes.txt", want: denied,
			change: func(r *guard.Request) { r.Caller.UID = otherUID },
		},
		"keep":         {key: "keep: 30d", path: "show/ts2/notes.txt", want: summary{policy.Guarded, 1, 0, guard.ToTrash, 30 * day}},
		"keep nothing": {key: "keep: 0", path: "show/ts2/notes.txt", want: summary{policy.Guarded, 1, 0, guard.DeleteByRule, 0}},
		"an unknown option": {
			key: "require: none", path: "show/ts2/notes.txt", want: denied,
			change: func(r *guard.Request) { r.Plan.UnknownOption = "--shred" },
		},
		"an unknown option on a free file": {
			path: "free/file", want: free,
			change: func(r *guard.Request) { r.Plan.UnknownOption = "--shred" },
		},
		"the trash itself": {key: "require: none", path: "show/ts2/chars/.rmguard", want: denied},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t, test.key)
			testenv.Must(t, os.Mkdir(c.env.Path("show/ts2/chars/.rmguard"), 0o700))
			r := c.removal(test.path)
			if test.change != nil {
				test.change(&r)
			}
			before := c.env.Sh("find "+c.env.Base+" -printf '%p %T@\\n'").Want(t, 0)
			d := c.engine().Decide(t.Context(), r)
			if got := (summary{d.Verdict, len(d.Required), len(d.Budgeted), d.Disposal, d.Keep}); got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
			if (d.Refusal != nil) != (d.Verdict == policy.Denied) || c.engine().IsFree(r) != (d.Verdict == policy.Free) {
				t.Errorf("the verdict %v goes with refusal %v and IsFree %v", d.Verdict, d.Refusal, c.engine().IsFree(r))
			}
			if after := c.env.Sh("find " + c.env.Base + " -printf '%p %T@\\n'"); after != before || len(c.questions) > 0 {
				t.Errorf("deciding asked %d questions, and left:\n%s", len(c.questions), after.Stdout)
			}
		})
	}
}

func TestAuthorizeLogsEachWayOfGettingNoConsent(t *testing.T) {
	for answer, want := range map[error]audit.Outcome{
		guard.ErrCancelled: audit.Cancelled, guard.ErrInterrupted: audit.Cancelled, guard.ErrNoTerminal: audit.Refused,
	} {
		t.Run(answer.Error(), func(t *testing.T) {
			c := newClient(t)
			c.answer = answer
			if permit, err := c.authorize("show/ts2/notes.txt"); permit != nil || !errors.Is(err, answer) {
				t.Errorf("got %v and %v", permit, err)
			}
			if got := c.outcomes(); !slices.Equal(got, []audit.Outcome{want}) {
				t.Errorf("logged %v, want %v", got, want)
			}
		})
	}
}

func TestOnlyAuthorizeSpendsABudget(t *testing.T) {
	c := newClient(t, "routine: {files: 1}")
	for range 3 {
		c.engine().Decide(t.Context(), c.removal("show/ts2/notes.txt"))
	}
	for wantQuestions := range 2 {
		permit, err := c.authorize("show/ts2/notes.txt")
		testenv.Must(t, err)
		if len(c.questions) != wantQuestions || permit.Consented != (wantQuestions > 0) {
			t.Fatalf("%d questions, want %d; consented: %v", len(c.questions), wantQuestions, permit.Consented)
		}
	}
}

func TestAStreamOfSingleStepsIsOneOperation(t *testing.T) {
	c := newClient(t, "require: none")
	before := testenv.Snapshot(t, c.env.Dir)
	paths := []string{"show/ts2/notes.txt", "show/ts2/chars/hero/rig.ma", "show/ts2/shots/010/beauty.1001.exr"}
	var tx *guard.Transaction
	for _, path := range paths {
		permit, err := c.authorize(path)
		testenv.Must(t, err)
		if tx == nil {
			tx = permit.Begin()
		}
		tx.Commit(t.Context(), permit, unlinker{permit})
		wantGone(t, c.env, path)
	}
	receipt := tx.Close(t.Context())

	op, err := c.trash().FindLatest(t.Context())
	testenv.Must(t, err)
	result, err := c.trash().Undo(t.Context(), op, false)
	testenv.Must(t, err)
	if receipt.Failed || op.ID != receipt.Operation || result.Files != int64(len(paths)) {
		t.Errorf("the receipt is %+v, and undoing %s gave %+v", receipt, op.ID, result)
	}
	testenv.WantTree(t, c.env.Dir, before)
	if got := c.outcomes(); !slices.Equal(got, []audit.Outcome{audit.Done, audit.Undone}) {
		t.Errorf("logged %v", got)
	}
}

func TestUndoDoesNotReachPastAPermanentDeletion(t *testing.T) {
	for name, interrupted := range map[string]bool{"finished": false, "interrupted": true} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t, "require: none")
			kept, err := c.authorize("show/ts2/notes.txt")
			testenv.Must(t, err)
			first := kept.Begin()
			first.Commit(t.Context(), kept, unlinker{kept})

			protect(c.env, "require: none", "keep: 0")
			c.policy, err = policy.Load(c.caller.Getenv)
			testenv.Must(t, err)
			permanent, err := c.authorize("show/ts2/chars/hero/rig.ma")
			testenv.Must(t, err)
			if first.Accepts(permanent) {
				t.Error("a transaction that keeps its files accepts a permanent deletion")
			}
			first.Close(t.Context())

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if interrupted {
				cancel()
			}
			second := permanent.Begin()
			second.Commit(ctx, permanent, unlinker{permanent})
			if receipt := second.Close(ctx); receipt.Operation != "" {
				t.Errorf("the receipt offers to undo %s", receipt.Operation)
			}
			wantGone(t, c.env, "show/ts2/chars/hero/rig.ma")
			op, err := c.trash().FindLatest(t.Context())
			if _, unmet := errors.AsType[guard.UnmetError](err); !unmet || op != nil {
				t.Errorf("got %v and %v, want the reason why the latest command cannot be undone", op, err)
			}
		})
	}
}

// Package demo builds a throwaway show to try the guard on.
//
// The show, its policy, its backup, HOME and all state lie in one temporary
// folder, which is removed however the demo ends, short of SIGKILL.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/admin/shellinit"
	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui/preview"
	"github.com/rmguard/rmguard/internal/ui/typed"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// The paths start at ~, which is the demo's folder, so that its name needs no escaping.
const policyText = `version: 1
protect:
  - path: ~/show/*
    reason: Live shows. Ask pipeline support before clearing anything.
    scratch: [tmp, "*.bak", "shots/*/playblast"]
    keep: 14d
  - path: ~/archive
    reason: Delivered films are kept for good.
    require: deny
backups:
  - name: nightly
    of: ~/show
    snapshots: ~/backup/*
`

// A sandbox is the demo's folder.
type sandbox string

func (s sandbox) path(rel string) string { return filepath.Join(string(s), rel) }

// Run builds the show and opens a guarded shell in it, or with no terminal prints
// the preview of the accident to out.
func Run(ctx context.Context, out io.Writer) (err error) {
	// SIGPIPE is caught so that a closed output cannot skip the cleaning up.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	// Ctrl-C ends the demo only until the shell, which has its own use for it, starts.
	brief, stopBrief := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGQUIT)
	defer stopBrief()

	dir, err := os.MkdirTemp("", "rmguard-demo-")
	if err != nil {
		return fmt.Errorf("cannot make the demo's folder in %s: %s\nSet TMPDIR to a folder that you can write", text.Quote(os.TempDir()), text.Cause(err))
	}
	defer func() { err = errors.Join(err, remove(dir)) }()
	physical, err := fsys.Resolve(dir)
	if err != nil {
		return err
	}
	s := sandbox(physical)
	if err := s.build(brief); err != nil {
		return fmt.Errorf("cannot build the demo in %s: %w", text.Quote(physical), err)
	}
	if !interactive() {
		return s.printAccident(brief, out)
	}
	return s.shell(ctx, out)
}

// environ is the caller's environment, with HOME, the policy and the log moved to the demo's folder.
func (s sandbox) environ() []string {
	dropped := []string{"HOME=", "PWD=", "HISTFILE=", "RMGUARD_", "XDG_", "PROMPT_COMMAND=", "CDPATH=", "BASH_ENV="}
	isDropped := func(entry string) bool {
		return slices.ContainsFunc(dropped, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	}
	return append(slices.DeleteFunc(os.Environ(), isDropped),
		"HOME="+string(s),
		"PWD="+s.path(showDir),
		"HISTFILE="+s.path(".history"),
		"RMGUARD_POLICY="+s.path("policy.yaml"),
		"RMGUARD_SYSLOG="+s.path(".no-syslog"),
		"BASH_SILENCE_DEPRECATION_WARNING=1", // macOS advertises zsh otherwise
	)
}

// remove deletes the folder, whatever was done to its modes, unless something was mounted in it.
func remove(dir string) error {
	var mounted atomic.Bool
	_ = walk.Walk(context.Background(), []string{dir}, walk.Visitor[struct{}]{NamesOnly: true, Enter: func(d *walk.Dir[struct{}]) bool {
		if d.Parent != nil && !d.Stat.SameMount(d.Parent.Stat) {
			mounted.Store(true)
			return false
		}
		if d.Stat.IsDir() && d.Stat.Mode&0o700 != 0o700 {
			_ = os.Chmod(d.Path(), 0o700) // if this fails, RemoveAll says why
		}
		return true
	}})
	if mounted.Load() {
		return fmt.Errorf("%s is left in place: something is mounted inside it", text.Quote(dir))
	}
	return os.RemoveAll(dir)
}

const accident = "rm -r -f *"

// printAccident prints what the guard would show for the accident, and runs nothing.
func (s sandbox) printAccident(ctx context.Context, out io.Writer) error {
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
	env := account.Caller{Env: s.environ()}
	cmd := argv.Parse("rm", args, env.LookupEnv)
	pol, err := policy.Load(env.Getenv)
	if err != nil {
		return err
	}
	inv, err := plan.Make(cmd, cwd, pol.OnDisk())
	if err != nil {
		return err
	}
	caller := account.Self()
	d := guard.Engine{Policy: pol}.Decide(ctx, guard.Request{Caller: caller, Plan: &inv.Plan})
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

const welcome = `
You are in a throwaway show, with rm and mv guarded. Try:

  rm -r -f *              the accident: a preview, then y, then type ts2
  rmguard undo            everything comes back
  rmguard log             who did what

  rm -r tmp               scratch goes with no question
  mv chars ~              moving work away asks too
  rm -r ~/latest/         the / reaches through a link
  rm -r ~/archive         some rules refuse outright
  cat ~/policy.yaml       the rules behind all this

Here ~ is %s, and exit deletes it with all it holds.
This is a real shell: files anywhere else are your real ones.

`

// exitWait is how long the shell, and then its jobs, get to end.
const exitWait = 5 * time.Second

func interactive() bool {
	terminal, err := prompt.Open()
	if err != nil {
		return false
	}
	_ = terminal.Close()
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
}

// shell runs bash, or sh where there is none, until it exits or ctx ends.
func (s sandbox) shell(ctx context.Context, out io.Writer) error {
	startup, err := s.install()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "bash", "--rcfile", startup, "-i")
	if cmd.Err != nil {
		cmd = exec.CommandContext(ctx, "/bin/sh", "-i")
	}
	cmd.Dir, cmd.Env = s.path(showDir), append(s.environ(), "ENV=$HOME/"+startupFile)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// An interactive shell ignores SIGTERM, and passes SIGHUP on to its jobs.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	cmd.WaitDelay = exitWait

	// A hung-up rm outlives the shell and still logs into the folder. All that
	// the shell starts inherits this pipe, so its end means that they are gone.
	gone, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer gone.Close()
	cmd.ExtraFiles = []*os.File{held}

	fmt.Fprintf(out, welcome, text.Word(string(s)))
	err = cmd.Start()
	held.Close()
	if err != nil {
		return fmt.Errorf("cannot start a shell: %w", err)
	}
	_ = cmd.Wait() // its status is that of whatever was tried last, and no failure of the demo
	if gone.SetReadDeadline(time.Now().Add(exitWait)) == nil {
		_, _ = io.Copy(io.Discard, gone)
	}
	fmt.Fprintln(out, "That was the demo. To guard real trees, see the README's section on installing.")
	return nil
}

const startupFile = ".bashrc"

// install links this program as rm, mv and rmguard, and returns a start-up file that puts them on PATH.
func (s sandbox) install() (startup string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	links := s.path(".bin")
	script, err := shellinit.Script("bash", self, links)
	if err != nil {
		return "", err
	}
	script += `
unalias rm mv 2>/dev/null
PS1='demo$ '
[ -z "${BASH_VERSION-}" ] || PS1='(demo) \w \$ '
`
	startup = s.path(startupFile)
	// Ubuntu's start-up file lectures on sudo in a HOME that has no .hushlogin.
	err = errors.Join(os.Mkdir(links, 0o700), os.WriteFile(startup, []byte(script), 0o600), os.WriteFile(s.path(".hushlogin"), nil, 0o600))
	for _, name := range []string{"rm", "mv", "rmguard"} {
		err = errors.Join(err, os.Symlink(self, links+"/"+name))
	}
	return startup, err
}

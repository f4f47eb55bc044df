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
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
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

// A studio is the demo's folder.
type studio string

func (s studio) path(rel string) string { return filepath.Join(string(s), rel) }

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
	s := studio(physical)
	if err := s.build(brief); err != nil {
		return fmt.Errorf("cannot build the demo in %s: %w", text.Quote(physical), err)
	}
	if !interactive() {
		return s.printAccident(brief, out)
	}
	return s.shell(ctx, out)
}

// environ is the caller's environment, turned to face the demo's folder.
func (s studio) environ() []string {
	foreign := func(entry string) bool {
		return slices.ContainsFunc([]string{"RMGUARD_", "XDG_", "PROMPT_COMMAND=", "CDPATH=", "BASH_ENV="},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	}
	return append(slices.DeleteFunc(os.Environ(), foreign),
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

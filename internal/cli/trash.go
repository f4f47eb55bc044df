package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui"
	"github.com/rmguard/rmguard/policy"
)

func newTrashCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trash",
		Short: "Browse the trash, restore a part, free space",
		Long:  "Browse the trash, restore a part, or free space. You see what was removed from the folders that you can read, whoever removed it.",
	}
	cmd.AddCommand(newTrashListCommand(), newTrashFindCommand(), newTrashShowCommand(), newTrashRestoreCommand(), newTrashPurgeCommand(), newTrashSetupCommand())
	return cmd
}

// openTrash prepares a search of the trash. A broken policy must not stand between a person and their files.
func openTrash(cmd *cobra.Command) guard.Trash {
	avoidDeadShares(cmd)
	pol, err := loadPolicy()
	if err != nil {
		warn(cmd, fmt.Errorf("going on without that policy: %w", err))
		if pol, err = loadPolicyWithoutOwn(); err != nil {
			pol = policy.Builtin()
		}
	}
	caller := account.Self()
	return guard.Trash{
		Search: &trash.Search{Scope: store.Scope{Caller: caller, Policy: pol}},
		Job:    thisJob(), UI: ui.Terminal{Program: "rmguard", Caller: caller, Policy: pol},
	}
}

// explainUnknownID says what to do about an id that neither the trash nor the log knows. Other errors stay as they are.
func explainUnknownID(id string, err error) error {
	switch {
	case !errors.Is(err, trash.ErrNotFound):
		return err
	case metDeadShare.Load():
		return fmt.Errorf("no operation %s is in reach; it may be on the share that does not answer", text.Quote(id))
	}
	return fmt.Errorf("the trash holds no operation %s; 'rmguard trash list' shows those that it does", text.Quote(id))
}

// metDeadShare is set once a share has been left out.
var metDeadShare atomic.Bool

// avoidDeadShares makes the command leave out a share that does not answer, and say so.
func avoidDeadShares(cmd *cobra.Command) {
	mounts.AvoidDead(func(err error) {
		metDeadShare.Store(true)
		warn(cmd, err)
	})
}

// warnOfDamage names each operation whose record cannot be read in full, and reports whether there is one.
func warnOfDamage(cmd *cobra.Command, ops []*trash.Operation) (found bool) {
	for _, op := range ops {
		if op.IsDamaged() {
			found = true
			warn(cmd, fmt.Errorf("the record of %s is damaged. Fetch its files with 'rmguard trash restore %[1]s --to DIR', or drop them with 'rmguard trash purge %[1]s'", op.ID))
		}
	}
	return found
}

func warn(cmd *cobra.Command, problems ...error) {
	for _, err := range problems {
		if err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "rmguard:", text.SafeLines(err.Error()))
		}
	}
}

// refuseEmptyFlags keeps an unset variable in a script from changing what comes back, or where.
func refuseEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value or leave it out", name)
		}
	}
	return nil
}

// A selection picks operations by tree, user and age.
type selection struct {
	trees                      []string
	user, olderThan, newerThan string
}

func (s *selection) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&s.trees, "tree", nil, "only operations that touch `PATH`")
	flags.StringVar(&s.user, "user", "", "only those of this `NAME` or uid, also behind sudo")
	flags.StringVar(&s.olderThan, "older-than", "", "only those older than `AGE`, such as 3d, or than a date")
	flags.StringVar(&s.newerThan, "since", "", "only those since `WHEN`: an age such as 2h, or a date")
}

// words returns the flags that make this selection again.
func (s *selection) words() (words []string) {
	for _, tree := range s.trees {
		words = append(words, "--tree", tree)
	}
	for _, flag := range [][]string{{"--user", s.user}, {"--older-than", s.olderThan}, {"--since", s.newerThan}} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	return words
}

// find returns the selected operations, oldest first.
func (s *selection) find(cmd *cobra.Command, t guard.Trash) ([]*trash.Operation, error) {
	now := time.Now()
	since, err := parseSince(s.newerThan, now)
	if err != nil {
		return nil, err
	}
	before, err := parseSince(s.olderThan, now)
	if err != nil {
		return nil, fmt.Errorf("--older-than %s is no age or date; write 2h, 3d or %s", text.Quote(s.olderThan), now.Format(time.DateOnly))
	}
	t.Since, t.Deep = since, len(s.trees) > 0 || t.Caller.EUID == 0
	ops, err := t.AllAround(cmd.Context(), s.trees)
	return slices.DeleteFunc(ops, func(op *trash.Operation) bool {
		tooNew := s.olderThan != "" && op.Time.After(before)
		if op.Time.Before(since) || tooNew || !s.isUser(op) {
			return true
		}
		pathsKnown := op.Version != 0 && !op.IsDamaged()
		return len(t.Trees) > 0 && pathsKnown && !slices.ContainsFunc(t.Trees, op.Touches)
	}), err
}

func (s *selection) isUser(op *trash.Operation) bool {
	return s.user == "" || slices.Contains([]string{ownerOf(op), op.Invoker, strconv.Itoa(int(op.UID))}, s.user)
}

// ownerOf names an operation's owner. The record's own word counts only where this host has no name for them.
func ownerOf(op *trash.Operation) string {
	if u, known := account.ByID(op.UID); known || op.User == "" {
		return u.Name
	}
	return op.User
}

// originalPath returns the physical path that a name stood for when op ran. A
// relative one is tried from here, from where op ran, and from the top of each of its trees.
func originalPath(op *trash.Operation, typed string) (string, error) {
	var first string
	tries := []string{typed, fsys.Join(string(op.Cwd), typed)}
	for _, path := range op.Stores() {
		tries = append(tries, fsys.Join(store.Base(path), typed))
	}
	for _, tree := range op.Trees {
		tries = append(tries, fsys.Join(tree, typed))
	}
	for _, path := range tries {
		dir, name := fsys.Split(path)
		if name == "." || name == ".." {
			dir, name = path, ""
		}
		existing, missing, err := fsys.ResolveExisting(dir)
		if path = filepath.Join(existing, missing, name); err == nil && first == "" {
			first = path
		}
		holds := func(it *trash.Item) bool {
			return fsys.Within(path, string(it.Path)) || fsys.Within(string(it.Path), path)
		}
		if err == nil && (filepath.IsAbs(typed) || slices.ContainsFunc(op.Items, holds)) {
			return path, nil
		}
	}
	if first == "" || typed == "" {
		return "", fmt.Errorf("cannot tell where %s was", text.Quote(typed))
	}
	return first, nil
}

// noteClosed says that some of the trash is left out, being private, and whom to ask.
func noteClosed(cmd *cobra.Command, t guard.Trash) {
	if note := describeClosed(t); note != "" {
		warn(cmd, errors.New(note))
	}
}

// describeClosed returns what noteClosed says, or "".
func describeClosed(t guard.Trash) string {
	const most = 5
	owners := t.ClosedOwners()
	if len(owners) == 0 {
		return ""
	}
	var names []string
	for _, uid := range owners[:min(len(owners), most)] {
		names = append(names, text.Safe(account.UserName(uid)))
	}
	who := strings.Join(names, ", ")
	if more := len(owners) - most; more > 0 {
		who += " and " + text.Plural(int64(more), "other")
	}
	return "some operations are left out, being closed to you; ask " + who + ", or an admin"
}

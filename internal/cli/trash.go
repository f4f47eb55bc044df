package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

func init() { register(newTrashCommand) }

func newTrashCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trash",
		Short: "Browse the trash, restore a part, free space",
		Long:  "Browse the trash, restore a part, or free space. You see your own operations; root sees everyone's.",
	}
	cmd.AddCommand(newTrashListCommand(), newTrashShowCommand(), newTrashRestoreCommand(), newTrashPurgeCommand())
	return cmd
}

// newSearch starts a search of the trash. A broken policy must not stand between a person and their files.
func newSearch(cmd *cobra.Command) *trash.Search {
	avoidDeadShares(cmd)
	pol, err := loadPolicy()
	if err != nil {
		warnAll(cmd, []error{fmt.Errorf("going on without that policy: %w", err)})
		if pol, err = loadPolicyWithoutOwn(); err != nil {
			pol = policy.Builtin()
		}
	}
	return &trash.Search{Policy: pol}
}

// metDeadShare is set once a share has been left out.
var metDeadShare atomic.Bool

// avoidDeadShares makes the command leave out a share that does not answer, and say so.
func avoidDeadShares(cmd *cobra.Command) {
	mounts.AvoidDead(func(err error) {
		metDeadShare.Store(true)
		warnAll(cmd, []error{err})
	})
}

// warnOfDamage names each operation whose record cannot be read in full, and reports whether there is one.
func warnOfDamage(cmd *cobra.Command, ops []*trash.Operation) (found bool) {
	for _, op := range ops {
		if op.IsDamaged() {
			found = true
			warnAll(cmd, []error{fmt.Errorf("the record of %s is damaged. Fetch its files with 'rmguard trash restore %[1]s --to DIR', or drop them with 'rmguard trash purge %[1]s'", op.ID)})
		}
	}
	return found
}

func warnAll(cmd *cobra.Command, problems []error) {
	for _, err := range problems {
		if err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "rmguard:", text.SafeLines(err.Error()))
		}
	}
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

// find returns the selected operations, oldest first.
func (s *selection) find(cmd *cobra.Command, search *trash.Search) ([]*trash.Operation, error) {
	now := time.Now()
	since, err := parseSince(s.newerThan, now)
	if err != nil {
		return nil, err
	}
	before, err := parseSince(s.olderThan, now)
	if err != nil {
		return nil, fmt.Errorf("--older-than %s is no age or date; write 2h, 3d or %s", text.Quote(s.olderThan), now.Format(time.DateOnly))
	}
	search.Deep = len(s.trees) > 0 || os.Geteuid() == 0
	ops, err := search.AllAround(cmd.Context(), s.trees)
	return slices.DeleteFunc(ops, func(op *trash.Operation) bool {
		return op.Time.Before(since) || (s.olderThan != "" && op.Time.After(before)) || !s.isUser(op) ||
			(len(search.Trees) > 0 && op.Version != 0 && !op.IsDamaged() && !slices.ContainsFunc(search.Trees, op.Touches))
	}), err
}

func (s *selection) isUser(op *trash.Operation) bool {
	return s.user == "" || slices.Contains([]string{ownerOf(op), op.Behind, strconv.Itoa(int(op.UID))}, s.user)
}

// ownerOf names an operation's owner. The record's own word counts only where this host has no name for them.
func ownerOf(op *trash.Operation) string {
	if u, known := account.ByID(op.UID); known || op.User == "" {
		return u.Name
	}
	return op.User
}

// shortLine returns a command line, cut short for a list.
func shortLine(argv []text.Name) string {
	const most = 6
	words := text.Strings(argv)
	if len(words) == 0 {
		return "an unknown command"
	}
	if len(words) > most+1 {
		return text.Line(words[:most]) + " and " + text.Count(int64(len(words)-most)) + " more"
	}
	return text.Line(words)
}

// originalPath returns the physical path that a name stood for when op ran. A
// relative one is tried from here, from where op ran, and from the top of each of its trees.
func originalPath(op *trash.Operation, typed string) (string, error) {
	var first string
	tries := []string{typed, fsys.Join(string(op.Cwd), typed)}
	for _, store := range op.Stores() {
		top, _ := fsys.Split(store)
		tries = append(tries, fsys.Join(top, typed))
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

func trashEvent(op *trash.Operation, outcome audit.Outcome) audit.Event {
	cwd, _ := fsys.Resolve(".")
	e := audit.New(append([]string{"rmguard"}, os.Args[1:]...), cwd)
	e.Outcome, e.Operation, e.Copy = outcome, op.ID, op.Copy || op.PutBack
	return e
}

// logTrashEvent logs beside the operation's own event. A store with no log holds
// nothing but files, and must go with the last of them.
func logTrashEvent(cmd *cobra.Command, op *trash.Operation, e audit.Event) {
	err := trash.WithGroupsFor(op.Stores(), func() error {
		return audit.Write(e, slices.DeleteFunc(op.Stores(), func(path string) bool { return !audit.HasLog(path) }))
	})
	if err != nil {
		warnAll(cmd, []error{fmt.Errorf("this command could not be logged: %w", err)})
	}
}

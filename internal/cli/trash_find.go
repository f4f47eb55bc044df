package cli

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/text"
)

// foundJSON is one version of a file or a folder in the trash.
type foundJSON struct {
	Path     text.Name  `json:"path"`
	Folder   bool       `json:"folder"`
	Files    int64      `json:"files"`
	Bytes    int64      `json:"bytes"`
	Modified time.Time  `json:"modified"`
	Kind     trash.Kind `json:"kind"`
	ID       string     `json:"id"`
	Time     time.Time  `json:"time"`
	Expires  time.Time  `json:"expires"`
	User     string     `json:"user"`
	UID      uint32     `json:"uid"`
	Invoker  string     `json:"behind,omitempty"`
	// Restore is the command that brings back this version.
	Restore []text.Name `json:"restore"`
}

// ownerNames is ownerOf for many operations. Each look-up may ask a directory service, so it makes one for an account.
type ownerNames map[uint32]string

func (names ownerNames) of(op *trash.Operation) string {
	if _, known := names[op.UID]; !known {
		names[op.UID] = ownerOf(op)
	}
	return names[op.UID]
}

func newTrashFindCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "find PATTERN",
		Short: "Search the trash by name, inside removed folders too",
		Long: `Search the trash by name, inside removed folders too. The latest removal comes first.

Plain text matches any part of a name, in any case. A quoted glob matches the whole
name. A PATTERN with a slash is matched against the path instead.`,
		Example: "  rmguard trash find hero\n  rmguard trash find '*.ma'\n  rmguard trash find 'shots/*/beauty.*'",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return errors.New("the PATTERN is empty; '*' matches everything")
			}
			t := openTrash(cmd)
			found, err := findByName(cmd, t, args[0])
			if err != nil {
				return err
			}
			t.WarnOfProblems()
			defer noteClosed(cmd, t)
			switch {
			case asJSON:
				return printJSON(cmd.OutOrStdout(), found)
			case len(found) == 0:
				fmt.Fprintln(cmd.ErrOrStderr(), "rmguard: nothing in the trash matches", text.Quote(args[0]))
				return nil
			}
			return printFound(cmd.OutOrStdout(), found)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func findByName(cmd *cobra.Command, t guard.Trash, pattern string) ([]foundJSON, error) {
	test, err := t.PathTest(pattern)
	if err != nil {
		return nil, err
	}
	found, owners := []foundJSON{}, ownerNames{}
	search := func() {
		for e := range t.Matching(cmd.Context(), test) {
			op := e.Op
			found = append(found, foundJSON{
				Path: text.Name(e.Path), Folder: e.IsDir(), Files: e.Files, Bytes: e.Bytes, Modified: e.Modified.UTC(), Kind: e.Item.Kind,
				ID: op.ID, Time: op.Time, Expires: op.Expires, User: owners.of(op), UID: op.UID, Invoker: op.Invoker,
				Restore: text.Names([]string{"rmguard", "restore", "--operation", op.ID, e.Path}),
			})
		}
	}
	// Walking the trees for stores is slow, and few of them lie anywhere but at a top.
	t.Deep = t.Caller.EUID == 0
	if search(); len(found) == 0 && !t.Deep {
		t.Deep = true
		search()
	}
	return found, nil
}

func printFound(w io.Writer, found []foundJSON) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tWHEN\tUSER\tSIZE\tPATH")
	seen, hasOlder := map[text.Name]bool{}, false
	for _, f := range found {
		path := text.Word(string(f.Path))
		if f.Folder {
			path += "/  (" + text.Plural(f.Files, "file") + ")"
		}
		if f.Kind == trash.Overwritten {
			path += "  (overwritten)"
		}
		hasOlder, seen[f.Path] = hasOlder || seen[f.Path], true
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", f.ID, f.Time.Local().Format(timeLayout), text.Safe(f.User), text.Size(f.Bytes), path)
	}
	fmt.Fprintln(table, "\nBring one back by its path, as in:", text.Line([]string{"rmguard", "restore", string(found[0].Path)}))
	if hasOlder {
		fmt.Fprintln(table, "That takes the newest version of a path. For an older one, add: --operation ID")
	}
	return table.Flush()
}

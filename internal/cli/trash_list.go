package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/text"
)

const timeLayout = "2006-01-02 15:04"

// operationJSON is an operation as the trash commands print it.
type operationJSON struct {
	trash.Header
	Files   int64       `json:"files"`
	Bytes   int64       `json:"bytes"`
	Stores  []text.Name `json:"stores"`
	Purging bool        `json:"purging,omitempty"`
	Copy    bool        `json:"copy,omitempty"`
	Damaged bool        `json:"damaged,omitempty"`
	// Remains is set by a purge that leaves some of the operation.
	Remains bool `json:"remains,omitempty"`

	// earlier counts the other operations of its job that a row stands for.
	earlier int64
}

func describeOperations(ops ...*trash.Operation) []operationJSON {
	list := make([]operationJSON, len(ops))
	for i, op := range ops {
		list[i] = operationJSON{Header: op.Header, Stores: text.Names(op.Stores()), Purging: op.Purging, Copy: op.Copy, Damaged: op.IsDamaged()}
		list[i].User = ownerOf(op)
		list[i].Files, list[i].Bytes = op.Totals()
	}
	return list
}

func newTrashListCommand() *cobra.Command {
	var s selection
	var asJSON, each bool
	cmd := &cobra.Command{
		Use:   "list [PATH...]",
		Short: "List what can be undone, oldest first",
		Long:  "List what can be undone, oldest first. The commands of one typed line or script share a row, under the ID of the last.",
		RunE: func(cmd *cobra.Command, paths []string) error {
			s.trees = append(s.trees, paths...)
			t := openTrash(cmd)
			ops, err := s.find(cmd, t)
			if err != nil {
				return err
			}
			t.WarnOfProblems()
			// A copy of something else in the list matters only to someone who asks about its place.
			ops = slices.DeleteFunc(ops, func(op *trash.Operation) bool {
				isEmpty := len(op.Items) == 0 && !op.IsDamaged()
				return isEmpty || (op.Redundant && len(s.trees) == 0)
			})
			warnOfDamage(cmd, ops)
			defer noteClosed(cmd, t)
			rows := describeOperations(ops...)
			if !asJSON && !each {
				rows = foldJobs(rows)
			}
			if len(rows) < len(ops) {
				defer warn(cmd, errors.New("a row of several commands is a job. Reverse all of it with: rmguard undo --job ID"))
			}
			return printOperations(cmd, rows, asJSON)
		},
	}
	s.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array, with each operation")
	cmd.Flags().BoolVar(&each, "each", false, "give each operation a row, also within a job")
	return cmd
}

// foldJobs sums up each job in the row of its last operation, which is then kept for as long as the first to expire.
func foldJobs(ops []operationJSON) (rows []operationJSON) {
	type job struct {
		id  string
		uid uint32
	}
	position := map[job]int{}
	for _, op := range slices.Backward(ops) {
		key, isOrdinary := job{op.Job, op.UID}, !op.Purging && !op.Copy && !op.Damaged
		if op.Job == "" || !isOrdinary {
			rows = append(rows, op)
			continue
		}
		i, known := position[key]
		if !known {
			position[key], rows = len(rows), append(rows, op)
			continue
		}
		row := &rows[i]
		row.Files, row.Bytes, row.earlier = row.Files+op.Files, row.Bytes+op.Bytes, row.earlier+1
		if op.Expires.Before(row.Expires) {
			row.Expires = op.Expires
		}
	}
	slices.Reverse(rows)
	return rows
}

func printOperations(cmd *cobra.Command, ops []operationJSON, asJSON bool) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), ops)
	}
	if len(ops) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard: nothing in the trash matches")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tWHEN\tUSER\tFILES\tSIZE\tKEPT FOR\tCOMMAND")
	for _, op := range ops {
		command := audit.ShortLine(op.Argv)
		if op.earlier > 0 {
			command = text.Plural(op.earlier+1, "command") + ", the last: " + command
		}
		if op.Cwd != "" {
			command += ", in " + text.Word(string(op.Cwd))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", op.ID, op.Time.Local().Format(timeLayout), text.Safe(op.User),
			text.Count(op.Files), text.Size(op.Bytes), keptFor(op), command)
	}
	return table.Flush()
}

func keptFor(op operationJSON) string {
	switch {
	case op.Purging:
		return "half purged"
	case op.Copy:
		return "a copy"
	case op.Expires.IsZero():
		return "unknown"
	case time.Now().After(op.Expires):
		return "next purge"
	}
	left := time.Until(op.Expires)
	for _, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute} {
		if rounded := left.Round(unit); rounded >= 2*unit || (rounded-left).Abs() < unit/20 && rounded > 0 {
			return text.Duration(rounded)
		}
	}
	return text.Duration(left)
}

type itemJSON struct {
	Kind     trash.Kind `json:"kind"`
	Path     text.Name  `json:"path"`
	Location text.Name  `json:"location,omitempty"`
	Files    int64      `json:"files"`
	Bytes    int64      `json:"bytes"`
}

func newTrashShowCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show ID [PATH]",
		Short: "Show what an operation holds",
		Long:  "Show an operation and what it took. With a PATH, list each file that it holds from there; / lists them all.",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			op, err := openTrash(cmd).Find(cmd.Context(), args[0])
			if err != nil {
				return explainUnknownID(args[0], err)
			}
			warnOfDamage(cmd, []*trash.Operation{op})
			shown := struct {
				operationJSON
				Items    []itemJSON   `json:"items"`
				Contents []trash.File `json:"contents,omitzero"`
			}{operationJSON: describeOperations(op)[0], Items: []itemJSON{}}
			for _, it := range op.Items {
				shown.Items = append(shown.Items, itemJSON{it.Kind, it.Path, text.Name(op.Location(it)), it.Files, it.Bytes})
			}
			if len(args) == 2 {
				path, err := originalPath(op, args[1])
				if err != nil {
					return err
				}
				shown.Contents = op.Contents(cmd.Context(), path)
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), shown)
			}
			return printOperation(cmd.OutOrStdout(), op, shown.Contents)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object")
	return cmd
}

func printOperation(w io.Writer, op *trash.Operation, contents []trash.File) error {
	who := ownerOf(op)
	if op.Invoker != "" {
		who = op.Invoker + " as " + who
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Command\t%s\nIn\t%s\nBy\t%s on %s, %s\nKept until\t%s\n", audit.ShortLine(op.Argv), text.Word(string(op.Cwd)),
		text.Safe(who), text.Safe(op.Host), op.Time.Local().Format(timeLayout), op.Expires.Local().Format(timeLayout))
	for _, store := range op.Stores() {
		fmt.Fprintf(table, "Kept in\t%s\n", text.Word(store))
	}
	fmt.Fprintln(table)
	for _, f := range contents {
		fmt.Fprintf(table, "%s\t%s\n", text.Size(f.Bytes), text.Word(string(f.Path)))
	}
	for _, it := range op.Items {
		what := text.Word(string(it.Path))
		if it.To != "" {
			what += " -> " + text.Word(string(it.To))
		}
		if contents == nil {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.Safe(string(it.Kind)), text.Plural(it.Files, "file"), text.Size(it.Bytes), what)
		}
	}
	return table.Flush()
}

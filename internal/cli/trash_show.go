package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/text"
)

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
	if op.Behind != "" {
		who = op.Behind + " as " + who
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

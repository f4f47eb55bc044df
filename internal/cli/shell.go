package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rmguard/rmguard/internal/admin/shellinit"
	"github.com/rmguard/rmguard/internal/text"
)

func newInitCommand() *cobra.Command {
	var links string
	cmd := &cobra.Command{
		Use:   "init " + strings.Join(shellinit.Shells(), "|"),
		Short: "Print the start-up code that guards a shell",
		Long: `Print the code that puts the guarded rm and mv first on PATH, and that lets the
preview show the command as it was typed. Load it from the shell's start-up file.`,
		Example: `  eval "$(rmguard init bash)"
  eval "$(rmguard init zsh)"
  eval "` + "`rmguard init tcsh`" + `"
  rmguard init fish | source`,
		ValidArgs: shellinit.Shells(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("init takes the name of one shell: %s", strings.Join(shellinit.Shells(), ", "))
			}
			binary, err := os.Executable()
			if err == nil {
				binary, err = filepath.EvalSymlinks(binary)
			}
			if err != nil && links == "" {
				return fmt.Errorf("cannot tell where rmguard is installed: %w\nName the folder of links with --links", err)
			}
			script, err := shellinit.Script(args[0], binary, links)
			if err != nil {
				return err
			}
			if links == "" {
				warnOfMissingLinks(cmd.ErrOrStderr(), shellinit.LinksDir(binary))
			}
			_, err = io.WriteString(cmd.OutOrStdout(), script)
			return err
		},
	}
	cmd.Flags().StringVar(&links, "links", "", "the `folder` of rm and mv links (default PREFIX/libexec/rmguard)")
	return cmd
}

// warnOfMissingLinks keeps a bare `go install` from passing for a guarded shell.
func warnOfMissingLinks(w io.Writer, dir string) {
	if _, err := os.Stat(filepath.Join(dir, "rm")); err != nil {
		fmt.Fprintf(w, "rmguard: rm and mv are not guarded: %s holds no links to rmguard\n"+
			"Run install.sh, or name the folder of links with --links\n", text.Quote(dir))
	}
}

// newCompletionCommand takes the place of cobra's own, which has no tcsh.
func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|tcsh|fish",
		Short: "Print a shell's tab completions for rmguard",
		Long: `Print a shell's tab completions for rmguard's subcommands and flags.

The packages install them for bash, zsh and fish. To load them by hand, put the
line for your shell in its start-up file.`,
		Example: "  source <(rmguard completion bash)\n" +
			"  source <(rmguard completion zsh)\n" +
			"  eval \"`rmguard completion tcsh`\"\n" +
			"  rmguard completion fish | source",
		Args:      cobra.ExactArgs(1),
		ValidArgs: []string{"bash", "zsh", "tcsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			return WriteCompletion(cmd.OutOrStdout(), cmd.Root(), args[0])
		},
	}
}

// WriteCompletion writes the script that completes root's subcommands and flags in a shell.
func WriteCompletion(w io.Writer, root *cobra.Command, shell string) error {
	switch shell {
	case "bash":
		return root.GenBashCompletionV2(w, true)
	case "zsh":
		return root.GenZshCompletion(w)
	case "fish":
		return root.GenFishCompletion(w, true)
	case "tcsh":
		_, err := fmt.Fprintln(w, tcshCompletion(root))
		return err
	}
	return fmt.Errorf("no completions for %s: choose bash, zsh, tcsh or fish", text.Quote(shell))
}

// tcshCompletion is one line of fixed word lists. A tcsh rule sees only the current word and its
// neighbours, so every command is offered the flags of all.
func tcshCompletion(root *cobra.Command) string {
	var rules, flags []string
	seen := map[string]bool{}
	var visit func(cmd *cobra.Command, where string)
	visit = func(cmd *cobra.Command, where string) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !seen[flag.Name] {
				seen[flag.Name] = true
				flags = append(flags, flag.Name)
			}
		})
		words := cmd.ValidArgs
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				words = append(words, sub.Name())
				visit(sub, "n/"+sub.Name())
			}
		}
		if len(words) > 0 {
			rules = append(rules, fmt.Sprintf("'%s/(%s)/'", where, strings.Join(words, " ")))
		}
	}
	visit(root, "p/1")
	return fmt.Sprintf("complete %s 'c/--/(%s)/' %s", root.Name(), strings.Join(flags, " "), strings.Join(rules, " "))
}

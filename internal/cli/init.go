package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/shellinit"
	"github.com/rmguard/rmguard/internal/text"
)

func init() { register(newInitCommand) }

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
